"""The corpus's speech: clean utterances of many voices, strung into takes."""

import tomllib
from importlib import resources
from itertools import cycle
from pathlib import Path

import numpy as np
import soxr
from tqdm import tqdm

from cospeech.audio.files import read_audio, write_wav
from cospeech.speech.features import SAMPLE_RATE, first_sample
from cospeech_training.corpus import kokoro
from cospeech_training.corpus.voices import Phone, Recording, record
from cospeech_training.data.accents import loudness, runs, speaking

_TEXT = tomllib.loads(resources.files(__package__).joinpath("sentences.toml").read_text("utf-8"))
_KOKORO_ENGLISH, _KOKORO_OTHERS = (_TEXT["kokoro"][key].split() for key in ("english", "others"))
# How many recordings each voice makes, of about 6 s each. Kokoro is by far the slowest to run.
_RECORDINGS = {
    **dict.fromkeys(_KOKORO_ENGLISH, 2),
    **dict.fromkeys(["en_US-john-medium", "en_US-ljspeech-medium"], 20),
    **dict.fromkeys(["en-us+m1", "en+f2", "en-us+f3"], 8),
    **dict.fromkeys(_KOKORO_OTHERS, 1),
}
_RECORDING_LETTERS = 80  # Lines are added to a recording until it has this many.
_LJ_SPEECH = [f"speech/ljspeech/LJ001-{number:04}.flac" for number in range(1, 25)]


def training_voices(data: Path, cache: Path) -> list[list[np.ndarray]]:
    """For each voice, its utterances. The first voice is real: LJ Speech."""
    voices = [[read_audio(data / name) for name in _LJ_SPEECH]]
    voices += [[audio for audio, _ in own] for own in training_recordings(data, cache).values()]
    return [[utterance for audio in own for utterance in _utterances(audio)] for own in voices]


def training_recordings(data: Path, cache: Path) -> dict[str, list[Recording]]:
    """Each synthetic voice's recordings. Those that `cache` lacks are made and kept there."""
    recordings: dict[str, list[Recording]] = {voice: [] for voice in _RECORDINGS}
    for voice, number, text, speed in tqdm(_script(), "voices"):
        path = cache / voice / f"{number}.wav"
        if not path.exists():
            audio, phones = record(voice, text, data, speed)
            rows = [f"{start:.3f}\t{end:.3f}\t{symbol}\n" for start, end, symbol in phones]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".tsv").write_text("".join(rows), "utf-8")
            write_wav(path, audio)  # Written last, so that an interrupted run can resume.
        recordings[voice].append(read_recording(path))
    return recordings


def read_recording(path: Path) -> Recording:
    """A WAV file of the cache, with the phones in the .tsv file beside it."""
    rows = map(str.split, path.with_suffix(".tsv").read_text("utf-8").splitlines())
    phones = [Phone(float(start), float(end), symbol) for start, end, symbol in rows]
    return Recording(read_audio(path), phones)


def _script() -> list[tuple[str, int, str, float]]:
    """The voice, number, text and speed of each recording. The lines are dealt out in turn."""
    rng = np.random.default_rng(0)
    texts = {"en": _TEXT["training"], **_TEXT["translated"]}
    lines = {key: cycle(rng.permutation(text.strip().splitlines())) for key, text in texts.items()}
    script = []
    for voice, count in _RECORDINGS.items():
        own = lines.get(kokoro.language(voice) if voice in _KOKORO_OTHERS else "en", lines["en"])
        for number in range(count):
            text = str(next(own))
            while len(text) < _RECORDING_LETTERS:
                text += f" {next(own)}"
            script.append((voice, number, text, rng.uniform(0.85, 1.25)))
    return script


def _utterances(audio: np.ndarray) -> list[np.ndarray]:
    spans = runs(speaking(loudness(audio), longest_gap=12))
    return [
        audio[first_sample(max(start - 1, 0)) : first_sample(end + 2)]
        for start, end in spans
        if end - start > 6
    ]


def monologue(voice: list[np.ndarray], seconds: float, rng: np.random.Generator) -> np.ndarray:
    """Utterances of one voice, at a new pitch and rate, between pauses short and long."""
    parts = [np.zeros(int(rng.uniform(0, 3) * SAMPLE_RATE), np.float32)]
    while sum(map(len, parts)) < 1.3 * seconds * SAMPLE_RATE:
        utterance = voice[rng.integers(len(voice))]
        if rng.random() < 0.1:  # cut off, as by an interruption
            utterance = utterance[: int(rng.uniform(0.4, 2) * SAMPLE_RATE)]
        pause = rng.uniform(1.5, 6) if rng.random() < 0.3 else rng.uniform(0.05, 0.9)
        parts += [utterance * rng.uniform(0.6, 1), np.zeros(int(pause * SAMPLE_RATE), np.float32)]
    faster = SAMPLE_RATE * rng.uniform(0.8, 1.25)
    audio = soxr.resample(np.concatenate(parts), faster, SAMPLE_RATE, "LQ")
    return audio[: int(seconds * SAMPLE_RATE)]
