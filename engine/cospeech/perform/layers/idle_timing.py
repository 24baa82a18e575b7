"""When an agent shifts its weight or changes its pose, and by how much.

Each way of moving is a track, whose value lies between -1 and 1. It eases to a new random value
now and then, and stays there. The last is the breath, which never stops. idle_poses.py says what
each track does to the body.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cospeech.perform.layer import Context, Direction
from cospeech.perform.layers.idle_poses import TRACKS
from cospeech_client.wire import FPS

_WEIGHT, _SMALL = 0, 1  # the two kinds of change; track 0 is the weight, and the rest are small
_BREATH = len(TRACKS) - 1
_BREATH_SECONDS = 3.7, 4.6  # the range of an agent's usual breath
_FIRST_SECONDS = ((2, 9), (0.7, 3))  # for each kind, the range of the wait for its first change
_GAP_SECONDS = ((6, 20), (2.6, 6))  # and between its changes, in silence
_MOVE_SECONDS = ((1.5, 2.6), (1.1, 1.9))  # for which a change lasts; less than any gap
# Waits are counted in ticks. A frame of speech has one more, so changes come a third more often.
_TICKS_A_FRAME = 3
_START, _RATE, _FROM, _BY = range(4)


@dataclass(eq=False)
class IdleState:
    # (4, tracks) each track's latest move: its first frame, 1 / its frames, its first value, and
    # how far it goes.
    moves: np.ndarray = field(default_factory=lambda: np.zeros((4, len(TRACKS))))
    ticks: int = 0  # that have passed
    due: list[int] = field(default_factory=list)  # the tick of each kind's next change
    breath_rate: float = 0.0  # radians a frame


def idle_values(context: Context, states: Sequence[IdleState]) -> np.ndarray:
    """(agents, frames, tracks) for this step."""
    count = context.voice.shape[1]
    frames = (context.first_frame[:, None] + np.arange(count))[..., None]
    values = _values(np.array([state.moves for state in states]).swapaxes(0, 1)[:, :, None], frames)
    for agent, spoken in enumerate(context.voice.sum(1).tolist()):
        state, direction = states[agent], context.directions[agent]
        if not state.due:
            draw = random.Random(f"{direction.seed} idle")
            state.due = [_ticks(draw.uniform(*seconds)) for seconds in _FIRST_SECONDS]
            state.breath_rate = 2 * np.pi / (FPS * draw.uniform(*_BREATH_SECONDS))
        before = state.ticks
        state.ticks += _TICKS_A_FRAME * count + spoken
        while (due := min(state.due)) <= state.ticks:
            ticks = before + np.cumsum(_TICKS_A_FRAME + context.voice[agent])
            at = int(np.searchsorted(ticks, due))
            _change(state, state.due.index(due), int(frames[agent, at, 0]), direction)
            values[agent, at:] = _values(state.moves, frames[agent, at:])
    # A slower wave makes some breaths longer than others.
    phase = frames[..., 0] * np.array([[state.breath_rate] for state in states])
    values[..., _BREATH] = np.sin(phase + 1.5 * np.sin(0.137 * phase))
    return values


def _values(moves: np.ndarray, frames: np.ndarray) -> np.ndarray:
    phase = np.minimum((frames - moves[_START]) * moves[_RATE], 1)
    return moves[_FROM] + moves[_BY] * phase * phase * (3 - 2 * phase)


def _change(state: IdleState, kind: int, frame: int, direction: Direction) -> None:
    """Start a move at this frame, and set the time of the next of its kind."""
    draw = random.Random(f"{direction.seed} idle {kind} {frame}")
    state.due[kind] += _ticks(draw.uniform(*_GAP_SECONDS[kind]))
    size = (1 - 0.3 * direction.style.get("calm", 0)) * (0.6 + 0.4 * min(direction.intensity, 1))
    now = state.moves[_FROM] + state.moves[_BY]
    if kind == _SMALL:
        goals = {track: draw.uniform(-1, 1) for track in draw.sample(range(1, _BREATH), 3)}
    elif abs(now[_WEIGHT]) < 0.3 * size:  # from both legs to either one
        goals = {_WEIGHT: draw.choice((-1, 1)) * draw.uniform(0.7, 1)}
    elif draw.random() < 0.6:  # to the other leg
        goals = {_WEIGHT: -np.sign(now[_WEIGHT]) * draw.uniform(0.7, 1)}
    else:
        goals = {_WEIGHT: draw.uniform(-0.15, 0.15)}
    for track, goal in goals.items():
        rate = 1 / (FPS * draw.uniform(*_MOVE_SECONDS[kind]))
        state.moves[:, track] = frame, rate, now[track], size * goal - now[track]


def _ticks(seconds: float) -> int:
    return round(seconds * FPS * _TICKS_A_FRAME)
