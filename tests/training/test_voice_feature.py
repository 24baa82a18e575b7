"""The engine's voice feature, against the phrases and the noise that the corpus is made with."""

import numpy as np
import pytest

from core.test_features import features
from cospeech.speech.features import FEATURES
from cospeech_training.data.accents import loudness, speaking
from cospeech_training.data.acoustics import room_noise

VOICE = FEATURES.index("voice")


def test_voice_is_heard_within_phrases_and_not_between(voice):
    heard = features(voice)[:, VOICE]
    spoken = speaking(loudness(voice))[: len(heard)]
    assert heard[spoken].mean() > 0.7
    assert heard[~spoken].mean() < 0.1


@pytest.mark.parametrize("level", [0, 0.001, 0.1])
def test_steady_noise_is_not_voice(level):
    noise = level * room_noise(160000, np.random.default_rng(1))
    assert features(noise)[:, VOICE].mean() < 0.01
