"""Poses as Virtual Motion Capture messages: OSC bundles, in Unity's axes and bone names."""

import logging
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cospeech.formats.avatar import Avatar
from cospeech.formats.face_fit import control_names, control_values
from cospeech.formats.face_rules import Turns
from cospeech.formats.osc_bundles import BundleTemplate, Message
from cospeech.formats.vrm_face import VRM0_NAMES
from cospeech.pose import rotations as quat
from cospeech.pose.body import Body
from cospeech.pose.body_fit import fit_arms
from cospeech.pose.bone_names import UNITY_THUMB
from cospeech.pose.build import build_of, stacked
from cospeech.pose.face import FACE_NAMES
from cospeech.pose.humanoid import SIDES
from cospeech.pose.motion import Motion
from cospeech.pose.vrm_rig import plain_vrm_rig
from cospeech_client import Pose

log = logging.getLogger(__name__)

_RENAMED = {side + ours: side + theirs for side in SIDES for ours, theirs in UNITY_THUMB.items()}
# For an avatar that we have not seen: the control for each blend shape's name.
_NAME_SETS = {
    "vrm0": {name: control for control, name in VRM0_NAMES.items()},
    "vrm1": {control: control for control in VRM0_NAMES},
    "arkit": {name[0].upper() + name[1:]: name for name in FACE_NAMES},  # "perfect sync"
}


# VRM4U shows the bones that it has when the last two arrive, so they come last.
_OPENING: list[Message] = [("/VMC/Ext/Root/Pos", ["root", *[0.0] * 6, 1.0], 0)]
_CLOSING: list[Message] = [("/VMC/Ext/OK", [1], 0), ("/VMC/Ext/T", [], 1)]


class _Face(NamedTuple):
    template: BundleTemplate  # of a whole pose that has a face
    controls: np.ndarray  # the number of each blend shape's control
    bones: dict[str, Turns]  # that turn
    bone_controls: dict[str, int]  # the number of each control that turns them


class VmcEncoder:
    """For this avatar's offsets and rest rotations, or else for a plain VRM rig.

    `blend_shapes` is "vrm0", "vrm1" or "arkit". Without it, the names are the avatar's own, or else
    those of VRM 0. The arms are fitted to `body` here, so the engine's other subscribers keep
    their own poses.
    """

    def __init__(
        self,
        avatar: Avatar | None = None,
        blend_shapes: str | None = None,
        body: Body | None = None,
    ) -> None:
        self._build = body and stacked([build_of(body)])
        self._avatar, self._blend_shapes = avatar, blend_shapes
        rig = avatar.rig if avatar else plain_vrm_rig()
        self._posed = avatar.posed if avatar else rig.from_humanoid
        translations = avatar.translations if avatar else rig.skeleton.offsets
        self._translations = translations[list(rig.bones.values())]
        self._bone_messages = [_bone_message(_RENAMED.get(name, name)) for name in rig.bones]
        self._faceless = BundleTemplate([*_OPENING, *self._bone_messages, *_CLOSING])
        # Unity is left-handed. It mirrors VRM 1 in X, and VRM 0, which faces -Z, in Z.
        faces_back = quat.rotate(rig.axes, np.eye(3)[2])[2] < -0.5
        mirror = np.array([1, 1, -1] if faces_back else [-1, 1, 1])
        self._to_unity = np.array([*mirror, *-mirror, 1])

    def encode(self, pose: Pose, seconds: float) -> list[bytes]:
        """The datagrams of one frame, sent `seconds` after the first."""
        motion = Motion(pose.rotations[None].copy(), pose.root[None])
        if self._build:
            fit_arms(motion.rotations[None], self._build)
        rotations, hips = self._posed(motion)
        translations = np.concatenate([hips, self._translations[1:]])
        body = self._in_unity(translations, rotations[0])
        if pose.face is None:
            return self._faceless.filled(np.concatenate([body, [seconds]]))
        face = self._face_floats(pose.face)
        return self._face.template.filled(np.concatenate([body, *face, [seconds]]))

    def _in_unity(self, translations: np.ndarray, rotations: np.ndarray) -> np.ndarray:
        """The seven floats of each bone in turn, from its transform in glTF's axes."""
        return (np.concatenate([translations, rotations], 1) * self._to_unity).ravel()

    def _face_floats(self, face: np.ndarray) -> list[np.ndarray]:
        """Those of the face's bones, if it has any, and then those of its blend shapes."""
        values = control_values(face[None])
        weights = values.take(self._face.controls)
        if not (self._avatar and self._face.bones):
            return [weights]
        controls = {name: values[row] for name, row in self._face.bone_controls.items()}
        turned = self._avatar.face.bones.rotations(self._face.bones, controls)
        translations = self._avatar.translations.take(list(turned), 0)
        return [self._in_unity(translations, np.concatenate(list(turned.values()))), weights]

    @cached_property
    def _face(self) -> _Face:
        shapes, bones = self._fit_face()
        messages = [*_OPENING, *self._bone_messages, *map(_bone_message, bones)]
        # Zeros are sent too, since an app keeps each value until the next, and UDP may lose one.
        messages += [("/VMC/Ext/Blend/Val", [name], 1) for name in shapes]
        messages += [("/VMC/Ext/Blend/Apply", [], 0), *_CLOSING]
        number = control_names().index
        controls = np.array([number(name) for name in shapes.values()], int)
        bone_controls = {name: number(name) for turns in bones.values() for name in turns}
        return _Face(BundleTemplate(messages), controls, bones, bone_controls)

    def _fit_face(self) -> tuple[dict[str, str], dict[str, Turns]]:
        """The control for each blend shape's name, and the bones that turn.

        Bones need the avatar: apps apply their positions too, and a guess would pull the eyes out.
        """
        if not self._avatar:
            return _NAME_SETS[self._blend_shapes or "vrm0"], {}
        chosen = _NAME_SETS[self._blend_shapes] if self._blend_shapes else None
        shapes, fit = self._avatar.face.fit_by_name(chosen)
        if not fit.talks:
            log.warning(
                "The avatar has no mouth shapes or jaw bone by a known name; it won't talk."
            )
        return shapes, fit.bones


def _bone_message(name: str) -> Message:
    """Its floats are a translation and then a rotation."""
    return "/VMC/Ext/Bone/Pos", [name[0].upper() + name[1:]], 7
