"""A gesture whose TOML file names a BVH, GLB or VRMA clip."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from cospeech.errors import UserError
from cospeech.formats.avatar import read_avatar
from cospeech.formats.bone_map import BoneMap, read_bone_map
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.from_rig import bvh_to_humanoid
from cospeech.formats.glb_animation import animation_to_humanoid
from cospeech.gestures.clip import ClipGesture
from cospeech.gestures.clip_editing import edited
from cospeech.gestures.gesture import Manner
from cospeech.gestures.gesture_file import Heading
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig
from cospeech_client.wire import FPS

CLIP_SUFFIXES = (".bvh", ".glb", ".vrma")
_Seconds = Annotated[float, Meta(ge=0, le=1e6)]


class ClipFile(Heading, forbid_unknown_fields=True, kw_only=True):
    """Its times are seconds from the beginning of the recording."""

    clip: str  # a path, from the TOML file's folder
    animation: str | int | None = None  # a name or an index, in a GLB file that has several
    bone_map: str | None = None  # a path, as `clip` is
    start: _Seconds = 0
    end: _Seconds | None = None
    stroke: _Seconds | None = None  # found from the motion by default


def clip_gesture(name: str, path: Path, file: ClipFile) -> ClipGesture:
    """`path` is that of the TOML file."""
    try:
        bone_map = read_bone_map(path.parent / file.bone_map) if file.bone_map else None
        recording, rig = _read(path.parent / file.clip, file.animation, bone_map)
        bind_pose = rig.to_humanoid(rig.rest.rotations, rig.skeleton.offsets[None]).rotations[0]
        motion, stroke = edited(recording, bind_pose, *_frames(file, len(recording)))
        gesture = ClipGesture(
            name, file.description, motion, stroke / FPS, file.triggers, file.face
        )
        take = gesture.take(Manner())
        if not any(take.grip) and abs(take.trunk).max() < 0.005:  # about half a degree
            raise UserError("its clip moves no arm, nor the back or head; choose another part")
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    return gesture


def _read(clip: Path, animation: str | int | None, bone_map: BoneMap | None) -> tuple[Motion, Rig]:
    if clip.suffix.lower() not in CLIP_SUFFIXES:
        raise UserError(f"cannot read the clip {clip.name!r}; export it as .bvh, .glb or .vrma")
    if clip.suffix.lower() != ".bvh":
        avatar = read_avatar(clip, bone_map)
        return animation_to_humanoid(clip, avatar, animation), avatar.rig
    if animation is not None:
        raise UserError("a BVH file has only one animation; remove `animation`")
    bvh = read_bvh(clip, bone_map)
    return bvh_to_humanoid(bvh), bvh.rig


def _frames(file: ClipFile, count: int) -> tuple[range, int | None]:
    """The part to use, and the stroke."""
    length = count / FPS
    end = length if file.end is None else file.end
    stroke = file.start if file.stroke is None else file.stroke
    # Editors round a clip's length, so a little past the end still means the end.
    if not (file.start < min(end, length) and file.start <= stroke <= end <= length + 0.1):
        raise UserError(
            f"its clip lasts {length:.2f} s; give `start`, `stroke` and `end` "
            "in that order within it, in seconds"
        )
    first = min(round(file.start * FPS), count - 1)
    frames = range(first, min(round(end * FPS) + 1, count))
    return frames, None if file.stroke is None else round(stroke * FPS)
