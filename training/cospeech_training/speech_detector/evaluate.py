"""How the engine's detector does on recordings."""

from typing import NamedTuple

import numpy as np

from cospeech.speech.detector import DetectorState, is_speech
from cospeech.speech.features import FeatureExtractor, first_sample, power_spectra, whole_frames
from cospeech_client.wire import FPS
from cospeech_training.data.accents import loudness, runs, speaking


class Figures(NamedTuple):
    """The first two judge other sound, and the rest judge speech."""

    on: float  # share of all frames
    starts_a_minute: float
    on_in_phrases: float  # share of the frames in phrases, as their loudness marks them
    delay: float  # median frames missed at the start of a recording's first phrase
    unheard: int  # recordings in whose phrases it never came on

    def __str__(self) -> str:
        return (
            f"on in {self.on:.2%} of frames, {self.starts_a_minute:.1f} starts a minute; "
            f"on in {self.on_in_phrases:.1%} of the loud stretches, {self.delay:.0f} frames late, "
            f"never on in {self.unheard} files"
        )


def detect(audio: np.ndarray) -> np.ndarray:
    """(frames,) True where the detector hears speech."""
    whole = audio[: first_sample(whole_frames(len(audio)))].astype(np.float32)
    return is_speech([DetectorState()], power_spectra([FeatureExtractor()], [whole], [0])[1])[0]


def figures(answers: list[np.ndarray], clean: list[np.ndarray]) -> Figures:
    """`clean` are the recordings before any noise was added, which show where the phrases are."""
    phrases = [speaking(loudness(audio)) for audio in clean]
    found = [answer & phrase for answer, phrase in zip(answers, phrases, strict=True)]
    delays = [
        np.append(hits, True).argmax() - phrase.argmax()
        for hits, phrase in zip(found, phrases, strict=True)
    ]
    frames = np.concatenate(answers)
    return Figures(
        float(frames.mean()),
        sum(len(runs(answer)) for answer in answers) / (len(frames) / FPS / 60),
        float(np.concatenate(found).sum() / np.concatenate(phrases).sum()),
        float(np.median(delays)),
        sum(not hits.any() for hits in found),
    )
