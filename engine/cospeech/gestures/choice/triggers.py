"""Phrases that cue a gesture wherever they are said, unless they are negated."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cospeech.errors import UserError
from cospeech.gestures.choice.context import (
    CENTRE,
    PAUSE,
    SENTENCE_ENDS,
    UNHEARD,
    UNKNOWN,
    WIDTH,
    WORDS_AFTER,
    spell,
    split_word,
)

_NEGATION = """no not never none nobody nothing neither nor without hardly barely cannot cant dont
doesnt didnt isnt arent wasnt werent wont wouldnt shouldnt couldnt mustnt havent hasnt hadnt aint"""
_NEGATIONS = frozenset(_NEGATION.split())
_NEGATION_REACH = 4  # words; "I don't think it's a dragon" is just within it
_LONGEST_PHRASE = WIDTH - _NEGATION_REACH  # words
_CLAUSE_STARTS = frozenset([PAUSE, "but", "and", "because", "until"])


class _Place(NamedTuple):
    """One token's place in one phrase."""

    name: str
    before: list[str]  # the phrase's tokens before it, nearest first
    after: list[str]


class Triggers:
    def __init__(self, phrases: Mapping[str, Sequence[str]]) -> None:
        """`phrases` holds each gesture's, by its name. Case and punctuation do not matter."""
        self._places: dict[str, list[_Place]] = defaultdict(list)
        split = [(name, _tokens(name, text)) for name, texts in phrases.items() for text in texts]
        for name, tokens in sorted(split, key=lambda phrase: -len(phrase[1])):
            for at, token in enumerate(tokens):
                self._places[token].append(_Place(name, tokens[:at][::-1], tokens[at + 1 :]))

    def read(self, tokens: Sequence[str]) -> tuple[bool, str | None]:
        """Whether a phrase claims the centre of this context, and the gesture that lands there.

        The longest phrase wins. Its stroke is on its first word, or on the first from which its
        end can be seen. A phrase that unheard words could complete claims its words and waits.
        """
        if tokens[CENTRE] not in self._places:
            return False, None
        # Pauses are passed over, so these are where the words on each side stand, nearest first.
        earlier = [at for at in range(CENTRE - 1, -1, -1) if tokens[at] != PAUSE]
        later = [at for at in range(CENTRE + 1, WIDTH) if tokens[at] != PAUSE]
        claimed = False
        for name, before, after in self._places[tokens[CENTRE]]:
            back, on = earlier[: len(before)], later[: len(after)]
            if [tokens[at] for at in back] != before or any(
                tokens[at] not in (wanted, UNHEARD) for at, wanted in zip(on, after, strict=False)
            ):
                continue
            claimed = True
            if len(on) == len(after):
                start, end = min([CENTRE, *back]), max([CENTRE, *on])
                lands = not back or end - back[0] > WORDS_AFTER
                cued = lands and tokens[end] != UNHEARD and not negated(tokens[:start])
                return True, name if cued else None
        return claimed, None


def negated(before: Sequence[str]) -> bool:
    """Whether the last of these tokens negate what follows them."""
    for token in reversed(before[-_NEGATION_REACH:]):
        if token in _CLAUSE_STARTS:
            break
        if token in _NEGATIONS:
            return True
    return False


def _tokens(name: str, phrase: str) -> list[str]:
    parts = [spell(part) for word in phrase.split() for part in split_word(word)]
    tokens = [part for part in parts if part != PAUSE and part not in SENTENCE_ENDS]
    if not 0 < len(tokens) <= _LONGEST_PHRASE or UNKNOWN in tokens:
        raise UserError(
            f"the gesture {name} has the trigger {phrase!r}; give 1 to {_LONGEST_PHRASE} words"
        )
    return tokens
