"""Prepare a data set for either recipe: in parallel, a take at a time, and resumably."""

import functools
import hashlib
import logging
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.files import SCRATCH_PREFIX, link_tree, written_whole
from cospeech.formats.bone_map import BoneMap, read_bone_map
from cospeech.model import bundle, parts
from cospeech.model.inputs import speaker_vector
from cospeech.model.runtime import Model
from cospeech.offline import Speech, gesture
from cospeech.perform.stream import GestureStream
from cospeech.pose.encoding import SEED_FRAMES, Codec
from cospeech.pose.joint_matrices import JointCodec, joint_rows
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig
from cospeech.pose.spline import TOKEN_FRAMES
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech.speech.hearing import WINDOW_FRAMES, Hearing, hear
from cospeech.speech.transcripts import read_words
from cospeech.speech.words import Word
from cospeech_client.wire import FPS, Skeleton
from cospeech_training.data import genea
from cospeech_training.data.hearing_folders import same_hearing
from cospeech_training.data.motion_files import HUMANOID_CM, Captured, read_motion
from cospeech_training.data.normalisation import fit_joint_codec, fit_spline_codec
from cospeech_training.data.prepared import (
    INDEX,
    RECIPE_PARTS,
    Description,
    description_of,
    pack,
    save_take,
)
from cospeech_training.data.recordings import DataSet, Recording, find_recordings
from cospeech_training.data.takes import Take, paired, spline_rows
from cospeech_training.data.workers import worker_pool
from cospeech_training.outputs import check_own_folder, own_folder

_MISMATCH_SECONDS = 5  # between a take's motion and its audio; BEAT's differ by up to 2
_TURN_FRAMES = 10 * FPS
_open_hearing = functools.cache(parts.open_hearing)  # once in each worker
_open_model = functools.cache(Model)

log = logging.getLogger("cospeech")


@dataclass(frozen=True, eq=False)
class _Plan:
    takes: Path  # the folder of saved takes
    hearing: tuple[parts.Part, Path]  # and the folder that holds its files
    speakers: list[str]
    skeleton: Skeleton | None  # of the paper's codec; None for the starter's
    rig: Rig | None  # that skeleton's, with the hinges of the given model's motion
    bone_map: BoneMap | None  # for the BVH files
    teacher: Path | None
    teacher_steps: int
    stamp: str  # of all that a saved take depends on, besides its own files


def prepare(
    source: Path,
    out: Path,
    recipe: str | None = None,
    model: Path | None = None,
    teacher_steps: int = 50,
    workers: int | None = None,
    bone_map: Path | None = None,
) -> dict[str, str]:
    """Returns why each skipped take was skipped.

    `model` is a bundle. It supplies the motion for audio that has none, and, for its own recipe,
    the normalisation and hearing too. Otherwise the paper recipe needs `hearing` in `out` first.
    """
    check_own_folder(out, "prepare")
    data = find_recordings(source)
    if not data.recordings:
        raise UserError(f"{source} holds no audio or motion; docs/training.md gives the layouts")
    with own_folder(out, "prepare"):
        for unfinished in [*out.glob(f"{SCRATCH_PREFIX}*"), *out.glob(f"takes/{SCRATCH_PREFIX}*")]:
            shutil.rmtree(unfinished)  # A run that was killed left it.
        return _prepare(data, out, recipe, model, teacher_steps, workers, bone_map)


def _prepare(
    data: DataSet,
    out: Path,
    recipe: str | None,
    model: Path | None,
    teacher_steps: int,
    workers: int | None,
    bone_map: Path | None,
) -> dict[str, str]:
    opened = bundle.Bundle(model) if model else None
    given = description_of(opened) if opened else None
    recipe = recipe or (given.recipe if given else "starter")
    codec = opened.codec if opened and given and given.recipe == recipe else None
    codec_part, hearing = (given.codec, given.hearing) if given and codec else RECIPE_PARTS[recipe]
    if not codec and recipe == "starter" and hearing_in(out) == parts.CAUSAL:
        hearing = parts.CAUSAL  # The data keeps its hearing, so that its runs can still resume.
    new_words = _provide_hearing(out, hearing, model if codec else None)
    speakers = _speakers(data, given, fixed=codec is not None)
    skeleton = None
    if recipe == "paper":
        skeleton = codec.skeleton if codec else genea.SKELETON if data.is_genea else HUMANOID_CM
    settings = [
        new_words or out / bundle.WORDS,
        *out.glob(f"{bundle.HEARING}/*"),
        model and model / bundle.MANIFEST,
    ]
    # The parts of release 0.1.0 are left out of the stamp, so that its saved takes still count.
    released = parts.SPLINE, parts.JOINT_MATRICES, parts.CAUSAL, parts.PAPER
    later_parts = [part for part in (codec_part, hearing) if part not in released]
    stamp = repr((recipe, speakers, teacher_steps, *map(_version, settings), *later_parts))
    bones = read_bone_map(bone_map) if bone_map else None
    stamp += repr(sorted(bones.bones.items())) if bones else ""
    heard_by = hearing, new_words.parent if new_words else out
    rig = codec.rig if isinstance(codec, JointCodec) else None
    plan = _Plan(
        out / "takes", heard_by, speakers, skeleton, rig, bones, model, teacher_steps, stamp
    )

    with worker_pool(workers) as pool:
        work = pool.map(functools.partial(_prepared_take, plan), data.recordings)
        results = list(tqdm(work, "takes", len(data.recordings)))
    skipped = {r.name: x for r, x in zip(data.recordings, results, strict=True) if type(x) is str}
    for name, reason in skipped.items():
        log.warning("Skipped %s: %s", name, reason)
    if not (files := [result for result in results if isinstance(result, Path)]):
        raise UserError("no take could be used; mend them as said above")

    def fit_codec(sample: list[Take]) -> Codec:
        return codec or (
            fit_joint_codec(skeleton, sample) if skeleton else fit_spline_codec(sample)
        )

    sources: list[Description | DataSet] = [given, data] if given else [data]
    licence = " AND ".join(dict.fromkeys(s.licence for s in sources if s.credits)) or data.licence
    credits = "; ".join(dict.fromkeys(s.credits for s in sources if s.credits))
    description = Description(recipe, speakers, licence, credits, codec_part, hearing)
    pack(out, description, files, fit_codec, new_words)
    return skipped


def hearing_in(out: Path) -> parts.Part | None:
    """The hearing of the data in this folder, even if its preparation was cut short."""
    if (out / bundle.HEARING).exists():
        return parts.PAPER
    if (out / bundle.WORDS).exists():
        return parts.CAUSAL
    return parts.PROSODY if (out / INDEX).exists() or any(out.glob("takes/*.npz")) else None


def _provide_hearing(out: Path, hearing: parts.Part, model: Path | None) -> Path | None:
    """Put the hearing's files in `out`. Returns a word table that must wait to replace another."""
    if (present := hearing_in(out)) not in (None, hearing):
        other = "the other recipe" if parts.PAPER in (present, hearing) else "another hearing"
        raise UserError(f"{out} was prepared for {other}; choose a new folder")
    if hearing == parts.PAPER:
        _provide_encoder(out, model)
    return _provide_word_table(out, model) if hearing == parts.CAUSAL and model else None


def _provide_encoder(out: Path, model: Path | None) -> None:
    """`out` keeps the speech encoder and word vectors that it has, or takes those of `model`."""
    folder = out / bundle.HEARING
    if model and not folder.exists():
        with written_whole(folder) as scratch:
            link_tree(model / bundle.HEARING, scratch)
    if not folder.exists():
        raise UserError("the paper recipe needs word vectors; give --word-vectors or --model")
    if model and not same_hearing(folder, model / bundle.HEARING):
        raise UserError(
            f"{out} has another speech encoder or other word vectors than {model}; "
            "choose a new folder"
        )


def _provide_word_table(out: Path, model: Path) -> Path | None:
    """Copy the model's. If `out` has another, its arrays still need that, so the copy waits."""
    table, present = bundle.Bundle(model).checked(bundle.WORDS).read_bytes(), out / bundle.WORDS
    must_wait = present.exists() and present.read_bytes() != table
    path = out / "takes" / bundle.WORDS if must_wait else present
    if not path.exists() or path.read_bytes() != table:
        with written_whole(path) as scratch:
            scratch.write_bytes(table)
    return path if must_wait else None


def _speakers(data: DataSet, given: Description | None, fixed: bool) -> list[str]:
    """With `fixed`, new speakers take the places of those in the model that the data lacks."""
    if not given:
        return data.speakers
    captured = sorted({recording.speaker for recording in data.recordings if recording.motion})
    new = [name for name in captured if name not in given.speakers]
    if not fixed:
        return given.speakers + new
    speakers = [new.pop(0) if new and name not in captured else name for name in given.speakers]
    if new:
        raise UserError(
            f"the model has room for {len(speakers)} speakers, not {len(captured)}; "
            "put some together in one folder, or prepare without --model"
        )
    return speakers


def _version(path: Path | None) -> tuple[str, int, int] | None:
    if not path or not path.exists():
        return None
    return path.name, path.stat().st_size, path.stat().st_mtime_ns


def _prepared_take(plan: _Plan, recording: Recording) -> Path | str:
    """The saved take, or the reason that there is none."""
    inputs = map(_version, (recording.audio, recording.motion, recording.words))
    key = repr((plan.stamp, recording.name, recording.speaker, recording.has_fingers, *inputs))
    if recording.motion and recording.motion.suffix.lower() == ".npz":
        key += "grounded"  # Release 0.1.0 saved BEAT2's takes in the air, so those are made again.
    path = plan.takes / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.npz"
    if not path.exists():
        try:
            take = _take(plan, recording)
        except UserError as error:
            return str(error)
        save_take(path, take)
    return path


def _take(plan: _Plan, recording: Recording) -> Take:
    if not recording.audio:
        raise UserError("it has no audio")
    if not recording.motion and not plan.teacher:
        raise UserError("it has no motion; with --model, that model supplies it")
    audio = read_audio(recording.audio)
    seconds = len(audio) / SAMPLE_RATE
    if seconds * FPS < SEED_FRAMES + WINDOW_FRAMES:
        raise UserError(f"it lasts {seconds:.1f} s, and a clip takes 5")
    words = read_words(recording.words, seconds) if recording.words else []
    if recording.motion:
        captured = read_motion(recording.motion, plan.bone_map)
        if abs(len(captured.motion) / FPS - seconds) > _MISMATCH_SECONDS:
            raise UserError(
                f"its motion lasts {len(captured.motion) / FPS:.1f} s, its audio {seconds:.1f} s"
            )
        speaker, has_fingers = recording.speaker, recording.has_fingers and captured.has_fingers
        rows = _rows(plan, captured)
        speech = _speech_values(_open_hearing(*plan.hearing), recording.name, audio, words)
    else:
        speaker, rows, speech = _taught(plan, recording.name, audio, words)
        has_fingers = recording.has_fingers
    if not np.isfinite(rows).all():
        raise UserError("its motion is not finite")
    token_frames = 1 if plan.skeleton else TOKEN_FRAMES
    return paired(
        rows, speech, token_frames, speaker_vector(plan.speakers, {speaker: 1}), has_fingers
    )


def _speech_values(hearing: Hearing, name: str, audio: np.ndarray, words: list[Word]) -> np.ndarray:
    # One model serves both live and known speech, so a take stands for each in turn.
    seed = _seed(name)
    sighted = (np.arange(whole_frames(len(audio))) // _TURN_FRAMES + seed) % 2 == 0
    return hear(hearing, audio, words, seed, sighted)


def _seed(name: str) -> int:
    return zlib.crc32(name.encode())


def _rows(plan: _Plan, captured: Captured) -> np.ndarray:
    return (
        captured.joint_rows(plan.skeleton, plan.rig)
        if plan.skeleton
        else spline_rows(captured.centred())
    )


def _taught(
    plan: _Plan, name: str, audio: np.ndarray, words: list[Word]
) -> tuple[str, np.ndarray, np.ndarray]:
    """A speaker picked by the take's name, the teacher's motion as them, and the speech values."""
    model, seed = _open_model(plan.teacher, "ddpm", plan.teacher_steps), _seed(name)
    speakers = [speaker for speaker in model.bundle.speakers if speaker in plan.speakers]
    if not speakers:
        raise UserError("it has no motion, and the data's speakers have taken the model's places")
    speaker = speakers[seed % len(speakers)]
    stream = GestureStream(model, seed=seed, native=True)  # the model's own motion, with no layers
    stream.set_style({speaker: 1})
    # `_provide_encoder` has checked that a teacher with a speech encoder has the data's.
    shares_encoder = plan.hearing[0] == model.bundle.manifest.hearing == parts.PAPER
    hearing = model.bundle.hearing if shares_encoder else _open_hearing(*plan.hearing)
    speech = _speech_values(hearing, name, audio, words)
    if shares_encoder:  # The encoder is slow, so the teacher is given what it has just made.
        stream.draft.memory.extractor = _ReadyFeatures(speech[:, : hearing.feature_count])
        audio = audio[: first_sample(len(speech))]
    motion = gesture(stream, Speech([audio], words))
    return speaker, _taught_rows(plan, model.bundle.codec, motion), speech


@dataclass(frozen=True, eq=False)
class _ReadyFeatures:
    """An extractor for a recording whose features have been worked out already."""

    features: np.ndarray  # (frames, values)

    def extract(self, samples: np.ndarray, first_frame: int) -> np.ndarray:
        return self.features[first_frame : whole_frames(first_sample(first_frame) + len(samples))]


def _taught_rows(plan: _Plan, codec: Codec, motion: Motion) -> np.ndarray:
    """`motion` is on the skeleton of the teacher's `codec`."""
    if not isinstance(codec, JointCodec):
        return _rows(plan, Captured(motion))
    translations = np.tile(motion.skeleton.offsets, (len(motion), 1, 1))
    translations[:, 0] = motion.root
    if plan.skeleton:
        return joint_rows(motion.rotations, translations)
    return _rows(plan, Captured(codec.rig.to_humanoid(motion.rotations, translations)))
