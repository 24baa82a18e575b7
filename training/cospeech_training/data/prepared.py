"""Prepared data: a folder of arrays that training maps from disk, so its size is no limit."""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.lib.format import open_memmap

from cospeech.errors import UserError
from cospeech.model.bundle import POSES, WORDS
from cospeech.pose.spline import TOKEN_FRAMES
from cospeech.speech.features import FEATURES
from cospeech.speech.words import WordTable
from cospeech_training.data.pose_space import fit_pose_space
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


class Prepared:
    def __init__(self, folder: Path) -> None:
        if not (folder / INDEX).is_file():
            raise UserError(f"{folder} has no {INDEX}; give a folder that `cospeech prepare` wrote")
        index = json.loads((folder / INDEX).read_bytes())
        if index["format"] != FORMAT_VERSION:
            raise UserError(f"{folder} has data format {index['format']}; upgrade cospeech")
        self.folder = folder
        self.description = Description(**index["description"])
        self.bounds = np.cumsum([0, *index["take_tokens"]])  # of the takes, in tokens
        self.speakers = np.load(folder / "speakers.npy")  # (takes, values)
        self.codes = np.load(folder / "codes.npy", mmap_mode="r")  # (tokens, components)
        self.speech = np.load(folder / "speech.npy", mmap_mode="r")  # (tokens, frames, values)


def write_prepared(
    out: Path, description: Description, table: WordTable, takes: Iterable[Take]
) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / WORDS).write_text(json.dumps(asdict(table)), "utf-8")
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        paths = []
        for number, take in enumerate(takes):
            paths.append(Path(scratch, f"{number}.npz"))
            np.savez(paths[-1], **vars(take))
        (out / INDEX).unlink(missing_ok=True)
        lengths = _pack(out, paths)
    index = {"format": FORMAT_VERSION, "description": asdict(description), "take_tokens": lengths}
    (out / INDEX).write_text(json.dumps(index), "utf-8")


def _pack(out: Path, paths: list[Path]) -> list[int]:
    lengths, speakers, sample, quiet = [], [], [], []
    for path in paths:
        take = Take(**np.load(path))
        lengths.append(len(take.tokens))
        speakers.append(take.speaker)
        every = 1 + len(take.tokens) * len(paths) // _FITTED_TOKENS
        sample.append(take.tokens[::every].copy())
        quiet.append(take.speech[:: every * TOKEN_FRAMES, FEATURES.index("pause")] > 1.9)
    rows, at_rest = np.concatenate(sample), np.concatenate(quiet)
    space = fit_pose_space(rows, np.median(rows[at_rest] if at_rest.any() else rows, 0))
    seed_pose = np.zeros(len(space.from_code), np.float32)
    safetensors.numpy.save_file({**vars(space), "seed_pose": seed_pose}, out / POSES)
    np.save(out / "speakers.npy", np.array(speakers))
    codes = open_memmap(out / "codes.npy", "w+", np.float32, (sum(lengths), len(seed_pose)))
    shape = (sum(lengths), TOKEN_FRAMES, take.speech.shape[1])
    speech = open_memmap(out / "speech.npy", "w+", np.float32, shape)
    for path, end, length in zip(paths, np.cumsum(lengths), lengths, strict=True):
        take = Take(**np.load(path))
        codes[end - length : end] = space.encode(take.tokens)
        speech[end - length : end] = take.speech.reshape(length, *shape[1:])
    return lengths
