"""A bundle: the folder that holds all that inference needs. Nothing in it is run as code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cospeech.errors import UserError
from cospeech.files import check_format, file_checksum
from cospeech.model.parts import CAUSAL, Part, open_hearing, parse_codec, with_known_parts
from cospeech.model.parts import HEARING as HEARING
from cospeech.model.parts import POSES as POSES
from cospeech.model.parts import WORDS as WORDS

FORMAT_VERSION = 2
STARTER = Path(__file__).parent.parent / "assets" / "starter"
MANIFEST = "manifest.json"
TEACHER_GRAPH = "teacher.onnx"  # one step; it reads its weights from the file below
TEACHER_WEIGHTS = "teacher.safetensors"
STUDENT_GRAPH = "student.onnx"  # every step; absent until the model is distilled
STUDENT_INT8 = "student.int8.onnx"  # present where it is smaller and passes export's check
STUDENT_FP16 = "student.fp16.onnx"  # for TensorRT
_CURE = "copy or export the bundle again"


@dataclass(frozen=True)
class Manifest:
    """The fields that the engine reads."""

    codec: Part
    hearing: Part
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
        self.manifest, self.stated = read_manifest(folder)
        self.speakers = tuple(self.manifest.speakers)
        self.codec = parse_codec(self.manifest.codec, self.checked(POSES).read_bytes())
        if self.manifest.hearing == CAUSAL:  # The paper's hearing checks its own files.
            self.checked(WORDS)
        self.hearing = open_hearing(self.manifest.hearing, folder, threads)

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


def read_manifest(folder: Path) -> tuple[Manifest, dict[str, Any]]:
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} has no {MANIFEST}; give a folder that `cospeech export` wrote")
    try:
        stated = json.loads((folder / MANIFEST).read_bytes())
        check_format(folder, "bundle", stated["format"], FORMAT_VERSION)
        stated = with_known_parts(folder, stated, stated["format"])
        return msgspec.convert(stated, Manifest), stated
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged ({error!r}); {_CURE}") from error
