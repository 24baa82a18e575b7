"""Build the starter corpus. The same data and seed give the same corpus."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
from tqdm import trange

from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.files import scratch_in, written_whole
from cospeech.model.inputs import speaker_vector
from cospeech.model.parts import CAUSAL, WORDS, open_hearing
from cospeech.pose.spline import TOKEN_FRAMES
from cospeech.speech.features import FEATURES
from cospeech.speech.hearing import Hearing, hear
from cospeech.speech.words import WORD_FRAMES, Word
from cospeech_client.wire import FPS
from cospeech_training.corpus import body, speech
from cospeech_training.corpus.choreography import STYLES, Choreographer
from cospeech_training.corpus.library import PAIRED_TAKES, Library, load_library
from cospeech_training.corpus.word_table import EXAMPLES, build_word_table
from cospeech_training.data.accents import loudness, speaking
from cospeech_training.data.acoustics import in_a_random_room
from cospeech_training.data.normalisation import fit_spline_codec
from cospeech_training.data.prepared import Description, pack, save_take
from cospeech_training.data.takes import Take, paired, spline_rows
from cospeech_training.outputs import own_folder

TAKE_SECONDS = 60
_PAIRED_SHARE = 0.05
_LICENCE = "CC-BY-NC-4.0"
_CREDITS = (
    "BEAT and BEAT2 (Liu et al.), Microsoft Rocketbox, the CMU Graphics Lab Motion Capture "
    "Database, LJ Speech, Piper, espeak-ng and all-MiniLM-L6-v2"
)


def build_corpus(data: Path, out: Path, hours: float, seed: int) -> None:
    for name in ["mocap.tar.xz", "speech/ljspeech", "speech/librispeech", *PAIRED_TAKES]:
        if not (data / name).exists():
            raise UserError(f"{data / name} is missing; docs/model-card.md lists the sources")
    with own_folder(out, "prepare"):
        _build(data, out, hours, seed)


def _build(data: Path, out: Path, hours: float, seed: int) -> None:
    paired_audio = [(data / name).with_suffix(".wav") for name in PAIRED_TAKES]
    lj_speech = sorted(data.glob("speech/ljspeech/*.flac"))
    # Real voices are listed twice, to be drawn as often as the synthetic ones.
    recordings = 2 * [lj_speech, paired_audio[:2], paired_audio[2:]]
    voices = speech.training_voices(recordings, out / "voices")
    speech.write_test_set(sorted(data.glob("speech/librispeech/*.flac")), out / "test")
    if not (out / WORDS).exists():
        with written_whole(out / WORDS) as scratch:
            scratch.write_text(json.dumps(asdict(build_word_table())), "utf-8")
    count = max(round(hours * 3600 / TAKE_SECONDS), 1)
    hearing = open_hearing(CAUSAL, out)
    takes = _takes(load_library(data), voices, paired_audio, hearing, count, seed)
    with scratch_in(out) as folder:
        files = [folder / f"{number}.npz" for number in range(count)]
        for path, take in zip(files, takes, strict=True):
            save_take(path, take)
        pack(out, Description("starter", list(STYLES), _LICENCE, _CREDITS), files, fit_spline_codec)


def _takes(
    library: Library,
    voices: list[list[np.ndarray]],
    paired_audio: list[Path],
    hearing: Hearing,
    count: int,
    seed: int,
) -> Iterator[Take]:
    choreographer, styles = Choreographer(library), list(STYLES)
    for number in trange(count, desc="takes"):
        rng = np.random.default_rng([seed, number])
        if number % round(1 / _PAIRED_SHARE) == 1:
            which = number // round(1 / _PAIRED_SHARE) % len(PAIRED_TAKES)
            name, style = list(PAIRED_TAKES.items())[which]
            audio, poses = (
                read_audio(paired_audio[which]),
                choreographer.planted(library.talk[name]),
            )
            speaker, heard = (
                speaker_vector(styles, style),
                hear(hearing, in_a_random_room(audio, rng)),
            )
        else:
            audio = speech.monologue(voices[rng.integers(len(voices))], TAKE_SECONDS, rng)
            spoken = speaking(loudness(audio))
            blend = np.eye(len(styles))[rng.integers(len(styles))]
            if rng.random() < 0.15:
                blend = rng.dirichlet(np.ones(len(styles)))
            intensity = 1.0 if rng.random() < 0.6 else rng.uniform(0, 2)
            cues = _cues(spoken, rng) if rng.random() < 0.4 else []
            words = [Word(EXAMPLES[name][0], frame / FPS, frame / FPS) for frame, name in cues]
            heard = hear(hearing, in_a_random_room(audio, rng), words)
            beats = np.flatnonzero(heard[:, FEATURES.index("beat")] == 1)
            poses = choreographer.perform(spoken, beats, blend, intensity, cues, rng)
            speaker = speaker_vector(styles, dict(zip(styles, blend, strict=True)), intensity)
        yield paired(spline_rows(body.to_motion(poses)), heard, TOKEN_FRAMES, speaker)


def _cues(spoken: np.ndarray, rng: np.random.Generator) -> list[tuple[int, str]]:
    """Frames at which a word that calls for a gesture reaches the model, and that gesture.

    The audio features carry no phonemes, so such a word can be laid on any syllable. Half of them
    come late, as from a recogniser, and some are dropped, which leaves no gesture.
    """
    cues, frame = [], int(rng.integers(4 * FPS))
    while (later := np.flatnonzero(spoken[frame:])).size:
        frame += int(later[0] + (rng.integers(round(0.7 * FPS)) if rng.random() < 0.5 else 0))
        if frame + WORD_FRAMES < len(spoken) and rng.random() > 0.1:
            cues.append((frame, str(rng.choice(list(EXAMPLES)))))
        frame += int(rng.uniform(0.6, 4.5) * WORD_FRAMES)
    return cues
