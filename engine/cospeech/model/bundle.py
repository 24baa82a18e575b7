"""A bundle: the folder that holds all that inference needs. Nothing in it is run as code."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import safetensors.numpy

from cospeech.errors import UserError
from cospeech.files import check_format, file_checksum
from cospeech.pose.encoding import Codec
from cospeech.pose.joint_matrices import JointCodec
from cospeech.pose.spline import SplineCodec
from cospeech.speech.hearing import CausalHearing, Hearing
from cospeech.speech.paper import PaperHearing
from cospeech.speech.words import WordTable

FORMAT_VERSION = 1
STARTER = Path(__file__).parent.parent / "assets" / "starter"
MANIFEST = "manifest.json"
POSES = "poses.safetensors"
TEACHER_GRAPH = "teacher.onnx"  # one step; it reads its weights from the file below
TEACHER_WEIGHTS = "teacher.safetensors"
STUDENT_GRAPH = "student.onnx"  # every step; absent until the model is distilled
STUDENT_INT8 = "student.int8.onnx"  # present where it is smaller and passes export's check
STUDENT_FP16 = "student.fp16.onnx"  # for TensorRT
WORDS = "words.json"  # either this, or
HEARING = "hearing"  # a folder with a speech encoder and word vectors
_CURE = "copy or export the bundle again"


@dataclass(frozen=True)
class Manifest:
    """The fields that the engine reads."""

    speakers: list[str]
    modes: list[str]
    sampler_steps: list[int]  # the student's
    noised_seed: int  # seed tokens that diffusion works on too
    guided: bool  # whether intensity is guidance away from "no speaker"
    widths: dict[str, int]  # of a token's motion and speech, and of the speaker vector
    checksums: dict[str, str]


class Bundle:
    def __init__(self, folder: Path | str | None = None, threads: int = 1) -> None:
        """By default, the starter that ships with the package."""
        self.folder = folder = Path(folder or STARTER)
        # `stated` is the whole manifest, with the fields that only training reads.
        self.manifest, self.stated = _read_manifest(folder)
        self.speakers = tuple(self.manifest.speakers)
        self.codec = parse_codec(self.checked(POSES).read_bytes())
        if not (folder / HEARING).is_dir():
            self.checked(WORDS)
        self.hearing = open_hearing(folder, threads)

    def has(self, name: str) -> bool:
        return name in self.manifest.checksums

    def checked(self, name: str) -> Path:
        """The path of one of its files, once that is known to be whole."""
        path = self.folder / name
        if not self.has(name) or not path.is_file():
            raise UserError(f"{path} is missing; {_CURE}")
        if file_checksum(path) != self.manifest.checksums[name]:
            raise UserError(f"{path} is damaged (its checksum differs); {_CURE}")
        return path


def parse_codec(content: bytes) -> Codec:
    arrays = safetensors.numpy.load(content)
    return JointCodec(**arrays) if "std" in arrays else SplineCodec(**arrays)


def open_hearing(folder: Path, threads: int = 1) -> Hearing:
    """Of a bundle, or of prepared data."""
    if (folder / HEARING).is_dir():
        return PaperHearing(folder / HEARING, threads)
    return CausalHearing(WordTable(**json.loads((folder / WORDS).read_bytes())))


def _read_manifest(folder: Path) -> tuple[Manifest, dict[str, Any]]:
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} has no {MANIFEST}; give a folder that `cospeech export` wrote")
    try:
        stated = json.loads((folder / MANIFEST).read_bytes())
        check_format(folder, "bundle", stated["format"], FORMAT_VERSION)
        return Manifest(**{field.name: stated[field.name] for field in fields(Manifest)}), stated
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged ({error!r}); {_CURE}") from error
