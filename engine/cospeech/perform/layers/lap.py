"""A seated character's hands: they rest on the thighs as the trunk moves, and never enter them.

Both arms are worked on as left arms, in their own thigh's axes. There, the hip joint is the
origin, +X is outward, -Y runs to the knee, and +Z is up from the lap. Lengths are metres.
"""

from collections.abc import Sequence

import numpy as np

from cospeech.gestures.gesture import LIMBS
from cospeech.gestures.sitting import (
    CHAINS,
    COLLAR_BONE,
    HAND,
    SIT_FRAMES,
    UPPER_ARM,
    at,
    present_goals,
    reach_for,
    seen_from_thigh,
    sitting,
)
from cospeech.perform.layer import Context, Frames
from cospeech.perform.layers.posture import seated
from cospeech.perform.layers.ramp import Ramp, advance_all, smooth_step
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import MIRROR, unit
from cospeech.pose.humanoid import HUMANOID

_TO_LEFT = np.stack([np.ones(4), MIRROR])[:, None]
_ARM = slice(UPPER_ARM, HAND + 1)
_FINGERS = LIMBS[:, 4:].reshape(2, 5, 3)
_FINGER_BONES = HUMANOID.offsets[_FINGERS[0], None].astype(float)  # (5, 3, 1, 3) to each joint
_PALM_DEPTH = 0.02  # from the wrist joint to the plane that a resting hand lies on
_PALM_CORNERS = np.array([[0, -_PALM_DEPTH, 0], [0.08, -_PALM_DEPTH, -0.05]])  # in the hand's axes

# An arm's distance from its resting pose is the length of the difference of their quaternions,
# from the collar bone to the hand. One joint turned by 10 degrees gives 0.09.
_AT_REST, _LEFT_THE_THIGH = 1e-5, 0.7  # The first allows only for rounding.
_LIFT_GROWTH = 0.015  # A resting hand is not lifted, so the lift comes in over this distance.
# How far a resting wrist moves for each metre that its shoulder moves. As the trunk bends, it
# slides along the thigh, so that the elbow neither locks nor folds. As the trunk tilts, it rises a
# little, since an avatar's hand then drifts from where the humanoid's is.
_WITH_A_BEND, _WITH_A_TILT = np.array([0.02, 0.3, 0.03]), np.array([0.06, 0, 0.1])
# The hands keep out of the space that lies under the resting palm's plane and under all of these:
# the top of the lap, its outer side, beyond the knee and behind the hip. Each row is a plane's
# normal, then its distance from the hip joint.
_PLANES = np.array([[0, 0, 1, 0.105], [1, 0, 0.2, 0.18], [0, -0.8, 0.6, 0.41], [0, 0.8, 0.6, 0.2]])
_WAY_OUT = unit(np.array([0.45, 0.1, 1]))
# A hand that has left the thigh keeps a margin, for avatars with longer arms and thicker legs.
# There is one for each of `_hand_points`. The thumb's come first, and thumbs differ the most.
_MARGINS = np.array([0.09] * 2 + [0.075] * 10)
_MARGIN_GROWTH = 0.3  # the distance from the resting pose over which the margins come in
_CUSHION = 0.05  # A sinking hand starts to slow down this far above its margin.
_THIGHS_RISE = (0.1, 0.5)  # the range of sitting down's progress over which the lap comes to count


class LapLayer:
    """It runs after every layer that moves the trunk or the arms."""

    def new_state(self) -> Ramp:
        return Ramp(SIT_FRAMES)  # It keeps in step with the posture layer's.

    def apply(self, frames: Frames, context: Context, states: Sequence[Ramp]) -> None:
        agents, progress = advance_all(states, seated(context), frames.rotations.shape[1])
        if not (agents and progress.any()):
            return
        poses, path = frames.rotations[agents], sitting()
        progress = progress.repeat(2)  # From here on, there is a row for each arm in each frame.
        chains = (poses[:, :, CHAINS] * _TO_LEFT).reshape(len(progress), -1, 4)
        resting = at(path.rotations[:, CHAINS[0, COLLAR_BONE:]], progress)
        limbs = chains[:, COLLAR_BONE:] = quat.nearest_sign(chains[:, COLLAR_BONE:], resting)
        distance = np.maximum(np.sqrt(np.square(limbs - resting).sum((1, 2))) - _AT_REST, 0)
        strength = smooth_step(progress, *_THIGHS_RISE)

        axes, places = seen_from_thigh(chains)
        goals = at(path.hand_goals, progress)
        moved = places[:, UPPER_ARM] - at(path.shoulder, progress)
        goals[:, 0] += moved[:, 1:2] * _WITH_A_BEND + np.abs(moved[:, :1]) * _WITH_A_TILT
        if (shares := strength * smooth_step(distance, _LEFT_THE_THIGH, 0)).any():
            _add(chains, shares[:, None, None] * (reach_for(goals, axes, places) - resting[:, 1:]))
        if distance.any():
            axes, places = seen_from_thigh(chains)
            fingers = (poses[:, :, _FINGERS] * _TO_LEFT[:, None]).reshape(-1, 5, 3, 4)
            points = places[:, HAND, None] + _hand_points(fingers) @ axes[:, HAND]
            lift = _lift(points, goals, np.tanh(distance / _MARGIN_GROWTH))
            if (lift := lift * strength * np.tanh(distance / _LIFT_GROWTH)).any():
                # The solver gives a slightly different arm even with no lift, so take the change.
                before = present_goals(axes, places)
                after = before.copy()
                after[:, 0] += lift[:, None] * _WAY_OUT
                solved = reach_for(np.stack([before, after]), axes, places)
                _add(chains, solved[1] - solved[0])
        poses[:, :, CHAINS[:, _ARM]] = chains[:, _ARM].reshape(len(agents), -1, 2, 3, 4) * _TO_LEFT
        frames.rotations[agents] = poses


def _add(chains: np.ndarray, change: np.ndarray) -> None:
    chains[:, _ARM] = quat.normalised(chains[:, _ARM] + change)


def _hand_points(fingers: np.ndarray) -> np.ndarray:
    """(rows, 12, 3) in the hand's axes, from its fingers' (rows, 5, 3, 4) rotations.

    They are each finger's last joint and its tip, and two corners of the palm.
    """
    axes = quat.to_matrices(fingers)
    last = _FINGER_BONES[:, 2]  # The last bone is taken to be as long as the one before it.
    ends = last + np.array([[0], [1]]) * (last @ axes[:, :, 2])
    for joint in (1, 0):
        ends = _FINGER_BONES[:, joint] + ends @ axes[:, :, joint]
    corners = np.broadcast_to(_PALM_CORNERS, (len(fingers), *_PALM_CORNERS.shape))
    return np.concatenate([ends.reshape(len(fingers), -1, 3), corners], 1)


def _lift(points: np.ndarray, resting: np.ndarray, away: np.ndarray) -> np.ndarray:
    """(rows,) how far each hand must go along `_WAY_OUT`, given the goals of a resting one.

    `away` is the share of the margins that it keeps.
    """
    wrist, fingers, palm = resting[:, 0], unit(resting[:, 1]), resting[:, 2]
    normal = unit(np.vecdot(palm, fingers)[:, None] * fingers - palm)
    planes = np.empty((len(points), 1 + len(_PLANES), 4))
    planes[:, 0, :3], planes[:, 0, 3] = normal, np.vecdot(wrist, normal) - _PALM_DEPTH
    planes[:, 1:] = _PLANES
    normals = planes[..., :3]
    depths = planes[..., 3:] + away[:, None, None] * _MARGINS - normals @ points.mT
    depth = (depths / (normals @ _WAY_OUT)[..., None]).min(1).max(1)
    # The corner where lifting begins is rounded off, so that a sinking hand slows down.
    cushion = _CUSHION * away + 1e-9
    return np.maximum(depth, 0) + np.maximum(cushion - np.abs(depth), 0) ** 2 / (4 * cushion)
