"""Prepared data: a folder of arrays that training maps from disk, so its size is no limit."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.lib.format import open_memmap

from cospeech.errors import UserError
from cospeech.files import check_format, written_whole
from cospeech.model.bundle import POSES, Bundle, parse_codec
from cospeech.pose.encoding import Codec
from cospeech_training.data.takes import Take

FORMAT_VERSION = 1
INDEX = "prepared.json"
_FITTED_TOKENS = 60_000


@dataclass(frozen=True)
class Description:
    """What a model inherits from its data."""

    recipe: str
    speakers: list[str]
    licence: str
    credits: str


def description_of(bundle: Bundle) -> Description:
    return Description(**{field.name: bundle.stated[field.name] for field in fields(Description)})


class Prepared:
    def __init__(self, folder: Path) -> None:
        if not (folder / INDEX).is_file():
            raise UserError(f"{folder} has no {INDEX}; give a folder that `cospeech prepare` wrote")
        index = json.loads((folder / INDEX).read_bytes())
        check_format(folder, "data", index["format"], FORMAT_VERSION)
        self.folder = folder
        self.description = Description(**index["description"])
        self.poses = (folder / POSES).read_bytes()
        self.codec = parse_codec(self.poses)
        self.bounds = np.cumsum([0, *index["take_tokens"]])  # of the takes, in tokens
        self.has_fingers = np.array(index["has_fingers"])
        self.speakers = np.array(index["speakers"], np.float32)  # (takes, values)
        # Both float16: (tokens, values), and (tokens, frames of a token, values).
        self.tokens = np.load(folder / "tokens.npy", mmap_mode="r")
        self.speech = np.load(folder / "speech.npy", mmap_mode="r")


def save_take(path: Path, take: Take) -> None:
    with written_whole(path) as scratch:
        np.savez(scratch, **vars(replace(take, speech=take.speech.astype(np.float16))))


def pack(
    out: Path,
    description: Description,
    take_files: list[Path],
    fit_codec: Callable[[list[Take]], Codec],
) -> None:
    """Normalise saved takes into one set of arrays, holding one take at a time."""
    (out / INDEX).unlink(missing_ok=True)
    lengths, sample = [], []
    for path in take_files:
        take = Take(**np.load(path))
        lengths.append(len(take.rows))
        some = np.arange(0, len(take.rows), 1 + len(take.rows) * len(take_files) // _FITTED_TOKENS)
        sample.append(replace(take, rows=take.rows[some], speech=take.speech[some]))
    codec = fit_codec(sample)
    safetensors.numpy.save_file(codec.arrays(), out / POSES)
    total = sum(lengths)
    tokens = open_memmap(out / "tokens.npy", "w+", np.float16, (total, len(codec.rest)))
    speech = open_memmap(out / "speech.npy", "w+", np.float16, (total, *take.speech.shape[1:]))
    for path, end, length in zip(take_files, np.cumsum(lengths), lengths, strict=True):
        take = Take(**np.load(path))
        encoded = codec.encode(take.rows).clip(-1e4, 1e4)
        if not take.has_fingers:
            encoded[:, codec.finger_values()] = 0
        tokens[end - length : end], speech[end - length : end] = encoded, take.speech
    tokens.flush()
    speech.flush()
    index = {
        "format": FORMAT_VERSION,
        "description": asdict(description),
        "take_tokens": lengths,
        "has_fingers": [bool(take.has_fingers) for take in sample],
        "speakers": [take.speaker.tolist() for take in sample],
    }
    with written_whole(out / INDEX) as scratch:
        scratch.write_text(json.dumps(index), "utf-8")
