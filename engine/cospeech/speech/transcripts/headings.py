"""Work out from a table's heading row which column holds what."""

import re
from dataclasses import dataclass

# The exact names of each column, in ranks. A name of an earlier rank wins over one of a later.
_START = ("start|begin", "from|onset|[xt]min")
_END = ("end|stop", r"to\b|offset|[xt]max")
_DURATION = ("duration|dur",)
_TEXT = ("words?|text", "transcript(ion)?|content|utterance|sentence", "labels?|tokens?")
_MILLISECONDS = {"ms", "msec", "millis", "milliseconds"}
_SECONDS = {"s", "sec", "secs", "second", "seconds"}
_FILLERS = {"time", "timestamp", "in", *_MILLISECONDS, *_SECONDS}
# A heading with one of these holds neither a time nor the words, as `word_id` and `start_frame` do.
_OTHER_DATA = re.compile(
    r"\b(id|index|idx|no|num|number|count|score|conf|confidence|prob|probability|speaker|type|tier"
    r"|frames?|samples?|chars?|duration|dur)\b"
)
_WHISPER_HEADINGS = {"start", "end", "text"}


@dataclass(frozen=True)
class Columns:
    """The places of the cells in a row, counted from 0."""

    start: int
    end: int
    text: int
    count: int = 3
    end_is_duration: bool = False
    ticks_per_second: tuple[int, int] = (1, 1)  # of the start and of the end
    may_be_milliseconds: bool = False  # Whisper's headings do not say that its times are.
    tier: int | None = None
    type: int | None = None
    speaker: int | None = None


def is_heading(cells: list[str], exact: bool = False) -> bool:
    """Whether the row names a start, an end or a duration, and something more."""
    names = [_name(cell) for cell in cells]
    loosely = not exact and bool(_places(names, _TEXT, True))
    has_end = _places(names, _END, loosely) or _places(names, _DURATION, False)
    return len(cells) > 2 and bool(_places(names, _START, loosely) and has_end)


def named_columns(cells: list[str], wanted: str | None) -> Columns:
    """`wanted` may name the column of words. Raises ValueError if two columns fit one part."""
    names = [_name(cell) for cell in cells]

    def only(places: list[int], part: str, cure: str = "rename the others") -> int:
        if len(places) > 1:
            choices = [cells[at] for at in places]
            raise ValueError(f"the {part} could be in any of the columns {choices}; {cure}")
        return places[0]

    start = only(_places(names, _START, True), "start")
    ends = _places(names, _END, True)
    end = only(ends or _places(names, _DURATION, False), "end")
    others = ["" if at in (start, end) else name for at, name in enumerate(names)]
    texts = (
        [at for at, cell in enumerate(cells) if wanted and cell.casefold() == wanted.casefold()]
        or _places(others, _TEXT, True)
        or [at for at, name in enumerate(others) if name and not _OTHER_DATA.search(name)]
    )
    if not texts:
        raise ValueError(f"none of the columns {cells} holds words; name that column 'word'")
    text = only(texts, "words", f'choose one with --tier "{cells[texts[0]]}", or rename the others')
    start_ticks, end_ticks = (
        1000 if _MILLISECONDS.intersection(_parts(cells[at])) else 1 for at in (start, end)
    )
    return Columns(
        start,
        end,
        text,
        len(cells),
        not ends,
        (start_ticks, end_ticks),
        _WHISPER_HEADINGS.issubset(cell.lower() for cell in cells),
        *(names.index(name) if name in names else None for name in ("tier", "type", "speaker")),
    )


def _parts(heading: str) -> list[str]:
    """`startTime (ms)` gives start, time and ms."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())


def _name(heading: str) -> str:
    return " ".join(part for part in _parts(heading) if part not in _FILLERS)


def _places(names: list[str], ranks: tuple[str, ...], loosely: bool) -> list[int]:
    """The columns with an exact name of the best rank, or else with a word that starts as one."""
    for rank in ranks:
        if found := [at for at, name in enumerate(names) if re.fullmatch(rank, name)]:
            return found
    pattern = rf"\b({'|'.join(ranks)})"
    return [
        at
        for at, name in enumerate(names)
        if loosely and re.search(pattern, name) and not _OTHER_DATA.search(name)
    ]
