"""Gaze: the character faces its listener, and keeps the model's small head motion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cospeech.perform.layer import Context, Direction, Frames, Point
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.speech.hearing import WINDOW_FRAMES
from cospeech_client.wire import FPS

_HEAD = JOINT["head"]  # The joints up to it form one chain, from the hips.
_EYES = HUMANOID.offsets[1 : _HEAD + 1].sum(0) + np.array(
    [0, 0.08, 0], np.float32
)  # metres from the hips
_FAR_AHEAD = (0.0, 0.0, 1e6)  # stands for the listener who is straight ahead
_REACH = np.radians([80, 45])  # the furthest that the face turns aside, and up or down
# For each joint from the hips to the head: how much of a turn aside it has made, with those below.
_TRUNK_SHARES = np.array([0, 0.06, 0.15, 0.27, 0.27, 0.27])
_HEAD_SHARES = np.array([0, 0, 0, 0, 0.4, 1])  # the same, of what the trunk leaves
_TRUNK_ONLY = _TRUNK_SHARES - _TRUNK_SHARES[-1] * _HEAD_SHARES
_LARGEST_WANDER = math.radians(7)  # how far the model's own motion may take the face off its target
# Time constants, in seconds. Three short lags in a row give a turn that eases in and out.
_TURN_LAGS = (0.06, 0.06, 0.06)
_TRUNK_LAG = 0.2  # The trunk follows the head.
_HABIT_LAG = 0.45  # Whatever the model's head does more slowly than this is taken away.
_LAGS = len(_TURN_LAGS) + 2
_NUDGE = np.array(
    [0, 0, 1e-9], np.float32
)  # gives a direction even to a target that is exactly at the eyes
# (16, 9): a rotation's matrix is linear in the products of its quaternion's values, since it turns
# each axis by q * axis * inverse(q). One product with this is quicker than `quat.rotate`.
_UNITS = np.eye(4, dtype=np.float32)
_TURNED = quat.multiply(
    quat.multiply(_UNITS[:, None], _UNITS[:3])[:, None], quat.inverse(_UNITS)[:, None]
)
_TO_MATRIX = _TURNED[..., :3].swapaxes(2, 3).reshape(16, 9)


@dataclass(eq=False)
class GazeState:
    # (5, 2) the last yaw and pitch of each lag, in radians: the turn's, the trunk's, the habit's.
    lags: np.ndarray | None = None


class GazeLayer:
    """Yaw is to the character's left, and pitch is down."""

    def new_state(self) -> GazeState:
        return GazeState()

    def apply(self, frames: Frames, context: Context, states: Sequence[GazeState]) -> None:
        count = frames.rotations.shape[1]
        world = frames.rotations[:, :, : _HEAD + 1].copy()
        for reach in (1, 2, 4):  # Each pass doubles the joints that a rotation takes in.
            world[:, :, reach:] = quat.multiply(world[:, :, :-reach], world[:, :, reach:])
        model = _facing(world[:, :, _HEAD])

        inputs = np.zeros((len(states), _LAGS + 2 * count, 2))
        inputs[:, _LAGS + count :] = model
        if any(direction.look for direction in context.directions):
            inputs[:, _LAGS : _LAGS + count] = _towards(_to_listener(frames, context.directions))
        for own, state in zip(inputs, states, strict=True):
            if state.lags is None:  # A stream starts on its target, and does not turn to it.
                state.lags = np.array([*[own[_LAGS]] * (_LAGS - 1), own[_LAGS + count]])
            own[:_LAGS] = state.lags
        outputs = _filters(count) @ inputs
        for own, state in zip(outputs, states, strict=True):
            state.lags = own[3 * count :]
        turn, trunk, wander = (outputs[:, n * count : (n + 1) * count] for n in range(3))

        size_squared = wander[..., :1] ** 2 + wander[..., 1:] ** 2
        change = turn + wander / np.sqrt(1 + size_squared / _LARGEST_WANDER**2) - model
        yaws = trunk[..., :1] * _TRUNK_ONLY + change[..., :1] * _HEAD_SHARES  # for each joint
        world = quat.multiply(_turns(yaws, change[..., 1:] * _HEAD_SHARES, model[..., :1]), world)
        local = quat.multiply(quat.inverse(world[:, :, :-1]), world[:, :, 1:])
        frames.rotations[:, :, 1 : _HEAD + 1] = local


def listener_from_head(frames: Frames, directions: Sequence[Direction]) -> np.ndarray:
    """(agents, frames, 3) unit vectors from the eyes to the listener, in the head's own axes."""
    chain = frames.rotations[:, :, : _HEAD + 1]
    products = (chain[..., None] * chain[..., None, :]).reshape(-1, 16)
    joints = products.dot(_TO_MATRIX).reshape(-1, _HEAD + 1, 3, 3)
    pairs = joints[:, ::2] @ joints[:, 1::2]
    head = pairs[:, 0] @ pairs[:, 1] @ pairs[:, 2]
    if not any(direction.look for direction in directions):
        return head[:, 2].reshape(frames.root.shape)
    vectors = _to_listener(frames, directions).reshape(-1, 1, 3)
    return (vectors @ head / np.sqrt(vectors @ vectors.mT)).reshape(frames.root.shape)


def degrees_between(target: Point | None, other: Point | None) -> float:
    """Roughly how far a standing character turns, to face one after the other."""
    eyes = (HUMANOID.offsets[0] + _EYES).tolist()
    a, b = (
        [(at - eye) / (math.dist(point, eyes) or 1) for at, eye in zip(point, eyes, strict=True)]
        for point in (target or _FAR_AHEAD, other or _FAR_AHEAD)
    )
    return 2 * math.degrees(math.asin(min(math.dist(a, b) / 2, 1)))


def _to_listener(frames: Frames, directions: Sequence[Direction]) -> np.ndarray:
    """(agents, frames, 3) metres from the eyes, which are lower when the character sits."""
    targets = np.array([direction.look or _FAR_AHEAD for direction in directions], np.float32)
    return targets[:, None] - (frames.root + _EYES) + _NUDGE


def _towards(vectors: np.ndarray) -> np.ndarray:
    """(..., 2): the yaw and pitch that face along each, or the nearest that a neck allows."""
    x, y, z = vectors[..., 0], vectors[..., 1], vectors[..., 2]
    angles = np.stack([np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z))], -1)
    return angles.clip(-_REACH, _REACH)


@lru_cache(maxsize=64)
def _filters(frames: int) -> np.ndarray:
    """All the lags over a step, as one matrix, so that a step of any length is a single product.

    Its columns take each lag's last value, the target in each frame, and the model's angle in each.
    Its rows give the turn in each frame, then the trunk's, then the model's wander, then the lags.
    """
    longest = max(frames, WINDOW_FRAMES)  # A shorter step's matrix is a part of a longer one's.
    columns = np.r_[: _LAGS + frames, _LAGS + longest : _LAGS + longest + frames]
    lags = _lags_by_frame(longest)[:frames].take(columns, 2)
    model = np.eye(frames, len(columns), _LAGS + frames)
    return np.concatenate([lags[:, -3], lags[:, -2], model - lags[:, -1], lags[-1]])


@lru_cache(maxsize=2)
def _lags_by_frame(frames: int) -> np.ndarray:
    """(frames, lags, inputs): each lag after each frame, as a sum of the columns of `_filters`."""
    inputs = np.eye(_LAGS + 2 * frames)
    lags, by_frame = inputs[:_LAGS].copy(), np.empty((frames, _LAGS, len(inputs)))
    rates = 1 - np.exp(-1 / (FPS * np.array([*_TURN_LAGS, _TRUNK_LAG, _HABIT_LAG])))
    for frame, model in enumerate(inputs[_LAGS + frames :]):
        followed = inputs[_LAGS + frame]
        for lag, rate in zip(lags[:-1], rates, strict=False):  # Each follows the one before it.
            lag += rate * (followed - lag)
            followed = lag
        lags[-1] += rates[-1] * (model - lags[-1])
        by_frame[frame] = lags
    return by_frame


def _facing(rotations: np.ndarray) -> np.ndarray:
    """(..., 2): the yaw and pitch of the direction that was forward before these rotations."""
    x, y, z, w = rotations[..., 0], rotations[..., 1], rotations[..., 2], rotations[..., 3]
    left, ahead = x * z + w * y, 0.5 - x * x - y * y
    angles = np.empty((*x.shape, 2))
    angles[..., 0] = np.arctan2(left, ahead)
    angles[..., 1] = np.arctan2(w * x - y * z, np.hypot(left, ahead))
    return angles


def _turns(yaw: np.ndarray, pitch: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Rotations that add a pitch and a yaw to whatever now has the yaw `heading`."""
    half_yaw, half_pitch = yaw / 2, pitch / 2
    sin, cos, axis = np.sin(half_pitch), np.cos(half_pitch), heading + half_yaw
    turns = np.empty((*yaw.shape, 4), np.float32)
    turns[..., 0], turns[..., 2] = sin * np.cos(axis), -sin * np.sin(axis)
    turns[..., 1], turns[..., 3] = cos * np.sin(half_yaw), cos * np.cos(half_yaw)
    return turns
