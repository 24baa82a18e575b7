"""Choose how motion is written, from the output's format and the user's rig."""

import logging
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.errors import UserError
from cospeech.formats.avatar import Avatar, read_avatar
from cospeech.formats.avatar_clips import CLIP, animated, avatar_clips
from cospeech.formats.blender import find_blender
from cospeech.formats.bone_map import BoneMap
from cospeech.formats.bvh_native import native_bvh
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.bvh_writer import animated_bvh, bvh_skeleton, write_bvh
from cospeech.formats.face_bones import FaceBones
from cospeech.formats.fbx_reader import FbxTwin
from cospeech.formats.humanoid_glb import mannequin_clips, vrm_animation
from cospeech.formats.npz import write_npz
from cospeech.pose.face import FACE
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig

if TYPE_CHECKING:
    from cospeech.viewer.figure import Figure

FORMATS = (".npz", ".bvh", ".vrma", ".glb", ".fbx", ".mp4")
CLIP_FORMATS = (".glb", ".fbx")  # which can hold several clips
_AVATARS = (".glb", ".gltf", ".vrm", ".fbx")
log = logging.getLogger(__name__)


class MotionWriter:
    """The rig is read and checked at once, so that a bad one is refused before any work is done.

    `rig` is its skeleton, and `avatar` its whole character unless it is a BVH.
    """

    def __init__(
        self,
        suffix: str,
        rig: Path | None = None,
        native: bool = False,
        bone_map: BoneMap | None = None,
    ) -> None:
        self._suffix, self._rig_file = suffix.lower(), rig
        _check_pairing(self._suffix, rig, native)
        self.avatar: Avatar | None = None
        self.rig: Rig | None = None
        self._twin: FbxTwin | None = None
        self.is_face_checked = False
        if self._suffix == ".fbx":
            find_blender("writing FBX")
        if rig and rig.suffix.lower() == ".bvh":
            self._template = read_bvh(rig, bone_map)
            self.rig = self._template.target_rig
        elif rig:
            self.avatar = read_avatar(rig, bone_map)
            self.rig = self.avatar.rig
        if self._suffix == ".bvh" and (self.avatar or not rig):
            self._template = bvh_skeleton(self.rig)
        if self._suffix == ".fbx" and self.avatar:
            from cospeech.formats.fbx_twin import fbx_twin

            self._twin = fbx_twin(self.avatar.glb)

    def __call__(
        self, path: Path, motion: Motion, audio: Path, partner: Path | None = None
    ) -> None:
        """Only a video holds the audio, and the partner's."""
        self._warn_if_mute(motion)
        match self._suffix:
            case ".npz":
                write_npz(path, motion)
            case ".vrma":
                vrm_animation(motion).write(path)
            case ".mp4":
                from cospeech.formats.video import write_video  # Pillow is slow to import.

                write_video(path, [motion], audio, figure=self._figure, partner=partner)
            case ".bvh" if motion.skeleton is not HUMANOID:
                write_bvh(path, native_bvh(motion))
            case ".bvh":
                vrm = self.avatar.face.vrm if self.avatar else None
                write_bvh(path, animated_bvh(self._template, motion, vrm.eye_limits if vrm else {}))
            case _:
                self.write_clips(path, {CLIP: motion})

    def write_clips(self, path: Path, motions: Mapping[str, Motion]) -> None:
        """One character with a clip for each name, in one of `CLIP_FORMATS`."""
        for motion in motions.values():
            self._warn_if_mute(motion)
        if self.avatar:
            glb, clips = self.avatar.glb, avatar_clips(self.avatar, motions)
        else:
            glb, clips = mannequin_clips(motions)
        if self._suffix == ".glb":
            animated(glb, clips).write(path)
        else:
            from cospeech.formats.fbx_takes import write_fbx
            from cospeech.formats.fbx_twin import fbx_twin

            write_fbx(path, glb.document, self._twin or fbx_twin(glb), clips)

    @cached_property
    def _figure(self) -> "Figure | None":
        from cospeech.formats.avatar_figure import avatar_figure, rig_figure

        if self.avatar:
            return avatar_figure(self.avatar)
        return rig_figure(self.rig) if self.rig else None

    def _warn_if_mute(self, motion: Motion) -> None:
        """Once, at the first motion that has a face."""
        if FACE not in motion.channels or self.is_face_checked or not self.rig:
            return
        self.is_face_checked = True
        if self._suffix == ".bvh":
            talks = "jaw" in FaceBones(self._template.rig).joints
            cause = f"BVH holds only bones, and {self._rig_file} has no jaw"
        else:
            talks = not self.avatar or self.avatar.face.fit.talks
            cause = f"{self._rig_file} has no mouth shapes or jaw bone by a known name"
        if not talks:
            log.warning("%s, so its mouth stays still. docs/files.md lists the names.", cause)


def motion_writer(
    suffix: str, rig: Path | None = None, native: bool = False, bone_map: BoneMap | None = None
) -> MotionWriter:
    return MotionWriter(suffix, rig, native, bone_map)


def _check_pairing(suffix: str, rig: Path | None, native: bool) -> None:
    if native and (rig or suffix != ".bvh"):
        raise UserError("the native skeleton is for BVH alone; end the output in .bvh, with no rig")
    if suffix not in FORMATS:
        hint = {".vrm": ", or in .vrma for any VRM avatar", ".gltf": ", which is glTF in one file"}
        cure = f".glb{hint[suffix]}" if suffix in hint else _listed(FORMATS)
        raise UserError(f"cannot write {suffix!r} files; end the output in {cure}")
    if not rig:
        return
    if rig.is_dir() or rig.suffix.lower() not in (*_AVATARS, ".bvh"):
        raise UserError(f"cannot read {rig} as a rig; give a {_listed((*_AVATARS, '.bvh'))} file")
    if suffix in (".npz", ".vrma"):
        holds = "the engine's own skeleton" if suffix == ".npz" else "motion for any VRM avatar"
        outputs = (".bvh", ".mp4") if rig.suffix.lower() == ".bvh" else FORMATS[3:] + FORMATS[1:2]
        raise UserError(
            f"a {suffix} file holds {holds}, so it takes no rig; "
            f"leave out --rig, or end the output in {_listed(outputs)}"
        )
    if suffix in CLIP_FORMATS and rig.suffix.lower() == ".bvh":
        raise UserError(
            f"{rig} is a BVH rig, which has no mesh to put in a {suffix} file; "
            f"end the output in .bvh or .mp4, or give the character as {_listed(_AVATARS)}"
        )


def _listed(suffixes: tuple[str, ...]) -> str:
    return f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
