"""The files that the page gets: the mannequin, and a clip of the poses that it has shown."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.humanoid_glb import animated_mannequin
from cospeech.formats.output import motion_writer
from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE, FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion
from cospeech.pose.rig import at_rest
from cospeech_client.wire import FPS

_LONGEST_SECONDS = 600
_ROTATION_VALUES = 4 * len(HUMANOID.joints)


def mannequin_glb() -> bytes:
    """In the T pose, with every shape of its face."""
    rest = at_rest(HUMANOID)
    every_shape = {FACE: np.ones((1, len(FACE_NAMES)), np.float32)}
    glb = animated_mannequin(Motion(rest.rotations, rest.root, channels=every_shape))
    del glb.document["animations"]
    return _written(".glb", glb.write)


def clip_file(suffix: str, poses: bytes, has_face: bool, avatar: bytes) -> bytes:
    """The motion on an avatar's GLB or VRM file. If that is empty, it is on the humanoid."""
    motion = _motion(poses, has_face)

    def write(path: Path) -> None:
        rig = path.with_name("avatar.glb")
        rig.write_bytes(avatar)
        # These formats hold no sound, so their writers never open the audio file.
        motion_writer(suffix, rig if avatar else None)(path, motion, Path())

    return _written(suffix, write)


def _motion(poses: bytes, has_face: bool) -> Motion:
    """From rows of float32: the frame's number, the root, the rotations and then the face.

    A slow page loses some frames, and those are filled in.
    """
    width = 4 + _ROTATION_VALUES + has_face * len(FACE_NAMES)
    if not poses or len(poses) % (4 * width):
        raise UserError("the poses are not on this skeleton; use the engine's version of cospeech")
    rows = np.frombuffer(poses, "<f4").reshape(-1, width)
    frames = rows[:, 0] - rows[0, 0]
    in_order = np.isfinite(rows).all() and (np.diff(frames) > 0).all()
    if not in_order or frames[-1] > _LONGEST_SECONDS * FPS:
        raise UserError(f"a clip's poses must be in order, and last {_LONGEST_SECONDS} s at most")
    every = np.arange(int(frames[-1]) + 1)
    filled = np.stack([np.interp(every, frames, column) for column in rows.T[1:]], 1, dtype="f4")
    root, rotations, face = np.split(filled, [3, 3 + _ROTATION_VALUES], 1)
    rotations = quat.normalised(rotations.reshape(len(every), -1, 4))
    return Motion(rotations, root, channels={FACE: face} if has_face else {})


def _written(suffix: str, write: Callable[[Path], object]) -> bytes:
    with TemporaryDirectory(prefix="cospeech-") as folder:
        path = Path(folder, "clip" + suffix)
        write(path)
        return path.read_bytes()
