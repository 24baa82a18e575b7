"""The engine's own poses, as NumPy arrays."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.formats.inputs import opened_input
from cospeech.pose.face import FACE, FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

MAX_BYTES = 1_000_000_000


def write_npz(path: Path, motion: Motion) -> None:
    strokes = [event for event in motion.events if event.type == "gesture"]
    face: dict[str, Any] = {}
    if FACE in motion.channels:
        face = {"face": motion.channels[FACE], "face_names": FACE_NAMES}
    with written_whole(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            rotations=motion.rotations,
            root=motion.root,
            joints=motion.skeleton.joints,
            parents=motion.skeleton.parents,
            offsets=motion.skeleton.offsets,
            fps=FPS,
            gesture_names=np.array([stroke.text for stroke in strokes], str),
            gesture_times=np.array([stroke.frame / FPS for stroke in strokes], float),
            **face,
        )


def read_npz(path: Path) -> Motion:
    try:
        with opened_input(path, MAX_BYTES) as file, np.lib.npyio.NpzFile(file) as arrays:
            channels = {FACE: _face(arrays)} if "face" in arrays else {}
            motion = Motion(arrays["rotations"], arrays["root"], channels=channels)
            if tuple(arrays["joints"]) != HUMANOID.joints or not len(motion):
                raise ValueError("other joints, or no frames")
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} does not hold cospeech's poses; give a file from `cospeech generate`, or a BVH"
        ) from error
    return motion


def _face(arrays: np.lib.npyio.NpzFile) -> np.ndarray:
    face = arrays["face"]
    shape = len(arrays["root"]), len(FACE_NAMES)
    if tuple(arrays["face_names"]) != FACE_NAMES or face.shape != shape:
        raise ValueError("other blend shapes, or other frames")
    return face
