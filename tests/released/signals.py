"""The input of the golden values. Changing it means making them again with release 0.1.0."""

from itertools import pairwise

import numpy as np

from cospeech.speech.features import first_sample
from cospeech.speech.words import Word

FRAMES = 270
UNEVEN = [0, 1, 2, 9, 70, 71, 200, FRAMES]  # the frames at which chunks begin and end
WORDS = [
    Word("Hello,", 0.4, 0.8),
    Word("the world", 0.9, 1.7),
    Word("No idea!", 2.5, 3.1),
    Word("#", 3.9, 4.4),
    Word("don\u2019t", 5.0, 5.2),
    Word("café", 6.0, 6.4),
    Word("big", 8.5, 8.9),
]


def recording(pcm):
    """9 s from 3 s of 16-bit speech: silence, the speech, noise, then quiet speech over both."""
    speech = pcm / 32768
    noise = np.random.RandomState(0).normal(0, 3e-4, 88000)  # NumPy never changes this generator.
    noise[24000:72000] += 0.08 * speech + 0.01
    return np.concatenate([np.zeros(8000), speech, noise]).astype(np.float32)


def in_chunks(hearing, audio, edges):
    extractor = hearing.extractor()
    return np.concatenate(
        [extractor.extract(audio[first_sample(a) : first_sample(b)], a) for a, b in pairwise(edges)]
    )
