"""Tell a plain script from a table of times, which may both be saved as .txt."""

import re
from itertools import pairwise

from cospeech.speech.transcripts.headings import is_heading
from cospeech.speech.transcripts.rows import Row, separator, split_rows
from cospeech.speech.transcripts.times import CLOCK, NUMBER, is_time

_TIME_THEN_TAB = re.compile(rf"^ *({NUMBER}|{CLOCK})\t", re.MULTILINE)
_LEADING_TIME = re.compile(rf"\s*[\[(]?(\d*\.\d+|{CLOCK})(?![\w.])")
_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2},\d{3},[ \d]")


def is_script(text: str) -> bool:
    """True for prose, even if it mentions numbers. False for a table, even a broken one."""
    if _TIME_THEN_TAB.search(text):
        return False
    mark = separator(text)
    lines = [line for line in text.splitlines() if line.strip()]
    # Each line is split by itself, so that a lone quotation mark cannot swallow the next.
    rows = [row for line in lines for row in split_rows(line[:1000], mark)]
    if not rows:
        return True
    first = rows[0].cells
    if is_heading(first, exact=True) and not re.search(r"[ .!?]", rows[0].raw.strip()):
        return False  # No sentence is written like start,end,word.
    timed = sum(_is_timed(row) for row in rows)
    starts_with_a_time = sum(bool(_LEADING_TIME.match(line)) for line in lines)
    if timed and (is_heading(first) or timed >= len(rows) / 2):
        return False
    return starts_with_a_time < max(2, len(lines) / 2)


def _is_timed(row: Row) -> bool:
    """Whether two neighbouring cells are a start and an end, and not numbers in a sentence."""
    cells = row.cells
    for at, (start, end) in enumerate(pairwise(cells)):
        is_whole = start.isdecimal() and end.isdecimal()
        if not (is_time(start) and is_time(end)) or (is_whole and int(start) > int(end)):
            continue
        if at == 0:
            is_counting = is_whole and len(cells) > 2 and is_time(cells[2].rstrip(".,!?"))
            is_list = is_whole and start != "0" and row.raw.lstrip().startswith(f"{start}, ")
            if not (is_counting or is_list or _THOUSANDS.match(row.raw)):
                return True
        elif not is_whole or "\t" in row.raw or " " not in row.raw.strip():
            return True  # A word or a speaker comes first.
    return False
