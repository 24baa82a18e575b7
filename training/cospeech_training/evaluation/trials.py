"""The test speech, in the conditions that a model must cope with, and the motion that it gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cospeech.audio.files import AUDIO_SUFFIXES, read_audio
from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech.perform.schedule import Schedule
from cospeech.perform.stream import GestureStream, pull_together
from cospeech.pose.motion import Motion
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.transcripts import read_words
from cospeech.speech.words import Word
from cospeech_training.data.accents import loudness
from cospeech_training.data.acoustics import reverberant, room_noise, speech_level

LEAD_SECONDS = 2
TAIL_SECONDS = 4
# Speech level in dBFS, and noise below it in dB. Noisy rooms also echo.
CONDITIONS = {
    "loud, clean": (-16, None),
    "quiet, clean": (-50, None),
    "loud, noisy": (-16, 12),
    "quiet, noisy": (-50, 12),
}


@dataclass(frozen=True, eq=False)
class Trial:
    group: str  # the recording's folder: its voice, or the gesture that its words call for
    condition: str
    audio: np.ndarray
    levels: np.ndarray  # loudness of the clean speech, for its phrases and accents
    words: list[Word] = field(default_factory=list)


def recordings(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in AUDIO_SUFFIXES)


def speech_trials(folder: Path) -> list[Trial]:
    """Every recording in every condition, between silences."""
    if not (paths := recordings(folder)):
        raise UserError(f"{folder} holds no audio; docs/evaluation.md gives the layout")
    return [trial(path, name, n) for n, path in enumerate(paths) for name in CONDITIONS]


def word_trials(folder: Path) -> list[Trial]:
    """Every recording in one condition, in turn."""
    names = list(CONDITIONS)
    return [trial(path, names[n // 2 % len(names)], n) for n, path in enumerate(recordings(folder))]


def trial(path: Path, condition: str, seed: int) -> Trial:
    speech = read_audio(path)
    clean = np.pad(
        speech / speech_level(speech), np.array([LEAD_SECONDS, TAIL_SECONDS]) * SAMPLE_RATE
    )
    level, noise_below = CONDITIONS[condition]
    audio, rng = clean, np.random.default_rng(seed)
    if noise_below:
        noise = room_noise(len(clean), rng) * 10 ** (-noise_below / 20)
        audio = reverberant(clean, 0.3, rng) + noise
    transcript = path.with_suffix(".tsv")
    words = [
        Word(word.text, word.start + LEAD_SECONDS, word.end + LEAD_SECONDS)
        for word in (read_words(transcript) if transcript.exists() else [])
    ]
    return Trial(path.parent.name, condition, audio * 10 ** (level / 20), loudness(clean), words)


def quiet_trials(seconds: int = 20) -> Iterator[Trial]:
    """Digital silence, and steady noise from faint to loud."""
    for seed, level in enumerate([-np.inf, -65, -55, -45, -35, -25]):
        audio = room_noise(seconds * SAMPLE_RATE, np.random.default_rng(seed)) * 10 ** (level / 20)
        yield Trial("quiet", f"{level} dBFS", audio, loudness(audio))


def perform(
    model: Model,
    schedule: Schedule,
    trials: list[Trial],
    first_seed: int = 0,
    style: str | None = None,
    intensity: float = 1.0,
) -> list[Motion]:
    """A motion for each trial, with a frame for each of its levels."""
    streams = [GestureStream(model, schedule, first_seed + n) for n in range(len(trials))]
    for stream, one in zip(streams, trials, strict=True):
        stream.set_style(style, intensity)
        stream.push_words(one.words)
        stream.push_audio(one.audio)
        stream.finish()
    motions = pull_together(streams)
    return [
        replace(motion[: len(one.levels)], events=motion.events)
        for motion, one in zip(motions, trials, strict=True)
    ]
