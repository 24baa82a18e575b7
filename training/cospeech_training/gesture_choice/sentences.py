"""The training sentences, which a language model wrote and labelled.

Each line of `sentences/*.txt` is a sentence, or a family of them:

    [name]word   the word carries that gesture's stroke; an untagged word carries none
    [?]word      a gesture would do no harm here, so the word is not learnt from
    {a|b|}       one of these, drawn afresh each time
    <slot>       one of that slot's entries in slots.toml
"""

import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cospeech.gestures.choice.context import (
    CENTRE,
    OUTSIDE,
    PAUSE,
    SENTENCE_ENDS,
    UNHEARD,
    WORDS_AFTER,
    WORDS_BEFORE,
    contexts,
    split_word,
)
from cospeech_client import TAG

FOLDER = Path(__file__).with_name("sentences")
NO_GESTURE = ""
EITHER_WAY = "?"
_SLOTS = tomllib.loads((FOLDER / "slots.toml").read_text(encoding="utf-8"))
_VARIABLE = re.compile(r"<(\w+)>|\{([^{}]*)\}")
_SPOKEN_SHARE = 0.4  # of the draws, which look like a recogniser's words
_CALM_SHARE = 0.3  # of the written draws, whose exclamation marks become full stops
_EARLY_SHARE = 0.15  # of the contexts, whose last words are unheard


class Example(NamedTuple):
    tokens: list[str]  # a context
    label: str  # a gesture's name, or NO_GESTURE


def read_lines() -> list[str]:
    texts = (path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.txt")))
    lines = (line for text in texts for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("## ")]


def repeated(lines: Sequence[str], draws: int) -> list[str]:
    """Each line `draws` times, and a family more often for each choice that it holds."""
    return [
        line
        for line in lines
        for _ in range(round(draws * (1 + (line.count("|") + 2 * line.count("<")) / 4)))
    ]


def draw(line: str, rng: random.Random) -> str:
    """One sentence of a line's family, with its tags."""

    def pick(found: re.Match[str]) -> str:
        return rng.choice((_SLOTS[found[1]] if found[1] else found[2]).split("|"))

    while _VARIABLE.search(line):
        line = _VARIABLE.sub(pick, line)
    return line


def labelled_words(sentence: str) -> list[tuple[str, str]]:
    """Each word with its label. A hyphen parts words, so that a tag belongs to one token."""
    words = re.sub(r"(?<=[a-z])-(?=[a-z\[])", " ", sentence).split()
    return [("".join(parts[::2]), "".join(parts[1::2])) for parts in map(TAG.split, words)]


def examples(words: Sequence[tuple[str, str]]) -> Iterator[Example]:
    for context in contexts([word for word, _ in words]):
        label = words[context.word][1]
        if label != EITHER_WAY and not context.in_name:
            yield Example(context.tokens, label)


def varied_examples(lines: Sequence[str], rng: random.Random) -> Iterator[Example]:
    """A pass over the lines, as they might arrive: written, or run together by a recogniser."""
    # Other sentences are only context, and a recogniser's pause may leave none.
    others = [
        [(word, EITHER_WAY) for word, _ in _as_spoken(labelled_words(draw(line, rng)))]
        for line in rng.choices(lines, k=len(lines) // 50)
    ]
    others += [[]] * (len(others) + 1)
    for line in lines:
        words = labelled_words(draw(line, rng))
        if rng.random() < _SPOKEN_SHARE:
            before, after = rng.choices(others, k=2)
            words = [*before[-WORDS_BEFORE:], *_as_spoken(words), *after[:WORDS_AFTER]]
        elif rng.random() < _CALM_SHARE:
            words = [(word.replace("!", "."), label) for word, label in words]
        for example in examples(words):
            if rng.random() < _EARLY_SHARE:
                _cut_short(example.tokens, rng.randrange(WORDS_AFTER))
            yield example


def _as_spoken(words: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [
        (part.lower(), label)
        for word, label in words
        for part in split_word(word)
        if part != PAUSE and part not in SENTENCE_ENDS
    ]


def _cut_short(tokens: list[str], heard: int) -> None:
    """Keeps `heard` tokens after the centre, unless the sentence visibly ends among them."""
    first = CENTRE + 1 + heard
    if not {OUTSIDE, *SENTENCE_ENDS}.intersection(tokens[CENTRE:first]):
        tokens[first:] = [UNHEARD] * (WORDS_AFTER - heard)
