"""The ways in which an English speaker reads a number aloud."""

import re

_SMALL = str.split(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = str.split("twenty thirty forty fifty sixty seventy eighty ninety")
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "nine": "ninth"}
_ORDINALS |= {"eight": "eighth", "twelve": "twelfth"}
_MOST_DIGITS = 15
NUMBER = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:(?:st|nd|rd|th)\b)?"


def read_number(number: str) -> list[str]:
    """The readings of a match of `NUMBER`, likeliest first."""
    whole, _, fraction = re.sub("[,a-z]", "", number).partition(".")
    readings = [_digits(whole)]
    if len(whole) <= _MOST_DIGITS:
        value = int(whole)
        readings = [_cardinal(value, " "), _cardinal(value, " and "), *readings]
        if len(whole) in (3, 4) and whole == number:  # a year or a room: nineteen oh five
            rest = value % 100
            ending = f"{'oh ' * (rest < 10)}{_cardinal(rest, ' ')}" if rest else "hundred"
            readings.insert(1, f"{_cardinal(value // 100, ' ')} {ending}")
        elif whole == "00":  # the minutes of 9:00
            readings = ["", "o'clock", *readings]
        elif len(whole) == 2 and value < 10:
            readings.insert(0, f"oh {_SMALL[value]}")
    if number[-1].isalpha():
        *before, final = readings[0].split() or ["zero"]
        readings = [" ".join([*before, _ORDINALS.get(final, re.sub("y$", "ie", final) + "th")])]
    if fraction:
        endings = [f"point {_digits(fraction)}"]
        if len(fraction) == 2:  # a price or a time
            endings.append(_cardinal(int(fraction), " "))
        readings = [f"{reading} {ending}" for reading in readings for ending in endings]
    return list(dict.fromkeys(readings))


def _digits(digits: str) -> str:
    return " ".join(_SMALL[int(digit)] for digit in digits)


def _cardinal(value: int, before_tens: str) -> str:
    for scale, name in _SCALES.items():
        if value >= scale:
            count, rest = divmod(value, scale)
            head = f"{_cardinal(count, before_tens)} {name}"
            joint = before_tens if rest < 100 else " "
            return head + joint + _cardinal(rest, before_tens) if rest else head
    if value < 20:
        return _SMALL[value]
    return _TENS[value // 10 - 2] + (f" {_SMALL[value % 10]}" if value % 10 else "")
