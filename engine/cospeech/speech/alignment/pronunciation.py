"""How a written word may sound: by the English dictionary, or roughly by its letters."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from itertools import chain, islice, product

from anyascii import anyascii

from cospeech.speech.alignment.model_files import DICTIONARY
from cospeech.speech.alignment.numbers import NUMBER, read_number
from cospeech.speech.alignment.sounds import LETTERS

Pronunciation = tuple[str, ...]  # phones in capitals, and classes of them in lower case

_MOST_PRONUNCIATIONS = 6
_MOST_CHARACTERS = 60  # The rest of a longer word is passed over like speech outside the script.
_SYLLABLE = ("consonant", "vowel")
_SPELLING = re.compile("|".join(sorted(LETTERS, key=len, reverse=True)))
_SYMBOLS = {"%": "percent", "&": "and", "+": "plus", "=": "equals", "@": "at", "°": "degrees"}
_SYMBOLS |= {"$": "dollars", "£": "pounds", "€": "euros", "¥": "yen"}
# These may be read out in full, or as they are written.
_SHORT_FORMS = {
    **{"km": "kilometers", "cm": "centimeters", "mm": "millimeters", "kg": "kilograms"},
    **{"mph": "miles per hour", "ft": "feet", "lbs": "pounds", "oz": "ounces", "min": "minutes"},
    **{"gb": "gigabytes", "mb": "megabytes", "approx": "approximately", "dept": "department"},
    **{"prof": "professor", "ave": "avenue", "rd": "road", "vs": "versus"},
    **{"e.g": "for example", "i.e": "that is", "#": "number", ".": "dot", "/": "slash"},
}
_PARTS = re.compile(
    rf"{NUMBER}|e\.g|i\.e|[a-z]+(?:'[a-z]+)*|[{''.join(_SYMBOLS)}]|#(?=\w)|(?<=\w)[./](?=\w\w)"
)
# These scripts leave most vowels unwritten, and anyascii does not put them back.
_FEW_VOWELS = re.compile(
    "ARABIC|HEBREW|SYRIAC|DEVANAGARI|BENGALI|GURMUKHI|GUJARATI|ORIYA|TAMIL|TELUGU|KANNADA|"
    "MALAYALAM|SINHALA|THAI|LAO|KHMER|MYANMAR|TIBETAN"
)


def is_spoken(word: str) -> bool:
    return any(character.isalnum() or character in _SYMBOLS for character in word)


def count_english(text: str) -> tuple[int, int]:
    """How many of its letters are in words of the English dictionary, and how many it has."""
    words = re.findall(r"[^\W\d_]+", text)
    # Names say little about the language, so words with capitals count only if there are no others.
    words = [word for word in words if not word[0].isupper()] or words
    return sum(len(word) for word in words if _look_up(word.lower())), sum(map(len, words))


def pronounce_english(word: str) -> list[Pronunciation]:
    text = "".join(c if c in _SYMBOLS else anyascii(c) for c in word[:_MOST_CHARACTERS]).lower()
    text = re.sub(rf"([$£€¥])({NUMBER})", r"\2\1", text)  # $5 is five dollars.
    parts = [_pronounce_part(part, word.isupper()) for part in _PARTS.findall(text)]
    return _join(parts) or [_SYLLABLE]


def pronounce_roughly(word: str, japanese: bool) -> list[Pronunciation]:
    """For any language. Numbers, symbols and kanji are only known to be a few syllables."""
    word = word[:_MOST_CHARACTERS]
    script = next((unicodedata.name(c, "") for c in word if c.isalpha()), "")
    if japanese and script.startswith("CJK"):
        return [_SYLLABLE, _SYLLABLE * 2]
    parts = []
    for unknown, letters in re.findall(r"(\d+|[%$£€¥°&+=@])|([^\d%$£€¥°&+=@]+)", word):
        if unknown:
            parts.append([_SYLLABLE * count for count in (len(unknown), 2 * len(unknown) + 1)])
        elif sounds := _spell(anyascii(letters).lower()):
            if _FEW_VOWELS.match(script):
                parts.append([_add_vowels(sounds), (*_add_vowels(sounds), "vowel"), sounds])
            elif script.startswith("LATIN"):  # The last letters may be silent, as in French.
                parts.append([sounds[: max(len(sounds) - silent, 2)] for silent in range(3)])
            else:
                parts.append([sounds])
    return _join(parts) or [("vowel",)]


def _pronounce_part(part: str, capitals: bool) -> list[Pronunciation]:
    if part[0].isdigit():
        return [_say(reading) for reading in read_number(part)]
    if part in _SYMBOLS:
        return [_say(_SYMBOLS[part])]
    found = _look_up(part)
    if not found:
        found = [_guess(part.replace("'", ""))]
        capitals |= len(part) <= 4
    if capitals and len(part) <= 6:
        found.append(_say(" ".join(f"{letter}." for letter in part if letter.isalpha())))
    if part in _SHORT_FORMS:
        found.append(_say(_SHORT_FORMS[part]))
    return list(dict.fromkeys(found))


def _guess(word: str) -> Pronunciation:
    """The longest word of the dictionary that it starts with, then the rest in the same way."""
    for length in range(len(word), 3, -1):
        if found := _look_up(word[:length]):
            return found[0] + _guess(word[length:])
    return _spell(word)


def _say(words: str) -> Pronunciation:
    return tuple(chain(*((_look_up(word) or [_guess(word)])[0] for word in words.split())))


def _spell(letters: str) -> Pronunciation:
    return tuple(_SPELLING.findall(re.sub(r"(.)\1+", r"\1", letters)))


def _add_vowels(sounds: Pronunciation) -> Pronunciation:
    """Put a vowel between consonants that are written side by side."""
    result = [sounds[0]]
    for sound in sounds[1:]:
        if sound[0] not in "aeiouyw" and result[-1][0] not in "aeiouyw":
            result.append("vowel")
        result.append(sound)
    return tuple(result)


def _join(parts: Iterable[list[Pronunciation]]) -> list[Pronunciation]:
    """The likeliest ways to say the parts one after another."""
    ways = sorted(
        islice(product(*map(enumerate, parts)), 64), key=lambda way: sum(rank for rank, _ in way)
    )
    joined = (tuple(chain(*(sounds for _, sounds in way))) for way in ways)
    return list(dict.fromkeys(filter(None, joined)))[:_MOST_PRONUNCIATIONS]


def _look_up(word: str) -> list[Pronunciation]:
    """The dictionary has a line `word PHONES`, then `word(2) PHONES` for each other way."""
    lines = _dictionary()
    ranges = ((f"{word} ", f"{word}!"), (f"{word}(", f"{word})"))
    found = (lines[bisect_left(lines, low) : bisect_left(lines, high)] for low, high in ranges)
    return [tuple(line.split()[1:]) for line in chain(*found)]


@cache
def _dictionary() -> list[str]:
    """Sorted lines, which load several times faster than a dict."""
    return sorted(DICTIONARY.read_text(encoding="utf-8").splitlines())
