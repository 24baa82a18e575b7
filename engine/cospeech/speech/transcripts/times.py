"""Times as transcripts write them: 1.25, 1,25 or 00:00:01.250."""

import re

NUMBER = r"[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"
CLOCK = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_TIME = re.compile(f"{NUMBER}|{CLOCK}")


def is_time(text: str) -> bool:
    return bool(_TIME.fullmatch(text))


def seconds(text: str) -> float:
    parts = text.replace(",", ".").split(":")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
