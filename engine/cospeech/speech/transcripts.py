"""Read word times from TSV, CSV, TextGrid, Whisper JSON, SRT and VTT files."""

import csv
import html
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from cospeech.errors import UserError
from cospeech.speech.words import Word

SUFFIXES = (".tsv", ".csv", ".TextGrid", ".json", ".srt", ".vtt", ".txt")
MAX_BYTES = 200_000_000
_OVERRUN_SECONDS = 5.0  # Whisper's last segment often ends a little after the audio.
_NUMBER = r"[-+]?\d*[.,]?\d+(?:[eE][-+]?\d+)?"
_CLOCK = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_HEADINGS = (
    "start|begin|from|onset|[xt]min",
    "end|stop|to$|offset|[xt]max",
    "word|text|label|token",
)


def read_words(path: Path, audio_seconds: float | None = None) -> list[Word]:
    """The words in time order. The suffix names the format; any other is read as a table."""
    readers = {".textgrid": _textgrid, ".json": _whisper, ".srt": _subtitles, ".vtt": _subtitles}
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB; split it with its audio")
        text = path.read_text(encoding="utf-8-sig")
        words = list(readers.get(path.suffix.lower(), _table)(text)) if text.strip() else []
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); check the path") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, csv.Error) as error:
        raise UserError(f"cannot read the words in {path}: {error}") from error
    for word in words:
        if not 0 <= word.start <= word.end < math.inf:
            raise UserError(
                f"{path}: {word.text!r} runs from {word.start:g} to {word.end:g} s; "
                "give its start, then its end"
            )
        if audio_seconds is not None and word.end > audio_seconds + _OVERRUN_SECONDS:
            raise UserError(
                f"{path}: {word.text!r} ends at {word.end:g} s, but the audio lasts "
                f"{audio_seconds:.1f} s; give this audio's words, with times in seconds"
            )
    spoken = (Word(" ".join(word.text.split()), word.start, word.end) for word in words)
    return sorted((word for word in spoken if word.text), key=lambda word: word.start)


def _seconds(text: str) -> float:
    parts = text.replace(",", ".").split(":")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))


def _is_time(cell: str) -> bool:
    return bool(re.fullmatch(f"{_NUMBER}|{_CLOCK}", cell))


def _table(text: str) -> list[Word]:
    """Start, end and text on each row, in that order unless a heading row says otherwise."""
    readings = (_rows(text, mark) for mark in "\t;, ")
    rows = max(readings, key=lambda rows: sum(map(_makes_sense, rows.values())))
    columns: list[int] | None = None
    words, has_text = [], False
    for line, cells in rows.items():
        start, end, word = columns or (0, 1, 2)
        if len(cells) > max(start, end) and _is_time(cells[start]) and _is_time(cells[end]):
            if not columns and len(cells) > 4 and all(map(_is_time, cells[:4])):
                raise ValueError(f"line {line} may use decimal commas; write times as 1.25")
            spoken = cells[word : word + 1] if columns else cells[word:]
            words.append(Word(" ".join(spoken), _seconds(cells[start]), _seconds(cells[end])))
            has_text |= bool(spoken)
        elif (named := _named_columns(cells)) and columns in (None, named):
            columns = named
        elif words or columns or any(map(_is_time, cells[:2])):  # Only a title may come first.
            raise ValueError(f"line {line} is {cells}; write start, end and word, in seconds")
    if not has_text and (words or not columns):
        raise ValueError("it has no times with words; write start, end and word on each line")
    return words


def _makes_sense(cells: list[str]) -> bool:
    return sum(map(_is_time, cells)) > 1 or bool(_named_columns(cells))


def _rows(text: str, mark: str) -> dict[int, list[str]]:
    """Those that are not empty, by line number."""
    # Transcripts hold lone quotation marks, which only CSV gives a meaning.
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if mark in ";," else csv.QUOTE_NONE
    lines = text.splitlines(keepends=True)
    reader = csv.reader(lines, delimiter=mark, quoting=quoting, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip().strip('"') for cell in row]) for row in reader)
    return {line: cells for line, cells in rows if any(cells)}


def _named_columns(cells: list[str]) -> list[int] | None:
    found = [[i for i, c in enumerate(cells) if re.match(name, c, re.I)] for name in _HEADINGS]
    return [places[0] for places in found] if all(found) else None


def _textgrid(text: str) -> Iterator[Word]:
    # Praat's long and short forms hold the same strings and numbers in the same order.
    values = re.findall(rf'"(?:[^"]|"")*"|(?<![\w\[]){_NUMBER}(?![\w\]])', text)
    tiers = {
        values[at + 1].strip('"').lower(): at + 4
        for at, value in enumerate(values[:-4])
        if value == '"IntervalTier"'
    }
    names = [name for name in tiers if "word" in name] or list(tiers)
    if len(names) != 1:
        raise ValueError(f"its interval tiers are {list(tiers)}; name one of them 'words'")
    first = tiers[names[0]] + 1
    count = int(values[first - 1])
    if first + 3 * count > len(values):
        raise ValueError("it is cut short; save it again")
    for at in range(first, first + 3 * count, 3):
        start, end, label = values[at : at + 3]
        yield Word(label[1:-1].replace('""', '"'), float(start), float(end))


def _whisper(text: str) -> Iterator[Word]:
    document = json.loads(text)
    try:
        if isinstance(document, dict):
            document = document.get("words") or document["segments"]
        for segment in document:
            for item in segment.get("words") or [segment]:
                spoken = item["word"] if "word" in item else item["text"]
                yield Word(spoken.strip(), float(item["start"]), float(item["end"]))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"it is not Whisper's JSON ({error!r}); give segments or words with start and end"
        ) from error


def _subtitles(text: str) -> Iterator[Word]:
    cues = re.findall(rf"({_CLOCK})\s*-->\s*({_CLOCK}).*((?:\n.*\S.*)*)", text)
    if len(cues) != text.count("-->") or not (cues or text.startswith("WEBVTT")):
        raise ValueError("write each cue as `00:00:01,000 --> 00:00:02,000`, text, an empty line")
    for start, end, marked_up in cues:
        spoken = html.unescape(re.sub(r"<[^>]*>|\{\\[^}]*\}", "", marked_up))
        yield Word(spoken, _seconds(start), _seconds(end))
