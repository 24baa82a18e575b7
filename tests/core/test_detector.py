"""The speech detector, on the demo's voice and on sounds that the test makes."""

import numpy as np
import pytest

import cospeech
from cospeech.speech.detector import GRAPH, DetectorState, is_speech
from cospeech.speech.features import (
    SAMPLE_RATE,
    FeatureExtractor,
    first_sample,
    power_spectra,
    whole_frames,
)

TIME = np.arange(10 * SAMPLE_RATE) / SAMPLE_RATE


def spectra(audio):
    audio = audio[: first_sample(whole_frames(len(audio)))].astype(np.float32)
    return power_spectra([FeatureExtractor()], [audio], [0])[1]


def detect(audio):
    return is_speech([DetectorState()], spectra(audio))[0]


def loud(audio):
    """The frames within 20 dB of the loudest, below 3 kHz. An opening "s" alone is a hiss."""
    power = spectra(audio)[0, :, :192].sum(1)
    return power > power.max() / 100


def at_level(audio, dbfs):
    return audio / audio.std() * 10 ** (dbfs / 20)


def blows(gap, decay, smoothing):
    rng = np.random.default_rng(0)
    noise = np.convolve(rng.standard_normal(len(TIME)), np.hanning(smoothing), "same")
    onsets = np.cumsum(rng.uniform(0.5, 1.5, 200) * gap)
    since = TIME - np.r_[-9, onsets][np.searchsorted(onsets, TIME)]
    return noise * np.exp(-since / decay)


def tune():
    """Plucked notes in a voice's range, over a held bass note."""
    keys = np.random.default_rng(0).choice([0, 2, 4, 7, 9, 12], 40)[(TIME * 4).astype(int)]
    phase = 2 * np.pi * np.cumsum(196 * 2 ** (keys / 12)) / SAMPLE_RATE
    notes = sum(np.sin(n * phase) / n for n in range(1, 12)) * np.exp(-(TIME % 0.25) * 6)
    return notes + 0.5 * np.sin(2 * np.pi * 98 * TIME)


OTHER_SOUNDS = {
    "typing": lambda: blows(0.14, 0.01, 5),
    "slams": lambda: blows(1.5, 0.12, 40),
    "music": tune,
    "beeps": lambda: np.sin(2 * np.pi * 880 * TIME) * (TIME % 1 > 0.7),
    "hiss": lambda: np.random.default_rng(0).standard_normal(len(TIME)),
}


@pytest.mark.parametrize("dbfs", [-55, -30, -10])
def test_speech_is_heard_at_any_level(voice, dbfs):
    assert detect(at_level(voice, dbfs).clip(-1, 1))[loud(voice)].mean() > 0.93


@pytest.mark.parametrize("kind", OTHER_SOUNDS)
def test_speech_is_heard_over_other_sound(voice, kind):
    bed = np.resize(at_level(OTHER_SOUNDS[kind](), -35), len(voice))
    assert detect(at_level(voice, -25) + bed)[loud(voice)].mean() > 0.9


@pytest.mark.parametrize("dbfs", [-45, -25])
@pytest.mark.parametrize("kind", OTHER_SOUNDS)
def test_other_sound_is_not_speech(kind, dbfs):
    assert not detect(at_level(OTHER_SOUNDS[kind](), dbfs)).any()


def test_one_word_after_a_long_silence_is_heard_promptly_and_then_let_go(voice):
    word = voice[first_sample(loud(voice).argmax()) :][: int(0.4 * SAMPLE_RATE)]
    heard = np.flatnonzero(detect(np.pad(word, (60 * SAMPLE_RATE, 2 * SAMPLE_RATE)))) - 60 * 30
    assert 0 <= heard[0] <= 3
    assert 12 <= heard[-1] <= 12 + 20
    assert np.all(np.diff(heard) == 1)


def test_chunks_and_other_streams_do_not_change_the_answer(voice):
    sounds = [voice[: 6 * SAMPLE_RATE], np.pad(voice, (3 * SAMPLE_RATE, 0)), 0.1 * tune()]
    power = np.concatenate([spectra(sound[: 6 * SAMPLE_RATE]) for sound in sounds])
    alone = np.concatenate([is_speech([DetectorState()], own[None]) for own in power])
    states = [DetectorState() for _ in sounds]
    chunks = np.split(power, [*range(1, 100), 99, 103, 150], 1)  # One of these is empty.
    assert np.array_equal(np.hstack([is_speech(states, chunk) for chunk in chunks]), alone)
    assert 0 < alone.mean() < 1


def test_real_voices_are_heard(shared):
    paths = [*shared.glob("data/speech/librispeech/*.flac"), *shared.glob("data/beat/*.wav")]
    assert paths
    for audio in map(cospeech.read_audio, paths):
        assert detect(audio)[loud(audio)].mean() > 0.9


def test_the_weights_are_small():
    assert GRAPH.stat().st_size < 150_000
