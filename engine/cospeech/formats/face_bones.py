"""A rig's jaw and eye bones."""

import re
from collections.abc import Mapping
from functools import cache

import numpy as np

from cospeech.formats.face_fit import Controls, degrees_turned, down_then_left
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
        self._eye_limits = eye_limits or {}
        skeleton, head = rig.skeleton, rig.bones["head"]
        prefixes = _FILLERS | _words(skeleton.joints[head])
        self.joints: dict[str, int] = {}
        for joint, name in enumerate(skeleton.joints):
            role = _ROLES.get(frozenset(_words(name) - prefixes))
            if role and head in ancestors(skeleton, joint):
                self.joints.setdefault(role, joint)
        # A turn in the humanoid's axes goes between these two, to give a joint's local rotation.
        axes = quat.multiply(quat.inverse(rig.neutral.world_rotations()[0]), rig.axes)
        self._before, self._after = quat.multiply(rig.rest.rotations[0], axes), quat.inverse(axes)

    def rotations(self, bones: Mapping[str, Turns], controls: Controls) -> dict[int, np.ndarray]:
        """By joint, (frames, 4) local rotations."""
        if not bones:
            return {}
        joints = [self.joints[role] for role in bones]
        degrees = [degrees_turned(self._limited(turns), controls) for turns in bones.values()]
        before, after = (each.take(joints, 0)[:, None] for each in (self._before, self._after))
        rotations = quat.multiply(quat.multiply(before, down_then_left(np.array(degrees))), after)
        return dict(zip(joints, quat.normalised(rotations), strict=True))

    def _limited(self, turns: Turns) -> Turns:
        limited = {}
        for control, (left, down) in turns.items():
            limit = self._eye_limits.get(_way_of_looking(control), np.inf)
            limited[control] = max(-limit, min(left, limit)), max(-limit, min(down, limit))
        return limited


@cache
def _way_of_looking(control: str) -> str:
    return re.sub("eyeLook|Left|Right", "", control)


def _words(name: str) -> set[str]:
    """In lower case, without numbers."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
