"""Poses as Virtual Motion Capture messages: OSC bundles, in Unity's axes and bone names."""

import logging
from functools import cached_property

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

from cospeech.formats.avatar import Avatar
from cospeech.formats.face_fit import controls_of
from cospeech.formats.face_rules import Turns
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

_BUNDLE_BYTES = 1472 - 16  # what one Ethernet frame carries over UDP, less the bundle's header
_RENAMED = {side + ours: side + theirs for side in SIDES for ours, theirs in UNITY_THUMB.items()}
# For an avatar that we have not seen: the control for each blend shape's name.
_NAME_SETS = {
    "vrm0": {name: control for control, name in VRM0_NAMES.items()},
    "vrm1": {control: control for control in VRM0_NAMES},
    "arkit": {name[0].upper() + name[1:]: name for name in FACE_NAMES},  # "perfect sync"
}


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
        self._names = [_RENAMED.get(name, name) for name in rig.bones]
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
        rows = np.c_[np.r_[hips, self._translations[1:]], rotations[0]]
        messages = [build_msg("/VMC/Ext/Root/Pos", ["root", *[0.0] * 6, 1.0])]
        messages += map(self._bone_message, self._names, rows)
        if pose.face is not None:
            messages += self._face_messages(pose.face)
        # VRM4U shows the bones that it has when these two arrive, so they come last.
        messages += [build_msg("/VMC/Ext/OK", 1), build_msg("/VMC/Ext/T", float(seconds))]
        return _bundled(messages)

    def _bone_message(self, name: str, transform: np.ndarray) -> OscMessage:
        """`transform` is a translation and then a rotation, in glTF's axes."""
        values = (transform * self._to_unity).tolist()
        return build_msg("/VMC/Ext/Bone/Pos", [name[0].upper() + name[1:], *values])

    def _face_messages(self, face: np.ndarray) -> list[OscMessage]:
        (shapes, bones), controls = self._face_fit, controls_of(face[None])
        messages = []
        if avatar := self._avatar:
            rotations = avatar.face.bones.rotations(bones, controls)
            for name, (joint, rotation) in zip(bones, rotations.items(), strict=True):
                transform = np.r_[avatar.translations[joint], rotation[0]]
                messages.append(self._bone_message(name, transform))
        # Zeros are sent too, since an app keeps each value until the next, and UDP may lose one.
        for name, control in shapes.items():
            messages.append(build_msg("/VMC/Ext/Blend/Val", [name, controls[control].item()]))
        return [*messages, build_msg("/VMC/Ext/Blend/Apply", [])]

    @cached_property
    def _face_fit(self) -> tuple[dict[str, str], dict[str, Turns]]:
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


def _bundled(messages: list[OscMessage]) -> list[bytes]:
    bundles, room = [], 0
    for message in messages:
        size = 4 + message.size  # Its length comes first.
        if size > room:
            bundles.append(OscBundleBuilder(IMMEDIATELY))
            room = _BUNDLE_BYTES
        bundles[-1].add_content(message)
        room -= size
    return [bundle.build().dgram for bundle in bundles]
