"""Prepared data: a folder of arrays that training maps from disk, so its size is no limit."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy

from cospeech.errors import UserError
from cospeech.files import check_format, file_checksum, scratch_in, written_whole
from cospeech.model import parts
from cospeech.model.bundle import Bundle
from cospeech.model.parts import POSES, Part
from cospeech.pose.encoding import Codec
from cospeech_training.data.arrays import write_array
from cospeech_training.data.takes import Take

FORMAT_VERSION = 2
INDEX = "prepared.json"
_TOKENS, _SPEECH = "tokens.npy", "speech.npy"
_FITTED_TOKENS = 60_000
# The codec and hearing that each recipe gives to new data.
RECIPE_PARTS = {
    "starter": (parts.SPLINE, parts.PROSODY),
    "paper": (parts.JOINT_MATRICES, parts.PAPER),
}
_THE_RECIPES = Part("", 0)


@dataclass
class Description:
    """What a model inherits from its data. A new one takes the codec and hearing of its recipe."""

    recipe: str
    speakers: list[str]
    licence: str
    credits: str
    codec: Part = _THE_RECIPES
    hearing: Part = _THE_RECIPES

    def __post_init__(self) -> None:
        if self.codec is _THE_RECIPES:
            self.codec, self.hearing = RECIPE_PARTS[self.recipe]


def description_of(bundle: Bundle) -> Description:
    return msgspec.convert(bundle.stated, Description)


def description_in(path: Path, header: dict) -> Description:
    """From the header of prepared data or of a checkpoint."""
    stated = parts.with_known_parts(path, header["description"], header["format"])
    return msgspec.convert(stated, Description)


class Prepared:
    def __init__(self, folder: Path) -> None:
        if not (folder / INDEX).is_file():
            raise UserError(f"{folder} has no {INDEX}; give a folder that `cospeech prepare` wrote")
        self.folder = folder
        try:
            index = self._index = json.loads((folder / INDEX).read_bytes())
            check_format(folder, "data", index["format"], FORMAT_VERSION)
            self.description = description_in(folder, index)
            self.bounds = np.cumsum([0, *index["take_tokens"]])  # of the takes, in tokens
            self.has_fingers = np.array(index["has_fingers"])
            self.speakers = np.array(index["speakers"], np.float32)  # (takes, values)
            # Both float16: (tokens, values), and (tokens, frames of a token, values).
            self.tokens = np.load(folder / _TOKENS, mmap_mode="r")
            self.speech = np.load(folder / _SPEECH, mmap_mode="r")
        except (ValueError, KeyError, TypeError, EOFError) as error:
            raise UserError(f"{folder} is damaged ({error!r}); prepare it again") from error
        self.poses = (folder / POSES).read_bytes()
        self.codec = parts.parse_codec(self.description.codec, self.poses)

    @cached_property
    def checksum(self) -> str:
        """Of all that training reads. Format 1 did not store the arrays' checksums."""
        arrays = self._index.get("checksums") or _array_checksums(self.folder)
        takes = [self._index[key] for key in ("take_tokens", "has_fingers", "speakers")]
        return hashlib.sha256(json.dumps([arrays, takes]).encode()).hexdigest()


def _array_checksums(folder: Path) -> dict[str, str]:
    return {name: file_checksum(folder / name) for name in (_TOKENS, _SPEECH)}


def save_take(path: Path, take: Take) -> None:
    with written_whole(path) as scratch:
        np.savez(scratch, **vars(replace(take, speech=take.speech.astype(np.float16))))


def pack(
    out: Path,
    description: Description,
    take_files: list[Path],
    fit_codec: Callable[[list[Take]], Codec],
    new_words: Path | None = None,
) -> None:
    """Normalise saved takes into one set of arrays, holding one take at a time.

    Earlier data in `out` stays whole until all is written. `new_words` then replaces its table.
    """
    lengths, sample = [], []
    for path in take_files:
        take = Take(**np.load(path))
        lengths.append(len(take.rows))
        some = np.arange(0, len(take.rows), 1 + len(take.rows) * len(take_files) // _FITTED_TOKENS)
        sample.append(replace(take, rows=take.rows[some], speech=take.speech[some]))
    codec = fit_codec(sample)

    def tokens() -> Iterator[np.ndarray]:
        for path in take_files:
            with np.load(path) as saved:
                encoded = codec.encode(saved["rows"]).clip(-1e4, 1e4)
                if not saved["has_fingers"]:
                    encoded[:, codec.finger_values()] = 0
            yield encoded

    speech = (np.load(path)["speech"] for path in take_files)
    with scratch_in(out) as scratch:
        (scratch / POSES).write_bytes(safetensors.numpy.save(codec.arrays()))
        write_array(scratch / _TOKENS, "<f2", (sum(lengths), len(codec.rest)), tokens())
        write_array(scratch / _SPEECH, "<f2", (sum(lengths), *take.speech.shape[1:]), speech)
        index = {
            "format": FORMAT_VERSION,
            "description": asdict(description),
            "checksums": _array_checksums(scratch),
            "take_tokens": lengths,
            "has_fingers": [bool(take.has_fingers) for take in sample],
            "speakers": [take.speaker.tolist() for take in sample],
        }
        (scratch / INDEX).write_text(json.dumps(index), "utf-8")
        # The index goes first and comes last, so old and new files are never read together.
        (out / INDEX).unlink(missing_ok=True)
        if new_words:
            new_words.replace(out / parts.WORDS)
        for name in (POSES, _TOKENS, _SPEECH, INDEX):
            (scratch / name).replace(out / name)
