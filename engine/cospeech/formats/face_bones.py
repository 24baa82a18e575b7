"""A rig's jaw and eye bones."""

import re
from collections.abc import Mapping

import numpy as np

from cospeech.formats.face_fit import Controls, turned
from cospeech.formats.face_rules import Turns
from cospeech.pose import rotations as quat
from cospeech.pose.bone_names import ancestors
from cospeech.pose.rig import Rig

_ROLES = {frozenset({"jaw"}): "jaw"} | {
    frozenset({word, "eye"}): side + "Eye" for side in ("left", "right") for word in (side, side[0])
}
# Words that tell nothing in names such as J_Adj_L_FaceEye, CC_Base_JawRoot, MJaw and lowerJaw.
_FILLERS = {"adj", "b", "bone", "c", "def", "face", "facial", "j", "joint", "m"}
_FILLERS |= {"lower", "master", "root"}


class FaceBones:
    """`joints` holds the rig's joint for each of "jaw", "leftEye" and "rightEye" that it has.

    `eye_limits` holds the most degrees that an eye may turn "In", "Out", "Up" and "Down".
    """

    def __init__(self, rig: Rig, eye_limits: Mapping[str, float] | None = None) -> None:
        self._rig, self._eye_limits = rig, eye_limits or {}
        skeleton, head = rig.skeleton, rig.bones["head"]
        prefixes = _FILLERS | _words(skeleton.joints[head])
        self.joints: dict[str, int] = {}
        for joint, name in enumerate(skeleton.joints):
            role = _ROLES.get(frozenset(_words(name) - prefixes))
            if role and head in ancestors(skeleton, joint):
                self.joints.setdefault(role, joint)
        # From the humanoid's axes to each joint's own.
        self._axes = quat.multiply(quat.inverse(rig.neutral.world_rotations()[0]), rig.axes)

    def rotations(self, bones: Mapping[str, Turns], controls: Controls) -> dict[int, np.ndarray]:
        """By joint, (frames, 4) local rotations."""
        rotations = {}
        for role, turns in bones.items():
            joint = self.joints[role]
            turn = turned({name: self._limited(name, turns[name]) for name in turns}, controls)
            turn[:, :3] = quat.rotate(self._axes[joint], turn[:, :3])
            rotations[joint] = quat.normalised(
                quat.multiply(self._rig.rest.rotations[0, joint], turn)
            )
        return rotations

    def _limited(self, control: str, degrees: tuple[float, float]) -> tuple[float, float]:
        limit = self._eye_limits.get(re.sub("eyeLook|Left|Right", "", control), np.inf)
        return max(-limit, min(degrees[0], limit)), max(-limit, min(degrees[1], limit))


def _words(name: str) -> set[str]:
    """In lower case, without numbers."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
