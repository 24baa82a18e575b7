"""The poses on the way from standing to sitting on a chair, with the hands on the thighs."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cospeech.gestures.gesture import LIMBS
from cospeech.gestures.hand_shapes import hand_shape
from cospeech.gestures.standing import STANDING, standing
from cospeech.gestures.tracks import curve
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import MIRROR, solve_arm
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.leg_ik import FEET, THIGHS, plant_feet
from cospeech.pose.motion import Motion

SEATED_HIPS = (0.0, 0.55, -0.39)  # metres from the floor between the feet
SIT_FRAMES = 60  # to sit down or to stand up
KNEES_OUT = np.radians(9)
_STEPS = 64

# Each key starts with its progress, from 0 (standing) to 1 (seated). The hips go back before they
# go down, and the trunk leans over the feet until the seat takes its weight.
_HIPS = [
    (0.0, standing(1).root[0]),
    (0.2, (0, 0.855, -0.11)),
    (0.5, (0, 0.7, -0.26)),
    (0.82, SEATED_HIPS),
]
# Degrees forward, of the hips, the three joints of the back, the neck and the head.
_BENDS = [
    (0.0, (0, 0, 0, 0, 0, 0)),
    (0.25, (13, 2, 3, 1, -4, -5)),
    (0.62, (23, 5, 6, 2, -9, -11)),
    (0.82, (13, 6, 7, 2, -7, -9)),
    (1.0, (-12.2, 7.2, 8.1, 2.7, -2, -3.8)),
]
# The left hand's goals, from the hip joint and in the thigh's axes, where -Y runs to the knee and
# +Z is the top of the lap. Each has the wrist's place, and the fingers', palm's and elbow's aims.
# The last key, with the collar bone's, was fitted so that the hand all but touches the thigh of the
# mannequin and of two avatars of other builds at once.
_HAND = [
    (0.25, [(0.24, -0.055, 0.095), (0, -1, 0), (-1, 0, -0.4), (0.3, 0.2, -1)]),
    (0.55, [(0.175, -0.2, 0.11), (-0.15, -1, -0.2), (-0.9, 0, -1), (0.6, 1, -0.5)]),
    (0.8, [(0.135, -0.27, 0.112), (-0.19, -1, -0.25), (-0.8, 0, -1), (0.7, 1, -0.3)]),
    (1.0, [(0.125, -0.229, 0.119), (-0.19, -1, -0.3), (-0.8, 0, -1), (0.59, 1, -0.3)]),
]
_ROUNDED_SHOULDER = quat.from_rotvec(np.radians([16.3, -11.3, -0.5]))

# For each side, the joints from the thigh through the back to the hand.
_BACK = [JOINT[name] for name in ("spine", "chest", "upperChest")]
CHAINS = np.array([[THIGHS[side], *_BACK, *LIMBS[side, :4]] for side in range(len(SIDES))])
COLLAR_BONE, UPPER_ARM, FOREARM, HAND = range(4, 8)
_BONES = HUMANOID.offsets[CHAINS[0]].astype(float)
_BONES[1] -= _BONES[0]  # The back starts at the hips' centre, and the chain at the hip joint.


class Sitting(NamedTuple):
    """Evenly spaced in progress. `at` reads between the steps."""

    rotations: np.ndarray  # (steps, joints, 4)
    root: np.ndarray  # (steps, 3)
    hand_goals: np.ndarray  # (steps, 4, 3), as `_HAND` has them
    shoulder: np.ndarray  # (steps, 3) the place of the shoulder joint, in the same axes


def at(steps: np.ndarray, progress: np.ndarray) -> np.ndarray:
    """One of `Sitting`'s arrays, with the shape of `progress` in place of its first axis."""
    if progress.min() == 1:  # Nearly all the time, everyone is on the seat.
        return steps[-1:].repeat(progress.size, 0).reshape(*progress.shape, *steps.shape[1:])
    places = progress * _STEPS
    before = np.minimum(places.astype(int), _STEPS - 1)
    share = (places - before).reshape(*progress.shape, *[1] * (steps.ndim - 1))
    return steps[before] * (1 - share) + steps[before + 1] * share


def seen_from_thigh(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Forward kinematics of (..., 8, 4) rotations of a left chain, or a mirrored right one.

    Gives each joint's axes (..., 8, 3, 3) as rows, and its place (..., 8, 3), in the thigh's axes.
    """
    axes = quat.to_matrices(chains)
    axes[..., 0, :, :] = axes[..., 0, :, :].mT.copy()  # Seen from the thigh, these are the hips'.
    for joint in range(1, len(_BONES)):
        axes[..., joint, :, :] = axes[..., joint, :, :] @ axes[..., joint - 1, :, :]
    places = np.zeros(axes.shape[:-1])
    places[..., 1:, :] = (_BONES[1:, None] @ axes[..., :-1, :, :])[..., 0, :].cumsum(-2)
    return axes, places


def present_goals(axes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(..., 4, 3) the hand goals that an arm meets already, from `seen_from_thigh`."""
    hand, elbow = axes[..., HAND, :, :], -axes[..., UPPER_ARM, 2, :]
    return np.stack([places[..., HAND, :], hand[..., 0, :], -hand[..., 1, :], elbow], -2)


def reach_for(goals: np.ndarray, axes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(..., 3, 4) rotations of the upper arm, forearm and hand that meet these hand goals."""
    goals = goals.copy()
    goals[..., 0, :] -= places[..., UPPER_ARM, :]
    goals = goals @ axes[..., COLLAR_BONE, :, :].mT
    return solve_arm(*(goals[..., row, :] for row in range(4)))


@cache
def sitting() -> Sitting:
    progress = np.linspace(0, 1, _STEPS + 1)
    rest = standing(1)
    poses = Motion(rest.rotations.repeat(len(progress), 0).astype(float), _along(_HIPS, progress))
    bends = np.radians(_along(_BENDS, progress))
    poses.rotations[:, : bends.shape[1]] = quat.from_rotvec(bends[..., None] * (1, 0, 0))
    plant_feet(poses, rest.positions()[0, FEET], KNEES_OUT * progress[:, None])

    resting = [_ROUNDED_SHOULDER, *STANDING[1:4], *hand_shape("resting")]
    limb = quat.normalised(_along([(0, STANDING), (0.6, resting)], progress))
    axes, places = seen_from_thigh(poses.rotations[:, CHAINS[0]])
    goals = _along([(0, present_goals(axes[0], places[0])), *_HAND], progress)
    limb[:, 1:4] = reach_for(goals, axes, places)
    poses.rotations[:, LIMBS] = np.stack([limb, limb * MIRROR], 1)
    return Sitting(poses.rotations, poses.root, goals, places[:, UPPER_ARM])


def _along(keys: list, progress: np.ndarray) -> np.ndarray:
    """A smooth curve through keys whose values have any one shape."""
    flat = curve([(when, np.ravel(value)) for when, value in keys], progress, ())
    return flat.reshape(len(progress), *np.shape(keys[0][1]))
