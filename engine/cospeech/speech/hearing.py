"""All that a model hears: features of the audio, then word values, a row a frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from cospeech.speech import foresight, prosody
from cospeech.speech.features import (
    FEATURES,
    FeatureExtractor,
    extract_together,
    first_sample,
    whole_frames,
)
from cospeech.speech.words import Word, WordTable, WordTrack

WINDOW_FRAMES = 120
_SYLLABLE_SECONDS = 0.21
_STRONG_STRESS = 0.62  # of the strongest syllables in ordinary speech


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
    @property
    def foresight(self) -> int: ...  # frames by which `foresee` looks ahead
    def extractor(self, seed: int = 0) -> Extractor: ...
    def extract_together(
        self, extractors: Sequence[Any], blocks: Sequence[np.ndarray], first_frames: Sequence[int]
    ) -> np.ndarray: ...  # (streams, frames, features), for blocks of equally many frames
    def word_track(self) -> Track: ...
    def prosody(self, features: np.ndarray) -> Prosody: ...
    def foresee(self, features: np.ndarray, sighted: np.ndarray, known: np.ndarray) -> None: ...
    def go_back(self, extractor: Any, row: np.ndarray) -> None: ...


class WithoutForesight:
    """For a hearing whose rows hold nothing of the future."""

    foresight = 0

    def foresee(self, features: np.ndarray, sighted: np.ndarray, known: np.ndarray) -> None:
        """There is nothing to fill in."""

    def go_back(self, extractor: Any, row: np.ndarray) -> None:
        """It hears too little beyond the frames in hand for that to matter."""


class NoWords:
    """The word track of a model that hears only audio."""

    def add(self, words: Iterable[Word], earliest_frame: int = 0) -> None: ...
    def drop_from(self, frame: int) -> None: ...
    def vectors(self, first_frame: int, count: int) -> np.ndarray:
        return np.zeros((count, 0), np.float32)


class ProsodyHearing:
    """The starter's: stress, pitch and liveliness, and what is coming where that is known."""

    feature_count = prosody.DICE.stop
    words_cue_gestures = True
    foresee = staticmethod(foresight.foresee)
    foresight = foresight.FRAMES
    extract_together = staticmethod(prosody.extract_together)
    go_back = staticmethod(prosody.ProsodyExtractor.go_back_to)

    def extractor(self, seed: int = 0) -> prosody.ProsodyExtractor:
        return prosody.ProsodyExtractor(seed)

    def word_track(self) -> NoWords:
        return NoWords()

    def prosody(self, features: np.ndarray) -> Prosody:
        names = "voice", "since_beat", "stress", "pitch"
        voice, since_beat, stress, pitch = (features[..., prosody.COLUMN[n]] for n in names)
        stress = np.minimum(stress / _STRONG_STRESS, 1) * (since_beat < _SYLLABLE_SECONDS)
        return Prosody(voice > 0, stress, pitch)


@dataclass(frozen=True, eq=False)
class CausalHearing(WithoutForesight):
    """Of the models that release 0.1.0 trained: features with no look-ahead, and a word table."""

    table: WordTable
    feature_count = len(FEATURES)
    words_cue_gestures = True
    extract_together = staticmethod(extract_together)

    def extractor(self, seed: int = 0) -> FeatureExtractor:
        return FeatureExtractor()

    def word_track(self) -> WordTrack:
        return WordTrack(self.table)

    def prosody(self, features: np.ndarray) -> Prosody:
        voice, beat, pitch = (features[..., FEATURES.index(n)] for n in ("voice", "beat", "pitch"))
        return Prosody(voice > 0, np.where(beat > 0.15, np.float32(0.5), 0), pitch / 2.5)


def hear(
    hearing: Hearing,
    audio: np.ndarray,
    words: Iterable[Word] = (),
    seed: int = 0,
    sighted: np.ndarray | bool = True,
) -> np.ndarray:
    """(whole frames, values) for a recording, as a stream hears it.

    `sighted` says, for all frames or for each, whether the speech is known ahead.
    """
    extractor, track = hearing.extractor(seed), hearing.word_track()
    count = whole_frames(len(audio))
    track.add(words)
    features = np.empty((count, hearing.feature_count), np.float32)
    for at in range(0, count, WINDOW_FRAMES):
        end = min(at + WINDOW_FRAMES, count)
        features[at:end] = extractor.extract(audio[first_sample(at) : first_sample(end)], at)
    hearing.foresee(features[None], np.broadcast_to(sighted, (1, count)), np.array([count]))
    return np.concatenate([features, track.vectors(0, count)], 1)
