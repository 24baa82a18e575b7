"""Read rows of start, end and text, with or without a heading row."""

import re
from collections import defaultdict
from statistics import median

from cospeech.speech.transcripts.headings import Columns, is_heading, named_columns
from cospeech.speech.transcripts.rows import Row, separator, split_rows
from cospeech.speech.transcripts.tiers import choose_tier
from cospeech.speech.transcripts.times import NUMBER, is_time, seconds
from cospeech.speech.words import Word

_NO_WORDS = "it has no times with words; write start, end and word on each line"
# No word lasts 20 s, and none is over in less than 20 ms, which is Whisper's finest step.
_FEWEST_MILLISECONDS = 20


def table_words(text: str, audio_seconds: float | None, tier: str | None) -> list[Word]:
    mark = separator(text)
    rows = split_rows(text, mark)
    # Only titles and the heading may come before the first row with a time.
    first = next((at for at, row in enumerate(rows) if _has_times(row)), len(rows))
    headings = [row.cells for row in rows[:first] if is_heading(row.cells)]
    if headings:
        columns = named_columns(headings[-1], tier)
        last = max(at for at in range(first) if rows[at].cells == headings[-1])
        # Files that were joined repeat their heading.
        rows = [row for row in rows[last:] if row.cells != headings[-1]]
    else:
        rows = rows[first:]
        columns = _unnamed_columns(rows, mark)
    table = [_cells(row, columns, mark) for row in rows]
    if not headings and not any(cells[columns.text] for cells in table):
        raise ValueError(_NO_WORDS)
    table = _chosen_tier(table, columns, tier)
    start_ticks, end_ticks = columns.ticks_per_second
    if columns.may_be_milliseconds and _is_milliseconds(table, columns, audio_seconds):
        start_ticks = end_ticks = 1000
    words = []
    for cells in table:
        start = seconds(cells[columns.start]) / start_ticks
        end = seconds(cells[columns.end]) / end_ticks
        words.append(
            Word(cells[columns.text], start, start + end if columns.end_is_duration else end)
        )
    return words


def _has_times(row: Row) -> bool:
    return any(map(is_time, row.cells[:2])) or sum(map(is_time, row.cells)) > 1


def _unnamed_columns(rows: list[Row], mark: str) -> Columns:
    """Start, end and text; or text, start and end if more rows fit that."""
    text_last = sum(len(row.cells) > 1 and all(map(is_time, row.cells[:2])) for row in rows)
    text_first = sum(len(row.cells) > 2 and all(map(is_time, row.cells[-2:])) for row in rows)
    columns = Columns(1, 2, 0) if text_first > text_last else Columns(0, 1, 2)

    def has_another_column(row: Row) -> bool:
        if len(row.cells) < 4:
            return False
        if mark == " ":  # Spaces also divide the words of a phrase, so only a number counts.
            return len(rows) > 1 and is_time(row.cells[-3 if text_first > text_last else 2])
        return mark == "\t" or f"{mark} " not in row.raw

    if rows and all(map(has_another_column, rows)):
        raise ValueError(
            f"line {rows[0].line} has more cells than start, end and word; "
            "add a heading row that names each column, and write times as 1.25"
        )
    return columns


def _cells(row: Row, columns: Columns, mark: str) -> list[str]:
    """One cell for each column. Text that holds the separator without quotes is put together."""
    cells = row.cells + [""] * (columns.count - len(row.cells))
    if extra := len(cells) - columns.count:
        span = slice(columns.text, columns.text + extra + 1)
        pieces = row.raw.split(mark)
        if mark not in ";,":
            text = " ".join(cells[span])
        elif [piece.strip() for piece in pieces[: len(cells)]] == cells:
            text = mark.join(pieces[span])  # This keeps the spaces as they were.
        else:
            text = f"{mark} ".join(cells[span])
        if mark == "," and re.search(r"^\s*\d+,\S|\S,\d+\s*$", text):
            raise ValueError(
                f"line {row.line} may use decimal commas; "
                "write times as 1.25, and put text with commas in quotation marks"
            )
        cells[span] = [text]
    if not (is_time(cells[columns.start]) and is_time(cells[columns.end])):
        raise ValueError(f"line {row.line} is {row.cells}; write start, end and word, in seconds")
    if re.search(rf"\n.*{NUMBER}{mark} *{NUMBER}({mark}|$)", cells[columns.text], re.MULTILINE):
        raise ValueError(f"a quotation mark before line {row.line} is never closed; remove it")
    return cells


def _chosen_tier(table: list[list[str]], columns: Columns, wanted: str | None) -> list[list[str]]:
    """Praat's and the Montreal Forced Aligner's tables list the rows of all tiers together."""
    column = columns.tier
    if column is None and columns.type is not None:
        kinds = {cells[columns.type].lower() for cells in table}
        column = columns.type if kinds & {"words", "phones", "phone", "phoneme"} else None
    if column is None or not table:
        return table
    speaker = columns.speaker
    if speaker is not None and len({cells[speaker] for cells in table}) == 1:
        speaker = None
    tiers = defaultdict(list)
    for cells in table:
        # These are the names that the aligner gives the same tiers in a TextGrid.
        name = cells[column] if speaker is None else f"{cells[speaker]} - {cells[column]}"
        tiers[name].append(cells)
    return list(tiers.values())[choose_tier(list(tiers), wanted)]


def _is_milliseconds(table: list[list[str]], columns: Columns, audio_seconds: float | None) -> bool:
    """Whether these are Whisper's whole milliseconds, going by how long a word would last."""
    times = [(seconds(cells[columns.start]), seconds(cells[columns.end])) for cells in table]
    if not times or not all(start.is_integer() and end.is_integer() for start, end in times):
        return False
    lengths = (
        (end - start) / max(len(cells[columns.text].split()), 1)
        for (start, end), cells in zip(times, table, strict=True)
    )
    if median([length for length in lengths if length] or [0]) < _FEWEST_MILLISECONDS:
        return False
    if audio_seconds is not None and max(end for _, end in times) <= audio_seconds:
        raise ValueError(
            "its times could be seconds or milliseconds; "
            "name the columns start_s and end_s, or start_ms and end_ms"
        )
    return True
