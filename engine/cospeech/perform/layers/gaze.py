"""Gaze: the character faces its listener, and keeps the model's small head motion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from cospeech.perform.layer import Context, Frames, Point
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech_client.wire import FPS

_HEAD = JOINT["head"]  # The joints up to it form one chain, from the hips.
_EYES = HUMANOID.offsets[: _HEAD + 1].sum(0) + np.array([0, 0.08, 0])  # standing, metres
_REACH = np.radians([80, 45])  # the furthest that the face turns aside, and up or down
# The shares of a turn aside for the spine, chest and upper chest. The neck's is worked out apart.
_TRUNK_SHARES = np.array([0.06, 0.09, 0.12, 0.0])
_NECK_SHARE = 0.4  # of what the trunk leaves
_LARGEST_WANDER = math.radians(7)  # how far the model's own motion may take the face off its target
# Time constants, in seconds. Three short lags in a row give a turn that eases in and out.
_TURN_LAGS = (0.06, 0.06, 0.06)
_TRUNK_LAG = 0.2  # The trunk follows the head.
_HABIT_LAG = 0.45  # Whatever the model's head does more slowly than this is taken away.


@dataclass(eq=False)
class GazeState:
    # The last value of each lag, as yaw and pitch in radians: the turn's, the trunk's, the habit's.
    lags: np.ndarray = field(default_factory=lambda: np.zeros((len(_TURN_LAGS) + 2, 2)))
    begun: bool = False


class GazeLayer:
    """Yaw is to the character's left, and pitch is down."""

    def new_state(self) -> GazeState:
        return GazeState()

    def apply(self, frames: Frames, context: Context, states: Sequence[GazeState]) -> None:
        chain = frames.rotations[:, :, : _HEAD + 1]
        angles = _to_angles(_product(chain))  # the head's, in the world: (agents, frames, 3)
        model = angles[..., :2]
        targets = np.array([_towards(direction.look) for direction in context.directions])
        for state, target, first in zip(states, targets, model[:, 0], strict=True):
            if not state.begun:  # A stream starts on its target, and does not turn to it.
                state.lags[:-1], state.lags[-1], state.begun = target, first, True

        lags = np.array([state.lags for state in states])
        turn = np.broadcast_to(targets[:, None], model.shape)
        for stage, seconds in enumerate(_TURN_LAGS):
            turn = _lag(turn, lags[:, stage], seconds)
        trunk = _lag(turn, lags[:, -2], _TRUNK_LAG)[..., 0]
        wander = model - _lag(model, lags[:, -1], _HABIT_LAG)
        for state, own in zip(states, lags, strict=True):
            state.lags = own
        size_squared = (wander * wander).sum(-1, keepdims=True)
        wanted = turn + wander / np.sqrt(1 + size_squared / _LARGEST_WANDER**2)

        # The trunk and neck turn by their shares, about their own upright axes.
        change = wanted - model
        shares = np.zeros((*trunk.shape, len(_TRUNK_SHARES), 3))
        shares[..., 0] = trunk[..., None] * _TRUNK_SHARES
        change[..., 0] -= trunk * _TRUNK_SHARES.sum()
        shares[..., -1, :2] = _NECK_SHARE * change
        angles[..., :2] = wanted
        turns = _from_angles(np.concatenate([shares, angles[:, :, None]], 2))
        chain[:, :, 1:_HEAD] = quat.multiply(turns[:, :, :-1], chain[:, :, 1:_HEAD])
        # The head is solved exactly, whatever the joints below it do.
        chain[:, :, _HEAD] = quat.IDENTITY
        chain[:, :, _HEAD] = quat.multiply(quat.inverse(_product(chain)), turns[:, :, -1])


@lru_cache(maxsize=1024)
def _towards(target: Point | None) -> tuple[float, float]:
    """The yaw and pitch that face a point, or the nearest that a neck allows."""
    if target is None:
        return 0.0, 0.0
    x, y, z = target - _EYES
    yaw, pitch = np.clip([math.atan2(x, z), math.atan2(-y, math.hypot(x, z))], -_REACH, _REACH)
    return yaw, pitch


def _lag(values: np.ndarray, last: np.ndarray, seconds: float) -> np.ndarray:
    """Low-pass (agents, frames, 2) values. Carries on from `last`, (agents, 2), and updates it."""
    weights = _lag_weights(values.shape[1], seconds)
    lagged = weights @ np.concatenate([last[:, None], values], 1)
    last[:] = lagged[:, -1]
    return lagged


@lru_cache(maxsize=64)
def _lag_weights(frames: int, seconds: float) -> np.ndarray:
    """(frames, 1 + frames): the recursion of a first-order filter, unrolled into one product."""
    kept = math.exp(-1 / (seconds * FPS))
    ages = np.arange(1, frames + 1)[:, None] - np.arange(frames + 1)
    weights = (ages >= 0) * kept ** ages.clip(0)
    weights[:, 1:] *= 1 - kept
    return weights


def _product(chain: np.ndarray) -> np.ndarray:
    """The world rotation at the end of a chain of six joints: (..., 6, 4) -> (..., 4)."""
    pairs = quat.multiply(chain[..., 0::2, :], chain[..., 1::2, :])
    return quat.multiply(quat.multiply(pairs[..., 0, :], pairs[..., 1, :]), pairs[..., 2, :])


def _to_angles(q: np.ndarray) -> np.ndarray:
    """(..., 3): the yaw about Y, then pitch about X, then roll about Z."""
    x, y, z, w = q[..., 0], q[..., 1], q[..., 2], q[..., 3]
    angles = np.empty((*x.shape, 3))
    angles[..., 0] = np.arctan2(x * z + w * y, 0.5 - x * x - y * y)
    angles[..., 1] = np.arcsin(np.clip(2 * (w * x - y * z), -1, 1))
    angles[..., 2] = np.arctan2(x * y + w * z, 0.5 - x * x - z * z)
    return angles


def _from_angles(angles: np.ndarray) -> np.ndarray:
    """The inverse of `_to_angles`."""
    halves = (angles / 2).astype(np.float32)
    parts = np.zeros((*angles.shape, 4), np.float32)  # one turn about each axis
    parts[..., [0, 1, 2], [1, 0, 2]], parts[..., 3] = np.sin(halves), np.cos(halves)
    return quat.multiply(quat.multiply(parts[..., 0, :], parts[..., 1, :]), parts[..., 2, :])
