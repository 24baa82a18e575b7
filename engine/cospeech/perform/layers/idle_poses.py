"""What each of idling's tracks does to the body.

The legs are solved once, for each track at -1 and at 1. A parabola through those two poses and
the rest pose then keeps the feet in place to about a millimetre, for the cost of one product.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from cospeech.gestures.sitting import KNEES_OUT, sitting
from cospeech.gestures.standing import standing
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import FINGERS, HUMANOID, JOINT, SIDES
from cospeech.pose.leg_ik import FEET, hip_joints, plant_feet
from cospeech.pose.motion import Motion

_Turns = Mapping[str, tuple[float, float, float]]  # degrees about each named joint's X, Y and Z


@dataclass(frozen=True)
class _Change:
    """What a track does at 1. At -1 it does the opposite."""

    turns: _Turns
    shift: tuple[float, float, float] = (0, 0, 0)  # of the hips, metres
    either_way: _Turns = field(default_factory=dict)  # turns that are the same at -1 as at 1
    knees_out: tuple[float, float] = (0, 0)  # degrees, left and right


def _curl(side: str, degrees: float) -> _Turns:
    names = [HUMANOID.joints[joint] for joint in FINGERS]
    bend = -degrees if side == "left" else degrees
    return {name: (0, 0, bend) for name in names if side in name and "Thumb" not in name}


def _spine(x: float, y: float, z: float) -> _Turns:
    return dict.fromkeys(("spine", "chest", "upperChest"), (x / 3, y / 3, z / 3))


# The hip over the loaded leg rises, and the shoulders tilt the other way. The arms swing with the
# hips, so that the hands stay clear of them.
_ONTO_THE_LEFT_LEG = {
    "hips": (0, -2, 3.5),
    "spine": (0, 0.5, -2),
    "chest": (0, 0.5, -2),
    "upperChest": (0, 0, -0.8),
    "neck": (0, 0, 0.6),
    "leftUpperArm": (0, 0, 1.2),
    "rightUpperArm": (0, 0, 1.2),
}
_ARMS_OUT = {"leftUpperArm": (0, 0, 0.9), "rightUpperArm": (0, 0, -0.9)}
_BREATHING_IN = {"chest": (-0.35, 0, 0), "upperChest": (-0.35, 0, 0), "neck": (0.7, 0, 0)}
_SHOULDERS_UP = {  # The arms keep hanging as they were.
    "leftShoulder": (0, 0, 0.8),
    "leftUpperArm": (0, 0, -0.8),
    "rightShoulder": (0, 0, -0.8),
    "rightUpperArm": (0, 0, 0.8),
}
TRACKS = {
    "weight": _Change(_ONTO_THE_LEFT_LEG, (0.045, 0, 0), _ARMS_OUT),
    "sway": _Change({"spine": (0.8, 0, 0)}, shift=(0, 0, 0.012)),
    "turn": _Change({"hips": (0, 2.5, 0), **_spine(0, 3, 0)}),
    "slump": _Change({**_spine(2.4, 0, 0), "neck": (-1.5, 0, 0)}),
    "shoulders": _Change({"leftShoulder": (0, -2.5, 0), "rightShoulder": (0, 2.5, 0)}),
    "head tilt": _Change({"neck": (0, 0, 1), "head": (0, 0, 1.8)}),
    "left arm": _Change({"leftLowerArm": (0, -6, 0), "leftHand": (6, 0, 0)}),
    "right arm": _Change({"rightLowerArm": (0, 6, 0), "rightHand": (6, 0, 0)}),
    # A wrist bends back as its fingers close.
    "left fingers": _Change({**_curl("left", 6), "leftHand": (0, 0, 5)}),
    "right fingers": _Change({**_curl("right", 6), "rightHand": (0, 0, -5)}),
    "breath": _Change(_BREATHING_IN | _SHOULDERS_UP),
}
# The hands follow the thighs, so the arms' tracks move the knees here. Fingers can only lift.
_SEATED = TRACKS | {
    "weight": _Change({"hips": (0, 0, -1), **_spine(0, 0, -2), "neck": (0, 0, 2)}, (0.006, 0, 0)),
    "sway": _Change({"hips": (2, 0, 0)}),
    "turn": _Change(_spine(0, 3, 0)),
    "shoulders": _Change({"neck": (2, 0, 0)}),
    "breath": _Change(_BREATHING_IN),
    "left arm": _Change({}, knees_out=(3, 0)),
    "right arm": _Change({}, knees_out=(0, 3)),
    **{f"{side} fingers": _Change({}, either_way=_curl(side, -4)) for side in SIDES},
}


@cache
def standing_changes() -> np.ndarray:
    return _parabolas(standing(1), False, list(TRACKS.values()))


@cache
def seated_changes() -> np.ndarray:
    rest = Motion(sitting().rotations[-1:], sitting().root[-1:])
    return _parabolas(rest, True, list(_SEATED.values()))


def _parabolas(rest: Motion, seated: bool, changes: list[_Change]) -> np.ndarray:
    """(2 * tracks, 4 * joints + 3): the factors of the tracks' values, then of their squares.

    They give x, y and z of a turn for each joint, whose w is 1, and then the hips' shift.
    """
    still = _posed(rest, seated, [_Change({})], 0)
    ends = []
    for value in (1, -1):
        posed = _posed(rest, seated, changes, value)
        turns = quat.multiply(quat.inverse(still.rotations), posed.rotations)
        turns = turns / turns[..., 3:] - quat.IDENTITY
        ends.append(np.c_[turns.reshape(len(changes), -1), posed.root - still.root])
    return np.concatenate([ends[0] - ends[1], ends[0] + ends[1]], dtype=np.float32) / 2


def _posed(rest: Motion, seated: bool, changes: list[_Change], value: float) -> Motion:
    """A frame for each change, with the feet where `rest` has them."""
    degrees = np.zeros((len(changes), len(JOINT), 3))
    for own, change in zip(degrees, changes, strict=True):
        for turns, scale in ((change.turns, value), (change.either_way, value * value)):
            for name, turn in turns.items():
                own[JOINT[name]] += np.multiply(turn, scale)
    rotations = quat.multiply(rest.rotations, quat.from_rotvec(np.radians(degrees)))
    posed = Motion(rotations, rest.root + value * np.array([change.shift for change in changes]))
    ankles = rest.positions()[0, FEET]
    if not seated:  # The hips sink as far as they must for neither leg to stretch.
        legs, at_rest = hip_joints(posed) - ankles, hip_joints(rest) - ankles
        heights = np.sqrt(np.vecdot(at_rest, at_rest) - legs[..., 0] ** 2 - legs[..., 2] ** 2)
        posed.root[:, 1] -= (legs[..., 1] - heights).max(1)
    swings = value * np.radians([change.knees_out for change in changes])
    plant_feet(posed, ankles, seated * KNEES_OUT + swings)
    return posed
