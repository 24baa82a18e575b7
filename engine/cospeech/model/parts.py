"""The codecs and hearings that stored models and data can name, and their versions.

A model only works with the values that it was trained on. So a change to what a codec or a hearing
computes needs a new version here, and the old version must stay for the models that name it.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
import safetensors.numpy

from cospeech.errors import UserError
from cospeech.pose.encoding import Codec
from cospeech.pose.joint_matrices import JointCodec
from cospeech.pose.spline import SplineCodec
from cospeech.speech.hearing import CausalHearing, Hearing, ProsodyHearing
from cospeech.speech.paper import PaperHearing
from cospeech.speech.words import WordTable

POSES = "poses.safetensors"  # the codec's arrays
WORDS = "words.json"  # the causal hearing's word table
HEARING = "hearing"  # the paper hearing's folder, with a speech encoder and word vectors


@dataclass(frozen=True)
class Part:
    name: str
    version: int

    def __str__(self) -> str:
        return f"{self.name!r} version {self.version}"


SPLINE = Part("spline", 1)
JOINT_MATRICES = Part("joint-matrices", 1)
PROSODY = Part("prosody", 1)
CAUSAL = Part("causal", 1)
PAPER = Part("paper", 1)

_CODECS: dict[Part, Callable[..., Codec]] = {SPLINE: SplineCodec, JOINT_MATRICES: JointCodec}
_HEARINGS: dict[Part, Callable[[Path, int], Hearing]] = {
    PROSODY: lambda *_: ProsodyHearing(),
    CAUSAL: lambda folder, _: CausalHearing(WordTable(**json.loads((folder / WORDS).read_bytes()))),
    PAPER: lambda folder, threads: PaperHearing(folder / HEARING, threads),
}
# Format 1 named only the recipe, which fixed both parts.
_FORMAT_1 = {"starter": (SPLINE, CAUSAL), "paper": (JOINT_MATRICES, PAPER)}


def parse_codec(codec: Part, content: bytes) -> Codec:
    return _CODECS[codec](**safetensors.numpy.load(content))


def open_hearing(hearing: Part, folder: Path, threads: int = 1) -> Hearing:
    """From the folder of a bundle, or of prepared data."""
    return _HEARINGS[hearing](folder, threads)


def with_known_parts(path: Path, stated: dict[str, Any], format_version: int) -> dict[str, Any]:
    """What a bundle, checkpoint or prepared data states, with a codec and hearing that we have.

    This is the migration from format 1 for all three.
    """
    if format_version == 1:
        codec, hearing = _FORMAT_1[stated["recipe"]]
        stated = stated | {"codec": asdict(codec), "hearing": asdict(hearing)}
    kinds: dict[str, Mapping[Part, object]] = {"codec": _CODECS, "hearing": _HEARINGS}
    for kind, known in kinds.items():
        if (part := msgspec.convert(stated[kind], Part)) not in known:
            raise UserError(
                f"{path} needs the {kind} {part}, and this release has "
                f"{' and '.join(map(str, known))}; upgrade cospeech"
            )
    return stated
