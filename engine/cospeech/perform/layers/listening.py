"""Listening and thinking: the head's tilt, the trunk's lean, and nods at the partner's pauses."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from cospeech.perform.layer import PARTNER, VOICE_TAIL, Context, Direction, Frames
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech_client.wire import FPS

# Lengths of time are in frames.
_BREAK = 7  # of silence, which part one phrase from the next
_PAUSE = 10  # of silence, after which a nod may start
_NOTICED = FPS // 2  # of the partner's speech, after which the character attends
_ATTENTION = 4 * FPS  # for which it goes on attending in silence
# A pause after a long phrase is nearly always the end of a thought, and after a short one it is
# often a hesitation. A short phrase gets a nod only if there has been none for a long time.
_LONG_PHRASE, _SHORT_PHRASE, _LONG_WITHOUT_NOD = 2 * FPS, 27, 12 * FPS
_BETWEEN_NODS = (4 * FPS, 8 * FPS)  # the least wait is drawn from this range
_LETTING_GO = 18  # to come out of a pose, which must fit into the time that settling takes

_JOINTS = slice(JOINT["spine"], JOINT["head"] + 1)
# The layer's four angles are the head's pitch (down), yaw (left) and roll, and the trunk's lean
# (forward). Each turns about one axis, and is shared among the joints from the spine to the head.
_SHARES = [
    (0, 0.04, 0.04, 0.42, 0.5),
    (0, 0, 0.1, 0.35, 0.55),
    (0, 0.05, 0.1, 0.35, 0.5),
    (0.55, 0.45, 0, -0.4, -0.6),  # The neck undoes a lean, so that the face stays on the speaker.
]
_AXES = np.eye(3)[[0, 1, 2, 0]]
_TO_ROTVECS = np.radians(np.array(_SHARES)[..., None] * _AXES[:, None]).reshape(4, -1).astype("f")
_PITCH_ONLY = np.eye(4)[0]


class _Mood(Enum):
    NONE = auto()
    LISTENING = auto()
    THINKING = auto()


@dataclass(eq=False)
class _Track:
    """The four angles in the coming frames, in degrees. Moves add up, so they overlap smoothly."""

    first: int = 0  # the frame of the first row
    rows: np.ndarray = field(default_factory=lambda: np.zeros((1, 4)))  # The last one holds.

    @property
    def end(self) -> int:
        return self.first + len(self.rows)

    def read(self, first: int, end: int) -> np.ndarray:
        return self.rows.take(range(first - self.first, end - self.first), 0, mode="clip")

    def add(self, change: np.ndarray, frame: int, keep_from: int) -> None:
        """`change` is (frames, 4) from `frame` on. Its last row holds too."""
        end = max(self.end, frame + len(change))
        self.rows, self.first = self.read(keep_from, end), keep_from
        self.rows[frame - keep_from :] += change.take(range(end - frame), 0, mode="clip")

    def move_to(self, pose: Sequence[float], length: int, frame: int, keep_from: int) -> None:
        self.add(_ease(length)[:, None] * (pose - self.rows[-1]), frame, keep_from)

    def fade(self, frame: int, keep_from: int) -> None:
        self.rows, self.first = self.read(keep_from, frame + _LETTING_GO), keep_from
        self.rows[-_LETTING_GO:] *= 1 - _ease(_LETTING_GO)[:, None]


@dataclass(eq=False)
class ListeningState:
    """Times are the agent's frame numbers."""

    track: _Track = field(default_factory=_Track)
    mood: _Mood = _Mood.NONE
    side: int = 1  # to which the head tilts
    phrase: int = 0  # frames of speech in the partner's latest phrase, since the agent last spoke
    silence: int = _PAUSE + 1  # frames since that phrase; counting stops at this value
    attends_until: int = 0
    nodded_at: int = -_LONG_WITHOUT_NOD
    may_nod_from: int = 0
    changes_pose_at: int = 0
    busy_until: int = 0  # From here on, the layer has nothing to do until something happens.


class ListeningLayer:
    """It runs after gaze, which would take a held tilt for drift and would flatten a nod."""

    def new_state(self) -> ListeningState:
        return ListeningState()

    def apply(self, frames: Frames, context: Context, states: Sequence[ListeningState]) -> None:
        partner, count = frames.channels[PARTNER][..., 0], frames.rotations.shape[1]
        agents, angles = [], []
        firsts, hearing = context.first_frame.tolist(), partner.sum(1).tolist()
        for agent, (state, direction) in enumerate(zip(states, context.directions, strict=True)):
            first = firsts[agent]
            cut_off = direction.listens_from is not None and first <= direction.listens_from
            if not (hearing[agent] or direction.thinking or cut_off or first < state.busy_until):
                continue
            _follow(state, direction, first, partner[agent].tolist(), context.voice[agent].tolist())
            agents.append(agent)
            angles.append(state.track.read(first, first + count))
        if agents:
            rotvecs = (np.array(angles, np.float32) @ _TO_ROTVECS).reshape(
                len(agents), count, -1, 3
            )
            before = frames.rotations[agents, :, _JOINTS]
            frames.rotations[agents, :, _JOINTS] = quat.multiply(before, quat.from_rotvec(rotvecs))


def _follow(
    state: ListeningState, direction: Direction, first: int, partner: list[bool], own: list[bool]
) -> None:
    """Put on the track whatever begins in these frames."""
    for frame, (hears, speaks) in enumerate(zip(partner, own, strict=True), first):
        if direction.listens_from is not None and 0 <= frame - direction.listens_from < VOICE_TAIL:
            state.attends_until, speaks = frame + _ATTENTION, False
        if speaks:
            state.phrase, state.silence, state.attends_until = 0, _PAUSE + 1, 0
        elif hears:
            state.phrase = 1 + (state.phrase if state.silence < _BREAK else 0)
            state.silence = 0
            if state.phrase >= _NOTICED or frame < state.attends_until:
                state.attends_until = frame + _ATTENTION
        elif state.silence <= _PAUSE:
            state.silence += 1
            if state.silence == _PAUSE and not direction.settling:
                _consider_nod(state, direction, frame, first)

        mood = _Mood.LISTENING if frame < state.attends_until else _Mood.NONE
        mood = _Mood.NONE if direction.settling else _Mood.THINKING if direction.thinking else mood
        if mood is not state.mood or (mood is not _Mood.NONE and frame >= state.changes_pose_at):
            _change_pose(state, mood, direction.seed, frame, first)
    waiting = state.mood is not _Mood.NONE or state.silence <= _PAUSE
    state.busy_until = max(state.track.end, first + len(own) + waiting)


def _consider_nod(state: ListeningState, direction: Direction, frame: int, keep_from: int) -> None:
    overdue = frame - state.nodded_at >= _LONG_WITHOUT_NOD
    if frame < state.may_nod_from or state.phrase < (_SHORT_PHRASE if overdue else _LONG_PHRASE):
        return
    draw = random.Random(f"{direction.seed} nod {frame}")
    state.nodded_at, state.may_nod_from = frame, frame + draw.randint(*_BETWEEN_NODS)
    pitch = (0.8 + 0.2 * direction.intensity) * _nod(draw)
    state.track.add(pitch[:, None] * _PITCH_ONLY, frame, keep_from)


def _nod(draw: random.Random) -> np.ndarray:
    """(frames,) degrees down, for one to three dips that die away.

    In Rocketbox's clips of listeners who agree, most dips are 2 to 14 degrees deep and follow each
    other after a third to two thirds of a second.
    """
    [dips] = draw.choices([1, 2, 3], weights=[5, 4, 1])
    depth, half_period = draw.uniform(5, 11), draw.randint(6, 8)
    keys = [(draw.randint(5, 6), depth)]  # each the frames that it takes, and the angle reached
    for _ in range(dips - 1):
        depth *= draw.uniform(0.45, 0.65)
        keys += [(half_period, 0.2 * depth), (half_period, depth)]
    keys.append((half_period + 3, 0))
    starts = [0, *(angle for _, angle in keys)]
    moves = zip(starts, keys, strict=False)
    return np.concatenate([start + (end - start) * _ease(length) for start, (length, end) in moves])


def _change_pose(state: ListeningState, mood: _Mood, seed: int, frame: int, keep_from: int) -> None:
    begins, state.mood = mood is not state.mood, mood
    if mood is _Mood.NONE:
        return state.track.fade(frame, keep_from)
    draw = random.Random(f"{seed} pose {frame}").uniform
    if (begins or mood is _Mood.LISTENING) and draw(0, 1) < 0.5:  # A thinker keeps to one side.
        state.side = -state.side
    if mood is _Mood.LISTENING:
        pose = 0.0, draw(-2, 2), state.side * draw(1, 5), draw(1, 3.5)
        moving, holding = draw(0.9, 1.5), draw(3, 8)  # seconds
    else:  # The face turns a little away, and is more often raised than lowered.
        pose = draw(-6, 3), state.side * draw(4, 10), state.side * draw(6, 11), draw(-1.5, 0)
        moving, holding = draw(0.8, 1.3), draw(1, 3)
    moving = 0.6 if begins else moving
    state.track.move_to(pose, round(moving * FPS), frame, keep_from)
    state.changes_pose_at = frame + round((moving + holding) * FPS)


def _ease(length: int) -> np.ndarray:
    """(length,) rising from just above 0 to 1, slowly at both ends."""
    return 0.5 - 0.5 * np.cos(np.pi * np.arange(1, length + 1) / length)
