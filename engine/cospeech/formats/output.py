"""Choose how motion is written, from the output's format and the user's rig."""

import logging
from collections.abc import Callable
from pathlib import Path

from cospeech.errors import UserError
from cospeech.formats.avatar import read_avatar
from cospeech.formats.avatar_clips import animated
from cospeech.formats.bvh_native import native_bvh
from cospeech.formats.bvh_reader import Bvh, read_bvh
from cospeech.formats.bvh_writer import animated_bvh, bvh_skeleton, write_bvh
from cospeech.formats.face_bones import FaceBones
from cospeech.formats.humanoid_glb import animated_mannequin, vrm_animation
from cospeech.formats.npz import write_npz
from cospeech.pose.face import FACE
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion

Writer = Callable[[Path, Motion, Path], None]  # takes the output, the motion and its audio file
log = logging.getLogger(__name__)


def motion_writer(suffix: str, rig: Path | None = None, native: bool = False) -> Writer:
    """A rig is read and checked here, so that a bad one is refused before any work is done."""
    if native and (rig or suffix.lower() != ".bvh"):
        raise UserError("the native skeleton is for BVH alone; end the output in .bvh, with no rig")
    match suffix.lower(), rig and rig.suffix.lower():
        case ".npz", None:
            return lambda path, motion, _: write_npz(path, motion)
        case ".vrma", None:
            return lambda path, motion, _: vrm_animation(motion).write(path)
        case ".mp4", None:
            from cospeech.formats.video import write_video  # Only it needs Pillow, which is slow.

            return lambda path, motion, audio: write_video(path, [motion], audio)
        case ".glb", None:
            return lambda path, motion, _: animated_mannequin(motion).write(path)
        case ".glb", ".glb" | ".vrm" if rig:
            avatar = read_avatar(rig)
            return _warning_if_mute(
                lambda path, motion, _: animated(avatar, motion).write(path),
                lambda: avatar.face.fit.talks,
                f"{rig} has no mouth shapes or jaw bone by a known name",
            )
        case ".bvh", None:
            template = bvh_skeleton()
            return lambda path, motion, _: write_bvh(
                path,
                animated_bvh(template, motion)
                if motion.skeleton is HUMANOID
                else native_bvh(motion),
            )
        case ".bvh", ".glb" | ".vrm" if rig:
            avatar = read_avatar(rig)
            vrm = avatar.face.vrm
            return _bvh_writer(rig, bvh_skeleton(avatar.rig), vrm.eye_limits if vrm else {})
        case ".bvh", ".bvh" if rig:
            return _bvh_writer(rig, read_bvh(rig), {})
        case _, None:
            raise UserError(
                f"cannot write {suffix!r} files; end the output in .npz, .bvh, .vrma, .glb or .mp4"
            )
        case _:
            raise UserError(
                f"cannot write {suffix!r} files for the rig {rig}; "
                "a BVH rig gives .bvh, and a GLB or VRM rig gives .glb or .bvh"
            )


def _bvh_writer(rig: Path, template: Bvh, eye_limits: dict[str, float]) -> Writer:
    bones = FaceBones(template.rig)
    return _warning_if_mute(
        lambda path, motion, _: write_bvh(path, animated_bvh(template, motion, eye_limits)),
        lambda: "jaw" in bones.joints,
        f"BVH holds only bones, and {rig} has no jaw",
    )


def _warning_if_mute(write: Writer, talks: Callable[[], bool], cause: str) -> Writer:
    """Warn once, at the first motion that has a face."""
    checked = False

    def checked_write(path: Path, motion: Motion, audio: Path) -> None:
        nonlocal checked
        if FACE in motion.channels and not checked:
            checked = True
            if not talks():
                log.warning("%s, so its mouth stays still. docs/files.md lists the names.", cause)
        write(path, motion, audio)

    return checked_write
