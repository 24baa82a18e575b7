"""Read SRT and WebVTT subtitles, including those that show a word more than once."""

import html
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from cospeech.speech.transcripts.times import CLOCK, seconds
from cospeech.speech.words import Word

_INLINE_TIME = re.compile(f"<({CLOCK})>")
_CURE = "write each cue as its number, `00:00:01,000 --> 00:00:02,000`, its text and an empty line"
_TOUCHING_SECONDS = 0.05  # A cue that follows another this closely can carry its lines on.


class _Cue(NamedTuple):
    start: float  # seconds
    end: float
    lines: list[str]  # with their markup; none is empty


def subtitle_words(text: str) -> Iterator[Word]:
    cues = _cues(text)
    if _is_rolling(cues):
        cues = [
            cue._replace(lines=cue.lines[_carried_lines(before, cue) :])
            for before, cue in zip([_Cue(0, 0, []), *cues], cues, strict=False)
        ]
    for _, same_text in groupby(cues, lambda cue: _plain(" ".join(cue.lines))):
        group = list(same_text)
        # Whisper's --highlight_words repeats a cue for each word, with that word underlined.
        underlined = [" ".join(re.findall("<u>(.*?)</u>", " ".join(cue.lines))) for cue in group]
        is_highlighted = len(group) > 1 and any(underlined)
        for cue, marked in zip(group, underlined, strict=True):
            yield from _timed_parts(cue._replace(lines=[marked]) if is_highlighted else cue)


def _cues(text: str) -> list[_Cue]:
    import webvtt

    text = text.lstrip()
    is_vtt = text.startswith("WEBVTT")
    if not is_vtt and "-->" in text.partition("\n")[0]:
        text = f"1\n{text}"  # webvtt wants the first cue to have a number.
    try:
        parsed = webvtt.from_string(text, format="vtt" if is_vtt else "srt")
    except ValueError as error:
        raise ValueError(f"it does not start as SRT or WebVTT does; {_CURE}") from error
    captions = parsed.captions
    # webvtt skips a cue with broken times, or takes it for more text of the cue before.
    broken = [issue.lines for issue in parsed.parse_issues if "-->" not in issue.lines[-1]]
    broken += [caption.text.splitlines() for caption in captions if "-->" in caption.text]
    if broken:
        raise ValueError(f"{' '.join(broken[0])[:80]!r} is not a cue; {_CURE}")
    return [
        _Cue(
            caption.start_in_milliseconds / 1000,
            caption.end_in_milliseconds / 1000,
            # webvtt escapes SRT's text, which may have been escaped already.
            [line if is_vtt else html.unescape(line) for line in caption.lines if line.strip()],
        )
        for caption in captions
    ]


def _plain(marked_up: str) -> str:
    return " ".join(html.unescape(re.sub(r"</?\w[^<>]*>|\{\\[^}]*\}", "", marked_up)).split())


def _carried_lines(before: _Cue, cue: _Cue) -> int:
    """How many of the cue's first lines repeat the last lines of the cue before it."""
    if abs(cue.start - before.end) > _TOUCHING_SECONDS:
        return 0
    shown = [_plain(line) for line in before.lines]
    for count in range(min(len(shown), len(cue.lines)), 0, -1):
        first = cue.lines[:count]
        if list(map(_plain, first)) == shown[-count:] and not any(map(_INLINE_TIME.search, first)):
            return count
    return 0


def _is_rolling(cues: list[_Cue]) -> bool:
    """Whether lines scroll up from cue to cue, as in YouTube's automatic captions.

    A speaker may also say a line twice, so one repeated line does not settle it.
    """
    pairs = list(pairwise(cues))
    carried = [cue for before, cue in pairs if _carried_lines(before, cue)]
    if any(cue.end - cue.start < _TOUCHING_SECONDS for cue in carried):
        return True  # YouTube holds each finished line for 10 ms, too short to be spoken.
    scrolled = sum(0 < _carried_lines(before, cue) < len(cue.lines) for before, cue in pairs)
    return scrolled > len(pairs) / 2


def _timed_parts(cue: _Cue) -> Iterator[Word]:
    """The cue's text, cut at WebVTT's inline times such as <00:00:01.300>."""
    pieces = _INLINE_TIME.split(" ".join(cue.lines))
    times = [cue.start, *map(seconds, pieces[1::2]), cue.end]
    for piece, start, end in zip(pieces[::2], times, times[1:], strict=False):
        # YouTube's last inline time can fall after the end of its cue.
        yield Word(_plain(piece), start, max(start, end) if len(pieces) > 1 else end)
