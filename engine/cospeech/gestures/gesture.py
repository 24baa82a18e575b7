"""What every kind of gesture has in common, and the form in which one use of it is played."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import MID_UPPER_ARM, MIRROR
from cospeech.pose.humanoid import JOINT, SIDES

Point = tuple[float, float, float]  # metres from the floor between the feet, in the humanoid's axes

LEFT, RIGHT = 0, 1
TRUNK = np.arange(JOINT["head"] + 1)  # the hips, three joints of the back, the neck and the head
# A limb is the collar bone, the upper arm, the forearm, the hand and 15 joints of the fingers.
LIMBS = np.array([np.arange(JOINT[s + "Shoulder"], JOINT[s + "LittleDistal"] + 1) for s in SIDES])
LIMB_JOINTS = LIMBS.shape[1]
_MIRRORED = np.stack([np.ones(4), MIRROR])[:, None]
_MID_LIMB = np.tile(np.array([0.0, 0, 0, 1]), (LIMB_JOINTS, 1))
_MID_LIMB[1:3] = MID_UPPER_ARM, quat.from_rotvec(np.radians([0, -70, 0]))
_MID_LIMBS = _MID_LIMB * _MIRRORED


def to_blendable(limbs: np.ndarray) -> np.ndarray:
    """The signs that put (..., 2, limb joints, 4) rotations in the form of `Take.limbs`.

    The right limb is mirrored to look like a left one, and each rotation gets the sign of the
    middle of its joint's range. Multiplying by the same signs again undoes it.
    """
    return np.copysign(1, np.vecdot(limbs, _MID_LIMBS))[..., None] * _MIRRORED


class Manner(NamedTuple):
    """How one use of a gesture differs from the others."""

    side: int = RIGHT  # the hand that leads, where the gesture leaves a choice
    size: float = 1.0
    tempo: float = 1.0
    linger: float = 1.0  # scales the hold
    shift: tuple[float, ...] = (0.0,) * 6  # metres out, up and forward, for each wrist in turn
    target: Point | None = None
    listener: Point | None = None
    seated: bool = False


class Anchored(NamedTuple):
    """An arm that meets the real head or aims at something, and is solved again at each frame."""

    side: int
    goals: np.ndarray  # (frames, 5, 3); see reaching.py
    target: Point | None  # what it aims at; None if it goes with the head


@dataclass(frozen=True, eq=False)
class Take:
    """One use of a gesture, frame by frame, from its first pose to the end of its hold."""

    stroke: int  # which of its frames is the stroke
    prepare: int  # frames that an unhurried hand takes to reach the first pose
    retract: int  # frames to go back to the model's motion
    trunk: np.ndarray  # (frames, 6, 3) x y z of turns that are added to the joints of `TRUNK`
    limbs: np.ndarray  # (frames, 2, limb joints, 4) rotations; see `to_blendable`
    grip: Sequence[float]  # the share of each limb that it takes from the model; 0 leaves it
    side: int = RIGHT  # the hand that leads
    anchored: Anchored | None = None
    # (frames, 2) added to the Y of the forearm's rotation while the limb is coming or going.
    # A positive value opens the elbow, and a negative one folds it.
    elbow_give: np.ndarray | None = None
    slack: int = 0  # extra frames for a blend into it or out of it, to allow for its own speed


class Gesture(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str:
        """One line that tells an LLM when to use it."""

    @property
    def triggers(self) -> tuple[str, ...]:
        """Phrases that cue it."""

    @property
    def face(self) -> str | None:
        """The expression that goes with it, if its own file names one."""

    def take(self, manner: Manner) -> Take: ...
