"""The corpus's speech: clean utterances, strung into takes, and the held-out test set."""

import tomllib
from importlib import resources
from pathlib import Path

import numpy as np
import soxr
from tqdm import tqdm

from cospeech.audio.files import read_audio, write_wav
from cospeech.speech.features import SAMPLE_RATE, first_sample
from cospeech_training.corpus.voices import speak
from cospeech_training.data.accents import loudness, runs, speaking

_TEXT = tomllib.loads(resources.files(__package__).joinpath("sentences.toml").read_text("utf-8"))
_TRAINING_VOICES = ["en_US-john-medium", "en_US-ljspeech-medium", "en-us+m1", "en+f2", "en-us+f3"]


def training_voices(recordings: list[list[Path]], cache: Path) -> list[list[np.ndarray]]:
    """For each voice, recorded or synthetic, its utterances."""
    lines = _TEXT["training"].strip().splitlines()
    synthetic = [[cache / f"{v}-{n}.wav" for n in range(len(lines))] for v in _TRAINING_VOICES]
    for voice, paths in zip(tqdm(_TRAINING_VOICES, "voices"), synthetic, strict=True):
        for line, path in zip(lines, paths, strict=True):
            if not path.exists():
                write_wav(path, speak(voice, line))
    return [
        [utterance for path in paths for utterance in _utterances(read_audio(path))]
        for paths in recordings + synthetic
    ]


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


def write_test_set(recordings: list[Path], folder: Path) -> None:
    """Voices left out of training, in the layout that `cospeech evaluate` reads."""
    for path in recordings:
        write_wav(folder / "speech" / "librispeech" / f"{path.stem}.wav", read_audio(path))
    for voice, text in tqdm(_TEXT["test"].items(), "test voices"):
        for number, line in enumerate(text.strip().splitlines()):
            if not (path := folder / "speech" / voice / f"{number}.wav").exists():
                write_wav(path, speak(voice, line))

    test = dict(_TEXT["word_test"])
    voices, openings, closings = (test.pop(key) for key in ("voices", "openings", "closings"))
    spoken: dict[tuple[str, str], np.ndarray] = {}
    for gesture, phrases in tqdm(test.items(), "test words"):
        for number, phrase in enumerate(phrases):
            if (path := folder / "words" / gesture / f"{number}.wav").exists():
                continue
            # Spoken clause by clause, which gives each clause's exact time.
            voice = voices[number % len(voices)]
            clauses = [openings[number % len(openings)], phrase, closings[number // 2 % 2]]
            for clause in clauses:
                if (voice, clause) not in spoken:
                    spoken[voice, clause] = np.concatenate(_utterances(speak(voice, clause)))
            parts = [spoken[voice, clause] for clause in clauses]
            times = np.cumsum([0, *map(len, parts)]) / SAMPLE_RATE
            rows = [f"{times[n]:.2f}\t{times[n + 1]:.2f}\t{c}\n" for n, c in enumerate(clauses)]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".tsv").write_text("".join(rows), "utf-8")
            write_wav(path, np.concatenate(parts))
