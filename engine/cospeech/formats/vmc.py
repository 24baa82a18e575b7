"""Poses as Virtual Motion Capture messages: OSC bundles, in Unity's axes and bone names."""

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from cospeech.formats.avatar import Avatar
from cospeech.pose import rotations as quat
from cospeech.pose.bone_names import UNITY_THUMB
from cospeech.pose.humanoid import SIDES
from cospeech.pose.motion import Motion
from cospeech.pose.vrm_rig import plain_vrm_rig
from cospeech_client import Pose

_BUNDLE_MESSAGES = 15  # of at most 92 bytes each, so a bundle fits one Ethernet frame
_RENAMED = {side + ours: side + theirs for side in SIDES for ours, theirs in UNITY_THUMB.items()}


class VmcEncoder:
    """For this avatar's offsets and rest rotations, or else for a plain VRM rig."""

    def __init__(self, avatar: Avatar | None = None) -> None:
        rig = avatar.rig if avatar else plain_vrm_rig()
        self._posed = avatar.posed if avatar else rig.from_humanoid
        translations = avatar.translations if avatar else rig.skeleton.offsets
        self._translations = translations[list(rig.bones.values())]
        names = (_RENAMED.get(name, name) for name in rig.bones)
        self._names = [name[0].upper() + name[1:] for name in names]
        # Unity is left-handed. It mirrors VRM 1 in X, and VRM 0, which faces -Z, in Z.
        faces_back = quat.rotate(rig.axes, np.eye(3)[2])[2] < -0.5
        mirror = np.array([1, 1, -1] if faces_back else [-1, 1, 1])
        self._to_unity = np.array([*mirror, *-mirror, 1])

    def encode(self, pose: Pose, seconds: float) -> list[bytes]:
        """The datagrams of one frame, sent `seconds` after the first."""
        rotations, hips = self._posed(Motion(pose.rotations[None], pose.root[None]))
        rows = np.c_[np.r_[hips, self._translations[1:]], rotations[0]] * self._to_unity
        messages = [build_msg("/VMC/Ext/Root/Pos", ["root", *[0.0] * 6, 1.0])]
        for name, row in zip(self._names, rows.tolist(), strict=True):
            messages.append(build_msg("/VMC/Ext/Bone/Pos", [name, *row]))
        # VRM4U shows the bones that it has when these two arrive, so they come last.
        messages += [build_msg("/VMC/Ext/OK", 1), build_msg("/VMC/Ext/T", float(seconds))]
        datagrams = []
        for first in range(0, len(messages), _BUNDLE_MESSAGES):
            bundle = OscBundleBuilder(IMMEDIATELY)
            for message in messages[first : first + _BUNDLE_MESSAGES]:
                bundle.add_content(message)
            datagrams.append(bundle.build().dgram)
        return datagrams
