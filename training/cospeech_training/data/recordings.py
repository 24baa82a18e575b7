"""Find the recordings in a data set: GENEA 2023, BEAT, BEAT2, or a plain folder."""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from cospeech.audio.files import AUDIO_SUFFIXES
from cospeech.errors import UserError
from cospeech.formats.pairing import best_transcript
from cospeech_training.data import genea

_MOTION_SUFFIXES = (".bvh", ".npz")
_ROLES = ("main-agent", "interloctr")
_BEAT_NAME = re.compile(r"\d+_([a-z]+)_\d+_\d+_\d+")
# Folders that sort one speaker's files by kind.
_KIND_FOLDERS = {"wav", "bvh", "tsv", "audio", "motion", "words", "text", "textgrid", "wave16k"}
_KIND_FOLDERS |= {"smplxflame_30", "sem"}


@dataclass(frozen=True)
class Recording:
    name: str
    speaker: str
    audio: Path | None
    motion: Path | None
    words: Path | None
    has_fingers: bool = True  # as far as the data set's own metadata says


@dataclass
class DataSet:
    recordings: list[Recording] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)
    licence: str = "unspecified"
    credits: str = ""
    is_genea: bool = False


def find_recordings(folder: Path) -> DataSet:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; give the data set's folder")
    for split in (folder / "trn", folder):
        if (split / "metadata.csv").is_file() and (split / _ROLES[0]).is_dir():
            return _genea(split)
    return _paired_by_name(folder)


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(), restval=""))


def _genea(split: Path) -> DataSet:
    data = DataSet([], genea.SPEAKERS, genea.LICENCE, genea.CREDITS, is_genea=True)
    for row in _rows(split / "metadata.csv"):
        for role in (role for role in _ROLES if (split / role).is_dir()):
            name, speaker = f"{row.get('prefix')}_{role}", row.get(f"{role}_id", "").strip()
            if speaker not in genea.SPEAKERS:
                raise UserError(
                    f"{split / 'metadata.csv'} gives {name} the speaker {speaker!r}; write 1 to 17"
                )
            paths = [split / role / kind / f"{name}.{kind}" for kind in ("wav", "bvh", "tsv")]
            audio, motion, words = (path if path.is_file() else None for path in paths)
            has_fingers = row.get(f"{role}_has_fingers", "").strip() != "finger_excl"
            data.recordings.append(Recording(name, speaker, audio, motion, words, has_fingers))
    return data


def _paired_by_name(folder: Path) -> DataSet:
    """Files of one name belong together. The speaker is in BEAT's names, or is the subfolder."""
    files: dict[tuple[str, ...], dict[str, Path]] = defaultdict(dict)
    for path in sorted(folder.rglob("[!.]*.*")):
        parents = path.relative_to(folder).parts[:-1]
        key = (*(part for part in parents if part.lower() not in _KIND_FOLDERS), path.stem)
        files[key][path.suffix.lower()] = path
    held_out = {
        row["id"]
        for path in folder.rglob("train_test_split.csv")
        for row in _rows(path)
        if row["type"] in ("val", "test")
    }
    data = DataSet()
    for key, found in files.items():
        beat = _BEAT_NAME.fullmatch(key[-1])
        audio, motion = (
            next((found[suffix] for suffix in suffixes if suffix in found), None)
            for suffixes in (AUDIO_SUFFIXES, _MOTION_SUFFIXES)
        )
        if (audio or motion) and key[-1] not in held_out:
            # BEAT's other text files hold faces and emotions.
            words = found.get(".textgrid") if beat else best_transcript(found.values(), audio)
            speaker = beat[1] if beat else key[0] if key[1:] else "default"
            data.recordings.append(Recording("/".join(key), speaker, audio, motion, words))
            if beat:
                data.licence, data.credits = "CC-BY-NC-4.0", "BEAT (Liu et al.)"
    data.speakers = sorted({recording.speaker for recording in data.recordings})
    return data
