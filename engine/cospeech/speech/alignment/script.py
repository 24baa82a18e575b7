"""A script as a queue of words, each with the ways in which it may sound."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cospeech.speech.alignment import pronunciation
from cospeech.speech.alignment.sounds import columns
from cospeech_client.tags import LONGEST_TAG, TAG

_KANA = "\u3040-\u30ff"
# Chinese, Japanese, Thai, Lao, Tibetan, Burmese and Khmer put no spaces between words, so each of
# their letters counts as a word. It keeps the marks and punctuation around it.
_UNSPACED = f"{_KANA}\u3400-\u9fff\U00020000-\U0003ffff\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"
_LETTER = rf"(?=\w)[{_UNSPACED}]"
_WORD = re.compile(
    rf"[^\w\s]{{0,8}}{_LETTER}(?:[^\w\s]|[ーっッゃゅょャュョ])*|(?:(?!{_LETTER})\S)+"
)
_OPEN_TAG = re.compile(rf"\[[^\[\]]{{0,{LONGEST_TAG}}}\Z")
_ENGLISH_SHARE = 0.75  # of the letters, in words of the dictionary
_SAMPLE = 400  # characters that decide the language of the words among them


@dataclass(frozen=True)
class ScriptWord:
    text: str
    unspoken: tuple[str, ...]  # the tags and lone punctuation just before it
    # For each pronunciation, (2, states) columns of `score_sounds`: in flowing speech, and alone.
    ways: tuple[np.ndarray, ...]
    english: bool

    @property
    def has_many_readings(self) -> bool:
        """Voices differ on numbers, prices and addresses, so its pronunciations may miss a part."""
        return bool(re.search(r"\d|\w[./@]\w\w", self.text))

    @property
    def sounds(self) -> int:
        return self.ways[0].shape[1] // 3


class Script:
    """Words are pronounced only as they are needed, so a long script costs nothing at first."""

    def __init__(self) -> None:
        self.trailing: list[str] = []  # what is unspoken after the last word that has been read
        self._pieces: deque[Iterator[str]] = deque()
        self._words: list[ScriptWord] = []
        self._english_letters = self._letters = 0.0
        self._japanese = False
        self._open_tag = ""  # A piece may end between the words of `[door slams]`.

    def add(self, text: str) -> None:
        self._japanese |= bool(re.search(f"[{_KANA}]", text))
        if not text:
            return
        text = self._open_tag + text
        opened = _OPEN_TAG.search(text)
        self._open_tag = opened[0] if opened else ""
        self._pieces.append(_split(text.removesuffix(self._open_tag)))

    def end(self) -> None:
        """No more text will come, so a bracket that is still open is ordinary text."""
        self._pieces.append(_split(self._open_tag))
        self._open_tag = ""

    def peek(self, count: int) -> list[ScriptWord]:
        """The next words, or as many as there are."""
        while len(self._words) < count and self._pieces:
            self._read()
        return self._words[:count]

    def drop(self, count: int) -> None:
        del self._words[:count]

    def _read(self) -> None:
        tokens, length = [], 0
        while self._pieces and length < _SAMPLE:
            if token := next(self._pieces[0], None):
                tokens.append(token)
                length += len(token)
            else:
                self._pieces.popleft()
        english = self._is_english(" ".join(t for t in tokens if not TAG.fullmatch(t)))
        spoken = []
        for token in tokens:
            if not _is_spoken(token):
                self.trailing.append(token)
                continue
            if english:
                ways = pronunciation.pronounce_english(token)
            else:
                ways = pronunciation.pronounce_roughly(token, self._japanese)
            spoken.append((token, tuple(self.trailing), ways))
            self.trailing = []
        for at, (token, unspoken, ways) in enumerate(spoken):
            # A word sounds one way when it runs on from its neighbours, and another after a pause.
            before = spoken[at - 1][2][0][-1] if at else "SIL"
            after = spoken[at + 1][2][0][0] if at + 1 < len(spoken) else "SIL"
            chains = tuple(
                np.stack([columns(way, before, after), columns(way, "SIL", "SIL")]) for way in ways
            )
            self._words.append(ScriptWord(token, unspoken, chains, english))

    def _is_english(self, text: str) -> bool:
        """Earlier text has a say too, which matters when the script comes a word at a time."""
        english, letters = pronunciation.count_english(text)
        kept = 0.5 ** (letters / 50)
        self._english_letters = kept * self._english_letters + english
        self._letters = kept * self._letters + letters
        return self._english_letters >= _ENGLISH_SHARE * self._letters


def count_spoken(text: str) -> int:
    return sum(map(_is_spoken, _split(text)))


def _is_spoken(token: str) -> bool:
    return not TAG.fullmatch(token) and pronunciation.is_spoken(token)


def _split(text: str) -> Iterator[str]:
    done = 0
    for tag in TAG.finditer(text):
        yield from (word[0] for word in _WORD.finditer(text, done, tag.start()))
        yield tag[0]
        done = tag.end()
    yield from (word[0] for word in _WORD.finditer(text, done))
