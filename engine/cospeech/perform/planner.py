"""Decide which of the gestures that the text calls for are made, and when."""

import math
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import islice, takewhile

from cospeech.gestures.choice import Chooser
from cospeech.perform.layer import CUE_LEAD, GestureCue
from cospeech.perform.passage import Passage
from cospeech.perform.script import Mark
from cospeech.perform.timeline import Timeline
from cospeech_client.wire import FPS

_GAP = 1.5  # seconds that a gesture chosen from the words keeps from any other
_REPEAT_GAP = 6.0  # and from another of its own name
_RIVALS = 8  # the most later marks that one is weighed against
_MARKS_A_FRAME = 8  # The rest wait for the next frame, so that a flood of tags costs little.
# Seconds after its word by which a gesture must be able to start. Showing a size or a direction
# makes sense only with the word. A wave or a nod answers the whole phrase, and a tag is an order.
_LATEST, _LATEST_WITH_WORD = 1.2, 0.2
_WITH_WORD = frozenset(
    """me you we here point left right up down behind ahead big small grow shrink all none together
    apart cycle compare precise one two three four five phone time""".split()  # noqa: SIM905
)


@dataclass(eq=False)
class PlannerState:
    strokes: dict[str, float] = field(default_factory=dict)  # each gesture's latest, in seconds


class Planner:
    """Without a chooser, only tags cue gestures."""

    def __init__(self, names: Container[str], chooser: Chooser | None) -> None:
        self._names, self._chooser = names, chooser

    def cues(
        self, timeline: Timeline, state: PlannerState, frames: range, automatic: bool
    ) -> list[GestureCue]:
        """The gestures whose preparation may begin in these frames, in order."""
        horizon = (frames.stop + CUE_LEAD - 0.5) / FPS
        due: list[Mark] = []
        for passage in (timeline.whole_stream, *timeline.passages):
            if passage.own_time(horizon + _GAP) < 0:
                break
            if passage.script.is_done:
                continue
            self._read(passage, frames, horizon + _GAP)
            marks = passage.script.marks
            while marks and len(due) < _MARKS_A_FRAME * len(frames):
                if (seconds := passage.on_timeline(marks[0].seconds)) >= horizon:
                    break
                mark = marks.pop(0)
                if mark.is_tag or (automatic and self._chooser and not _outranked(mark, marks)):
                    due.append(mark._replace(seconds=seconds))
        cues = []
        for mark in sorted(due):
            if _fits(mark, state, now=frames.start / FPS):
                state.strokes[mark.name] = mark.seconds
                stroke = round(mark.seconds * FPS)
                start = min(max(stroke - CUE_LEAD, frames.start), frames[-1])
                cues.append(GestureCue(mark.name, start, stroke, asked=mark.is_tag))
        return cues

    def _read(self, passage: Passage, frames: range, until: float) -> None:
        times = passage.own_time(frames.start / FPS), passage.own_time(until)
        for _ in range(1 + len(frames) // 10):  # A flood of words is read late, and so is dropped.
            if passage.script.read(*times, not passage.expects_words, self._names, self._chooser):
                return


def _outranked(mark: Mark, later: list[Mark]) -> bool:
    near = takewhile(lambda rival: rival.seconds < mark.seconds + _GAP, islice(later, _RIVALS))
    return any(rival.confidence > mark.confidence for rival in near)


def _fits(mark: Mark, state: PlannerState, now: float) -> bool:
    late = now - mark.seconds
    if mark.is_tag:
        return late <= _LATEST
    return (
        late <= (_LATEST_WITH_WORD if mark.name in _WITH_WORD else _LATEST)
        and mark.seconds - max(state.strokes.values(), default=-math.inf) >= _GAP
        and mark.seconds - state.strokes.get(mark.name, -math.inf) >= _REPEAT_GAP
    )
