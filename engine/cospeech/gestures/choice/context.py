"""Written words as tokens, and the few tokens around each on which its gesture may depend.

Every word gives at least one token, so a limit in tokens is also a limit in words.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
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

# A word beyond either limit is not speech, and is read as unknown.
_LONGEST_WORD = 64  # characters
_MOST_PARTS = 8

_LONGEST_QUOTE = 3  # words
_QUOTE_END = re.compile(r'\w["\u201d]')
_TOKEN = re.compile(
    r"""(?P<word>
        [#$\u00a3\u20ac]?\d+(?:[.,:/-]\d+)*(?:%|\w*)  # 5, #5, $3.50, 2:30, 4th
        | \w+(?:[.@/]\w+)+(?:(?<=\.\w)\.)?            # a.m., help@example.com
        | (?:Mrs?|Ms|Dr|St|Mt|Prof|vs)\.
        | \w+(?:'\w+)*(?:-(?![\w-]))?                 # with the hyphen of a word that breaks off
        | (?<![^\#])\#(?![\w\#])                      # GENEA's mark for laughter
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
    in_name: bool  # whether it is only named: "the Big Apple", "No. 5", or a word in quotes


def split_word(word: str) -> list[str]:
    """The parts of a word in their own case, with its punctuation as tokens of their own."""
    if len(word) > _LONGEST_WORD:
        return [UNKNOWN]
    found = _TOKEN.finditer(unicodedata.normalize("NFKC", word).replace("\u2019", "'"))
    parts = [part["word"] or part["end"] or PAUSE for part in found] or [PAUSE]
    return parts if len(parts) <= _MOST_PARTS else [UNKNOWN]


def spell(part: str) -> str:
    """The one spelling by which a token is known."""
    token = part.casefold()
    if token not in _NEED_APOSTROPHE:
        token = token.replace("'", "")
    return _SPELLINGS.get(token, token)


def contexts(words: Sequence[str], complete: bool = True) -> Iterator[Context]:
    """One for each token that is not punctuation. None reaches into another sentence."""
    parts = [(index, part) for index, word in enumerate(words) for part in split_word(word)]
    tokens = [spell(part) for _, part in parts]
    names = _quoted(words) | _numbering(parts)
    stops = [at + 1 for at, token in enumerate(tokens) if token in SENTENCE_ENDS]
    for start, stop in pairwise([0, *stops, len(tokens)]):
        ended = complete or not SENTENCE_ENDS.isdisjoint(tokens[start:stop])
        beyond = OUTSIDE if ended else UNHEARD
        padded = [OUTSIDE] * WORDS_BEFORE + tokens[start:stop] + [beyond] * WORDS_AFTER
        for at, (index, part) in enumerate(parts[start:stop]):
            if part != PAUSE and part not in SENTENCE_ENDS:
                capital = part[0].isupper() and part[1:].islower() and not part.startswith("I'")
                in_name = capital and padded[at + CENTRE - 1] not in (OUTSIDE, PAUSE)
                yield Context(index, padded[at : at + WIDTH], in_name or index in names)


def _quoted(words: Sequence[str]) -> set[int]:
    """The words of short quotations with no punctuation inside, which are named and not meant."""
    found: set[int] = set()
    for first, word in enumerate(words):
        if word.startswith(('"', "\u201c")):
            for last in range(first, min(first + _LONGEST_QUOTE, len(words))):
                if _QUOTE_END.search(words[last][-_LONGEST_WORD:]):
                    found.update(range(first, last + 1))
                    break
    return found


def _numbering(parts: Sequence[tuple[int, str]]) -> set[int]:
    """Both words of each "No. 5"."""
    return {
        index
        for (first, no), (_, stop), (last, number) in zip(parts, parts[1:], parts[2:], strict=False)
        if no.lower() == "no" and stop == "." and number[0].isdigit()
        for index in (first, last)
    }
