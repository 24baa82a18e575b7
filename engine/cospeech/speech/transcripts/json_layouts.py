"""Read the JSON that recognisers and speech synthesisers write. Its keys tell the layouts apart."""

import json
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from cospeech.speech.words import Word

_LAYOUTS = "whisper.cpp's, Transformers', Vosk's, Azure's, Polly's or ElevenLabs'"
_OPEN_WORD_SECONDS = 0.5  # The most that a word lasts when the file gives only its start.
_NOT_SPACE = re.compile(r"\S")


def json_words(text: str) -> list[Word]:
    records = list(_records(text))
    try:
        if any("time" in record and "value" in record for record in records):
            return list(_polly(records))
        if any("AudioOffset" in record for record in records):
            return _azure(records)
        if any({"alignment", "character_start_times_seconds"} & r.keys() for r in records):
            return list(_elevenlabs(records))
        # Vosk writes a record with no result for each guess, and for each stretch of silence.
        records = [r for r in records if "partial" not in r and r != {"text": ""}]
        return [word for record in records for word in _recognised(record)]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise ValueError(
            f"it is not Whisper's JSON, nor {_LAYOUTS} ({error!r}); "
            "give segments or words with start and end"
        ) from error


def _records(text: str) -> Iterator[Any]:
    """The objects of a file that holds one, a list of them, or one after another."""
    decoder, at = json.JSONDecoder(), 0
    while ahead := _NOT_SPACE.search(text, at):
        try:
            value, at = decoder.raw_decode(text, ahead.start())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"it is not valid JSON ({error}); save it again") from error
        yield from value if isinstance(value, list) else [value]


def _recognised(record: dict[str, Any]) -> list[Word]:
    """The finest words in a recogniser's record, which may be a whole file, a segment or a word."""
    if "transcription" in record:  # whisper.cpp, in milliseconds
        return [
            Word(part["text"], part["offsets"]["from"] / 1000, part["offsets"]["to"] / 1000)
            for part in record["transcription"]
        ]
    if "chunks" in record:  # Transformers' pipeline
        return _with_times([(part["text"], *part["timestamp"]) for part in record["chunks"]])
    if items := record.get("words") or record.get("result"):  # Whisper's and Vosk's words
        entries = [(_text(item), item.get("start"), item.get("end")) for item in items]
        return _with_times(entries, record.get("start"), record.get("end"))
    if "segments" in record:
        return [word for segment in record["segments"] for word in _recognised(segment)]
    if record.get("words") == [] and not record.get("text"):
        return []
    return [Word(_text(record), float(record["start"]), float(record["end"]))]


def _text(item: dict[str, Any]) -> str:
    return item["word" if "word" in item else "text"].strip()


def _with_times(
    entries: list[tuple[Any, ...]], first: float | None = None, last: float | None = None
) -> list[Word]:
    """Words from (text, start, end), where a time may be None. `first` and `last` bound them.

    WhisperX gives no times to a word that it cannot align, such as "42". A run of such words shares
    the gap between its neighbours. Transformers leaves the last end open.
    """
    if entries and first is None and all(start is None for _, start, _ in entries):
        raise KeyError("start")
    runs = [list(run) for _, run in groupby(entries, lambda entry: entry[1] is None)]
    words: list[Word] = []
    for run, after in zip(runs, [*runs[1:], None], strict=False):
        if run[0][1] is not None:
            for text, start, end in run:
                end = float(start) + _OPEN_WORD_SECONDS * len(text.split()) if end is None else end
                words.append(Word(text, float(start), float(end)))
            continue
        before = words[-1].end if words else first
        beyond = after[0][1] if after else last
        gap_start, gap_end = (None if time is None else float(time) for time in (before, beyond))
        if gap_start is None:
            gap_start = max((gap_end or 0) - _OPEN_WORD_SECONDS * len(run), 0)
        step = _OPEN_WORD_SECONDS if gap_end is None else max(gap_end - gap_start, 0) / len(run)
        for place, (text, _, _) in enumerate(run):
            words.append(Word(text, gap_start + step * place, gap_start + step * (place + 1)))
    return words


def _azure(boundaries: list[dict[str, Any]]) -> list[Word]:
    """Batch synthesis, in milliseconds. Punctuation has its own entry, and joins its word here."""
    words: list[Word] = []
    for boundary in boundaries:
        text, start = boundary["Text"].strip(), boundary["AudioOffset"]
        if words and re.fullmatch("[.,;:!?\u2026\u3001\u3002\uff01\uff0c\uff1f]+", text):
            words[-1] = Word(words[-1].text + text, words[-1].start, words[-1].end)
        else:
            words.append(Word(text, start / 1000, (start + boundary["Duration"]) / 1000))
    return words


def _polly(marks: list[dict[str, Any]]) -> Iterator[Word]:
    """Speech marks. `time` is in milliseconds; `start` and `end` count bytes of the input text."""
    kind = "word" if any(mark["type"] == "word" for mark in marks) else "sentence"
    spoken: list[tuple[str, float]] = []
    sentence, sentence_start = b"", 0
    for mark in marks:
        if mark["type"] == "sentence":
            sentence, sentence_start = mark["value"].encode(), mark["start"]
        if mark["type"] == kind:
            # Only the sentence's mark has the punctuation that follows a word.
            rest = sentence[mark["start"] - sentence_start :].decode(errors="ignore")
            punctuated = re.match(re.escape(mark["value"]) + r"[^\w\s<\[]*", rest)
            text = punctuated[0] if punctuated else mark["value"]
            spoken.append((re.sub("<[^>]*>", " ", text), mark["time"] / 1000))  # drops SSML tags
    if not spoken:
        raise ValueError("ask Polly for word speech marks")
    next_starts = [start for _, start in spoken[1:]] + [float("inf")]
    for (text, start), next_start in zip(spoken, next_starts, strict=True):
        yield Word(text, start, min(next_start, start + _OPEN_WORD_SECONDS * len(text.split())))


def _elevenlabs(replies: list[dict[str, Any]]) -> Iterator[Word]:
    """Times for each character, from one reply or from the chunks of a streamed one."""
    letters: list[tuple[str, float, float]] = []
    for reply in replies:
        if part := reply.get("alignment", reply):
            times = part["character_start_times_seconds"], part["character_end_times_seconds"]
            timed = zip(part["characters"], *times, strict=True)
            letters += [(letter, start, end) for text, start, end in timed for letter in text]
    if any(start < before[1] - 1 for before, (_, start, _) in pairwise(letters)):
        raise ValueError("its times start again partway through")
    text = "".join(letter for letter, _, _ in letters)
    for found in re.finditer(r"(?:\[[^\[\]]*\]|\S)+", text):  # Bracketed text stays whole.
        yield Word(found[0], float(letters[found.start()][1]), float(letters[found.end() - 1][2]))
