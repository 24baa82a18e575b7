"""A bundle: the folder that holds all that inference needs. Nothing in it is run as code."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from cospeech.errors import UserError
from cospeech.pose.encoding import PoseSpace
from cospeech.speech.words import WordTable

FORMAT_VERSION = 1
STARTER = Path(__file__).parent.parent / "assets" / "starter"
MANIFEST = "manifest.json"
STUDENT_GRAPH = "student.onnx"
TEACHER_GRAPH = "teacher.onnx"  # takes its weights as inputs, so that they are stored once
TEACHER_WEIGHTS = "teacher.safetensors"
POSES = "poses.safetensors"
WORDS = "words.json"
FILES = (STUDENT_GRAPH, TEACHER_GRAPH, TEACHER_WEIGHTS, POSES, WORDS)
_CURE = "copy or export the bundle again"


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True, eq=False)
class Bundle:
    folder: Path
    speakers: tuple[str, ...]
    sampler_steps: tuple[int, ...]
    pose_space: PoseSpace
    seed_pose: np.ndarray  # (components,) standing at rest
    words: WordTable
    checksums: dict[str, str]

    def read(self, name: str) -> bytes:
        return _read(self.folder, name, self.checksums)


def load_bundle(folder: Path | None = None) -> Bundle:
    """Open a bundle, by default the starter that ships with the package."""
    folder = folder or STARTER
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} has no {MANIFEST}; give a folder that `cospeech export` wrote")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT_VERSION:
            raise UserError(
                f"{folder} has bundle format {manifest['format']}, and this release reads "
                f"{FORMAT_VERSION}; upgrade cospeech"
            )
        checksums = {name: manifest["checksums"][name] for name in FILES}
        speakers, steps = tuple(manifest["speakers"]), tuple(manifest["sampler_steps"])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged ({error!r}); {_CURE}") from error
    poses = safetensors.numpy.load(_read(folder, POSES, checksums))
    seed_pose = poses.pop("seed_pose")
    words = WordTable.parse(_read(folder, WORDS, checksums))
    return Bundle(folder, speakers, steps, PoseSpace(**poses), seed_pose, words, checksums)


def _read(folder: Path, name: str, checksums: dict[str, str]) -> bytes:
    path = folder / name
    if not path.is_file():
        raise UserError(f"{path} is missing; {_CURE}")
    content = path.read_bytes()
    if checksum(content) != checksums[name]:
        raise UserError(f"{path} is damaged (its checksum differs); {_CURE}")
    return content
