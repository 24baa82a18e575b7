"""Open a transcript, hand it to the reader for its format, and check the words that come back.

The readers raise ValueError with the cause and the cure. The file's name is added here.
"""

import csv
import math
import re
from pathlib import Path

from cospeech.errors import UserError
from cospeech.speech.transcripts.json_layouts import json_words
from cospeech.speech.transcripts.scripts import is_script
from cospeech.speech.transcripts.subtitles import subtitle_words
from cospeech.speech.transcripts.tables import table_words
from cospeech.speech.transcripts.textgrids import textgrid_words
from cospeech.speech.words import LAUGHTER, Word, is_laughter

_JSON_SUFFIXES = (".json", ".jsonl", ".marks")
SUFFIXES = (".tsv", ".csv", ".TextGrid", *_JSON_SUFFIXES, ".srt", ".vtt", ".txt")
MAX_BYTES = 200_000_000
_OVERRUN_SECONDS = 5.0  # Whisper's last segment often ends a little after the audio.
# Unicode, and the code pages in which Windows saves text. With rarer encodings to choose from, the
# detector misreads short Western files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (*range(1250, 1257), 932, 949)),
    *("gb18030", "big5"),
)


class NoTimes(UserError):
    """The file is a plain script. `text` holds it, for a caller that can align it to the audio."""

    def __init__(self, path: Path, text: str) -> None:
        super().__init__(path, text)  # Pickle rebuilds an exception from these arguments.
        self.path, self.text = path, text

    def __str__(self) -> str:
        return f"{self.path} is a script with no times; write start, end and word on each line"


def read_words(
    path: Path, audio_seconds: float | None = None, tier: str | None = None
) -> list[Word]:
    """The words in time order, with their case, punctuation and bracketed text.

    `tier` names the tier or column to read, in a file that has several. A word whose whole text is
    LAUGHTER is a laugh, and no other word is.
    """
    try:
        words = _parse(path, _read_text(path), audio_seconds, tier)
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
    return sorted((word for word in words if word.text), key=lambda word: word.start)


def _read_text(path: Path) -> str:
    import chardet

    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB; split it with its audio")
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); check the path") from error
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        return re.sub(r"\r\n?", "\n", data.decode(found["encoding"] or "utf-8"))
    except UnicodeError as error:
        raise UserError(f"{path} is not text; save it as UTF-8 text") from error


def _parse(path: Path, text: str, audio_seconds: float | None, tier: str | None) -> list[Word]:
    suffix = path.suffix.lower()
    if not text.strip():
        return []
    # JSON and subtitles are often saved as .txt, and must not pass for a script.
    if suffix in _JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return [_tidy(word) for word in json_words(text)]
    if suffix in (".srt", ".vtt") or re.search(r"\d:\d\d[.,]\d+ *--> *\d", text):
        return [_tidy(word) for word in subtitle_words(text)]
    if suffix == ".textgrid" or text.startswith('File type = "ooTextFile'):
        return [_tidy(word) for word in textgrid_words(text, tier)]
    if suffix == ".txt" and is_script(text):
        raise NoTimes(path, text)
    # GENEA's tables mark a laugh with a row of nothing but #.
    return [
        Word(LAUGHTER, word.start, word.end) if is_laughter(word.text) else _tidy(word)
        for word in table_words(text, audio_seconds, tier)
    ]


def _tidy(word: Word) -> Word:
    """Single spaces, and no # by itself: it is a music mark in subtitles and a pause in Praat."""
    parts = (part for part in word.text.split() if not is_laughter(part))
    return Word(" ".join(parts), word.start, word.end)
