"""All that a model hears: features of the audio, then word values, a row a frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from cospeech.speech.features import (
    FEATURES,
    FeatureExtractor,
    extract_together,
    first_sample,
    whole_frames,
)
from cospeech.speech.words import Word, WordTable, WordTrack

WINDOW_FRAMES = 120


class Prosody(NamedTuple):
    """What the layers are told of each frame. `perform/layer.py` describes the three."""

    voice: np.ndarray
    stress: np.ndarray
    pitch: np.ndarray


class Extractor(Protocol):
    def extract(self, samples: np.ndarray, first_frame: int) -> np.ndarray: ...


class Track(Protocol):
    def add(self, words: Iterable[Word], earliest_frame: int = 0) -> None: ...
    def drop_from(self, frame: int) -> None: ...
    def vectors(self, first_frame: int, count: int) -> np.ndarray: ...


class Hearing(Protocol):
    @property
    def feature_count(self) -> int: ...
    @property
    def words_cue_gestures(self) -> bool: ...  # and do nothing else, so a library can take over
    def extractor(self) -> Extractor: ...
    def extract_together(
        self, extractors: Sequence[Any], blocks: Sequence[np.ndarray], first_frames: Sequence[int]
    ) -> np.ndarray: ...  # (streams, frames, features), for blocks of equally many frames
    def word_track(self) -> Track: ...
    def prosody(self, features: np.ndarray) -> Prosody: ...


@dataclass(frozen=True, eq=False)
class CausalHearing:
    """The starter's: cheap features with no look-ahead, and a small word table."""

    table: WordTable
    feature_count = len(FEATURES)
    words_cue_gestures = True
    extract_together = staticmethod(extract_together)

    def extractor(self) -> FeatureExtractor:
        return FeatureExtractor()

    def word_track(self) -> WordTrack:
        return WordTrack(self.table)

    def prosody(self, features: np.ndarray) -> Prosody:
        voice, beat, pitch = (features[..., FEATURES.index(n)] for n in ("voice", "beat", "pitch"))
        return Prosody(voice > 0, np.where(beat > 0.15, np.float32(0.5), 0), pitch / 2.5)


def hear(hearing: Hearing, audio: np.ndarray, words: Iterable[Word] = ()) -> np.ndarray:
    """(whole frames, values) for a recording, as a stream in window mode hears it."""
    extractor, track, count = hearing.extractor(), hearing.word_track(), whole_frames(len(audio))
    track.add(words)
    features = np.empty((count, hearing.feature_count), np.float32)
    for at in range(0, count, WINDOW_FRAMES):
        end = min(at + WINDOW_FRAMES, count)
        features[at:end] = extractor.extract(audio[first_sample(at) : first_sample(end)], at)
    return np.concatenate([features, track.vectors(0, count)], 1)
