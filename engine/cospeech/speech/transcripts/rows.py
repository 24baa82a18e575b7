"""Split a table's text into rows of cells."""

import csv
import re
from typing import Literal, NamedTuple

from cospeech.speech.transcripts.headings import is_heading
from cospeech.speech.transcripts.times import is_time

_SAMPLE_CHARACTERS = 20_000  # The separator is chosen on this much of the start of a file.


class Row(NamedTuple):
    line: int  # counted from 1
    cells: list[str]  # without the empty ones at the end
    raw: str  # the line as the file has it


def separator(text: str) -> str:
    """The mark that splits the most lines into headings, or into cells with two times."""

    def score(mark: str) -> int:
        rows = split_rows(text.lstrip()[:_SAMPLE_CHARACTERS], mark)
        return sum(sum(map(is_time, row.cells)) > 1 or is_heading(row.cells) for row in rows)

    return max("\t;, ", key=score)


def split_rows(text: str, mark: str) -> list[Row]:
    """The rows that are not empty."""
    # Transcripts hold lone quotation marks, which only CSV gives a meaning.
    is_csv = mark in ";,"
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if is_csv else csv.QUOTE_NONE
    lines = (text.replace("\t", " ") if mark == " " else text).splitlines(keepends=True)
    reader = csv.reader(lines, delimiter=mark, quoting=quoting, skipinitialspace=True)
    rows = []
    for found in reader:
        cells = [cell.strip() if is_csv else _unquoted(cell.strip()) for cell in found]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(reader.line_num, cells, lines[reader.line_num - 1]))
    return rows


def _unquoted(cell: str) -> str:
    """Spreadsheets put some cells in quotation marks, even between tabs."""
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell)
    return quoted[1].replace('""', '"') if quoted else cell
