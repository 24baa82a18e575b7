"""Written words as tokens, and the few tokens around each on which its gesture may depend.

Every word gives at least one token, so a limit in tokens is also a limit in words.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

WORDS_BEFORE = 8
WORDS_AFTER = 4
CENTRE = WORDS_BEFORE  # the place of a context's own token
WIDTH = WORDS_BEFORE + 1 + WORDS_AFTER

OUTSIDE = "<outside>"  # stands for what lies beyond the sentence
UNHEARD = "<unheard>"  # stands for words that have yet to arrive
UNKNOWN = "<unknown>"
PAUSE = ","
SENTENCE_ENDS = frozenset(".?!")

_LONGEST_WORD = 64  # characters; anything longer is not speech
_TOKEN = re.compile(
    r"""(?P<word>
        [#$\u00a3\u20ac]?\d+(?:[.,:/-]\d+)*(?:%|\w*)  # 5, #5, $3.50, 2:30, 4th
        | \w+(?:[.@/_]\w+)+(?:(?<=\.\w)\.)?           # a.m., help@example.com
        | (?:Mrs?|Ms|Dr|St|Mt|Prof|vs)\.
        | \w+(?:'\w+)*
        | ^\#$                                        # GENEA's mark for laughter
    )
    | (?P<pause>\.{2,}|[,;:()\u2013\u2014]|--+|^-$)
    | (?P<end>[.?!])[.?!]*""",
    re.VERBOSE,
)
# Transcripts often drop apostrophes, so tokens do too, unless that would spell another word.
_NEED_APOSTROPHE = frozenset(["we're", "we'll", "we'd", "i'll", "he'll", "she'll", "she'd"])
_SPELLINGS = {"1": "one", "2": "two", "3": "three", "4": "four", "5": "five", "ok": "okay"}


class Context(NamedTuple):
    word: int  # the index of the word that holds the token at CENTRE
    tokens: list[str]  # WIDTH of them
    in_name: bool  # whether the token is part of a name, such as "the Big Apple" or "No. 5"


def split_word(word: str) -> list[str]:
    """The parts of a word in their own case, with its punctuation as tokens of their own."""
    if len(word) > _LONGEST_WORD:
        return [UNKNOWN]
    found = _TOKEN.finditer(unicodedata.normalize("NFKC", word).replace("\u2019", "'"))
    return [part["word"] or part["end"] or PAUSE for part in found] or [PAUSE]


def spell(part: str) -> str:
    """The one spelling by which a token is known."""
    token = part.casefold()
    if token not in _NEED_APOSTROPHE:
        token = token.replace("'", "")
    return _SPELLINGS.get(token, token)


def contexts(words: Sequence[str], complete: bool = True) -> Iterator[Context]:
    """One for each token that is not punctuation. None reaches into another sentence."""
    parts = [(index, part) for index, word in enumerate(words) for part in split_word(word)]
    tokens = [OUTSIDE] * WORDS_BEFORE + [spell(part) for _, part in parts]
    tokens += [OUTSIDE if complete else UNHEARD] * WORDS_AFTER
    for at, (index, part) in enumerate(parts):
        if part != PAUSE and part not in SENTENCE_ENDS:
            around = _within_sentence(tokens[at : at + WIDTH])
            capital = part[0].isupper() and part[1:].islower() and not part.startswith("I'")
            in_name = capital and around[CENTRE - 1] not in (OUTSIDE, PAUSE)
            yield Context(index, around, in_name or _is_numbering(parts, at))


def _is_numbering(parts: list[tuple[int, str]], at: int) -> bool:
    """Whether this is either word of "No. 5"."""
    nearby = " ".join(part for _, part in parts[max(at - 2, 0) : at + 3])
    return bool(re.search(r"\b[Nn]o \. \d", nearby))


def _within_sentence(tokens: list[str]) -> list[str]:
    for at in range(CENTRE - 1, -1, -1):
        if tokens[at] in SENTENCE_ENDS:
            tokens[: at + 1] = [OUTSIDE] * (at + 1)
            break
    for at in range(CENTRE + 1, WIDTH):
        if tokens[at] in SENTENCE_ENDS:
            tokens[at + 1 :] = [OUTSIDE] * (WIDTH - at - 1)
            break
    return tokens
