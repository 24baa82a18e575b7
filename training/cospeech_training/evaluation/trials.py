"""The test folder's recordings, in the conditions that a model must cope with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np

from cospeech.audio.files import AUDIO_SUFFIXES, read_audio
from cospeech.errors import UserError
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
    "quiet, noisy": (-50, 12),
    "quiet, clean": (-50, None),
    "loud, noisy": (-16, 12),
}
_ORDINARY_LEVEL = -22  # dBFS
_SOUND_LEVELS = (-20, -32)
_SOUND_SECONDS = 8  # of each recording
_MUSIC_BELOW = 10  # dB under the speech


@dataclass(frozen=True, eq=False)
class Trial:
    group: str  # the recording's folder: its voice, or the gesture that its words call for
    condition: str
    audio: np.ndarray
    levels: np.ndarray  # loudness of the clean speech, for its phrases and accents
    words: list[Word] = field(default_factory=list)


def recordings(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in AUDIO_SUFFIXES)


def at_level(audio: np.ndarray, dbfs: float) -> np.ndarray:
    """The level is that of the audio while it sounds."""
    return audio * (10 ** (dbfs / 20) / speech_level(audio))


def _read_sound(path: Path) -> np.ndarray:
    audio = read_audio(path)
    if not audio.any():
        raise UserError(f"{path} is silent; take it out of the test folder")
    return audio


def plain_trial(group: str, audio: np.ndarray) -> Trial:
    return Trial(group, "", audio, loudness(audio))


def file_trials(folder: Path, tail_seconds: float = 0) -> list[Trial]:
    """Every recording from time zero, as a user's file is, at an ordinary level."""
    trials, tail = [], (0, round(tail_seconds * SAMPLE_RATE))
    for path in recordings(folder):
        audio = np.pad(at_level(_read_sound(path), _ORDINARY_LEVEL), tail)
        trials.append(plain_trial(path.parent.name, audio))
    return trials


def speech_trials(folder: Path) -> list[Trial]:
    """Every recording between silences, twice: loud and quiet, and one of the two noisy."""
    names, trials = list(CONDITIONS), []
    for number, path in enumerate(recordings(folder)):
        padding = np.array([LEAD_SECONDS, TAIL_SECONDS]) * SAMPLE_RATE
        clean = np.pad(at_level(_read_sound(path), 0), padding)
        for condition in names[2:] if number % 2 else names[:2]:
            audio = _in_condition(clean, condition, np.random.default_rng(number))
            trials.append(Trial(path.parent.name, condition, audio, loudness(clean)))
    return trials


def _in_condition(audio: np.ndarray, condition: str, rng: np.random.Generator) -> np.ndarray:
    level, noise_below = CONDITIONS[condition]
    if noise_below:
        noise = room_noise(len(audio), rng) * 10 ** (-noise_below / 20)
        audio = reverberant(audio, 0.3, rng) + noise
    return audio * 10 ** (level / 20)


def word_trials(folder: Path) -> list[Trial]:
    """Each transcript over silence. Its folder names a gesture, and its second row calls for it."""
    trials = []
    for path in sorted(folder.rglob("*.tsv")):
        words = read_words(path)
        if len(words) < 2:
            raise UserError(f"{path} has no second row; put the trigger there")
        audio = np.zeros(round(max(words[-1].end, words[1].end + 2) * SAMPLE_RATE), np.float32)
        trials.append(Trial(path.parent.name, "", audio, loudness(audio), words))
    return trials


def quiet_trials(seconds: int = 20) -> Iterator[Trial]:
    """Digital silence, and steady noise from faint to loud."""
    for seed, level in enumerate([-np.inf, -65, -55, -45, -35, -25]):
        audio = room_noise(seconds * SAMPLE_RATE, np.random.default_rng(seed)) * 10 ** (level / 20)
        yield plain_trial("quiet", audio)


def sound_trials(folder: Path) -> list[Trial]:
    """The loudest stretch of every recording, at each of two levels in turn."""
    trials = []
    for path, level in zip(recordings(folder), cycle(_SOUND_LEVELS)):
        audio = at_level(_loudest(_read_sound(path), _SOUND_SECONDS * SAMPLE_RATE), level)
        trials.append(plain_trial(path.parent.name, audio.clip(-1, 1)))
    return trials


def _loudest(audio: np.ndarray, samples: int) -> np.ndarray:
    """This many samples, or the whole of a shorter recording."""
    if len(audio) <= samples:
        return audio
    energy = np.cumsum(audio**2, dtype=np.float64)
    return audio[(energy[samples:] - energy[:-samples]).argmax() :][:samples]


def over_music(speech: Sequence[Trial], music: Sequence[Path]) -> list[Trial]:
    """Each trial over a bed of one of the pieces."""
    trials = []
    for number, trial in enumerate(speech):
        piece = _read_sound(music[number * len(music) // len(speech)])
        bed = np.resize(_loudest(piece, len(trial.audio)), len(trial.audio))
        audio = trial.audio + at_level(bed, _ORDINARY_LEVEL - _MUSIC_BELOW)
        trials.append(Trial(trial.group, "music", audio, trial.levels))
    return trials


def some_trials(trials: Sequence[Trial], count: int) -> list[Trial]:
    """Spread over the voices and conditions."""
    picks = np.random.default_rng(0).permutation(len(trials))[:count]
    return [trials[index] for index in sorted(picks)]


def one_of_each_voice(trials: Sequence[Trial]) -> list[Trial]:
    return list({trial.group: trial for trial in reversed(trials)}.values())[::-1]
