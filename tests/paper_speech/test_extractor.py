from itertools import pairwise

import numpy as np
import pytest

from cospeech.speech.features import first_sample
from cospeech.speech.paper import PaperHearing, spectrum
from cospeech.speech.paper.encoder import WINDOW_SAMPLES, SpeechEncoder
from cospeech.speech.paper.extractor import PITCH_COLUMN, PaperExtractor
from cospeech.speech.paper.prosody import prosody


class Echo(SpeechEncoder):
    """Its one value is the normalised audio where each state begins."""

    def __init__(self):
        pass

    def states(self, audio):
        return np.pad(audio, (0, WINDOW_SAMPLES - len(audio)))[:-400:320, None]


def stream(extractor, audio, edges):
    blocks = pairwise(edges)
    return np.concatenate(
        [extractor.extract(audio[first_sample(a) : first_sample(b)], a) for a, b in blocks]
    )


def room_noise(frames):
    return np.random.default_rng(0).normal(0, 1e-3, first_sample(frames)).astype(np.float32)


@pytest.mark.parametrize("edges", [[0, 1], [0, 120, 121], [0, 7, 9, 200]])
@pytest.mark.parametrize("gain", [0, 1e-30, 1, 1e6])
def test_every_frame_gets_finite_values(hearing_folder, speech, edges, gain):
    hearing = PaperHearing(hearing_folder)
    values = stream(hearing.extractor(), speech * np.float32(gain), edges)
    assert values.shape == (edges[-1], hearing.feature_count) == (edges[-1], 109 + 256)
    assert values.dtype == np.float32
    assert np.isfinite(values).all()


def test_a_long_call_equals_its_windows(speech):
    whole = stream(PaperExtractor(Echo()), speech, [0, 230])
    np.testing.assert_array_equal(whole, stream(PaperExtractor(Echo()), speech, [0, 120, 230]))


def test_blocks_join_up(speech):
    values = stream(PaperExtractor(Echo()), speech, [0, 120, 240])
    mel = spectrum.log_mel(spectrum.mel_power(speech, np.arange(240) * 16000 // 30))
    np.testing.assert_allclose(values[120:237, 40:104], mel[120:237], atol=1e-4)
    whole = prosody(speech, 0, 240, np.abs(speech).max())
    np.testing.assert_allclose(values[120:239, 104:108], whole[120:239], atol=1e-3)
    assert 0.3 < (values[:, PITCH_COLUMN] > 0).mean() < 0.9


def test_a_block_does_not_end_in_a_click():
    tone = np.cos(2 * np.pi * 200 * np.arange(1 - WINDOW_SAMPLES, 1) / 16000).astype(np.float32)
    values = PaperExtractor(Echo()).extract(tone, 0)
    np.testing.assert_allclose(values[-1, :40], values[60, :40], atol=0.1)
    np.testing.assert_allclose(values[-1, 104:108], values[60, 104:108], atol=1e-3)


@pytest.mark.parametrize("first", [0, 108_000 * 4 + 1])  # no drift, even after four hours
def test_onsets_fall_on_their_frames(first):
    audio, bursts = room_noise(240), np.array([20, 70, 121, 200])
    for frame in bursts:
        audio[first_sample(frame) : first_sample(frame + 6)] *= 200
    onsets = np.flatnonzero(PaperExtractor(Echo()).extract(audio, first)[:, -1])
    np.testing.assert_allclose(onsets, bursts, atol=1)


@pytest.mark.parametrize("edges", [[0, 120], [0, 40], [0, 120, 131]])
def test_encoder_states_line_up_with_the_frames(edges):
    ramp = np.linspace(-1e-3, 1e-3, first_sample(edges[-1]), dtype=np.float32)
    heard = stream(PaperExtractor(Echo()), ramp, edges)[edges[-2] : -1, 108]
    centred = ramp - ramp[-WINDOW_SAMPLES:].mean()
    expected = centred[np.arange(edges[-2], edges[-1] - 1) * 16000 // 30] / 0.06
    np.testing.assert_allclose(heard, expected, atol=1e-6)


@pytest.mark.parametrize("gain", [0.1, 1])
def test_speech_reaches_the_encoder_at_unit_variance(speech, gain):
    heard = PaperExtractor(Echo()).extract(speech * np.float32(gain), 0)[:, 108]
    assert 0.6 < heard.std() < 1.2  # interpolation takes a little away


def test_room_noise_stays_quiet_before_speech_and_through_a_long_pause(speech):
    audio = np.concatenate([room_noise(120), speech, room_noise(17 * 120)])
    values = PaperExtractor(Echo()).extract(audio, 0)
    for pause in (values[:120], values[-120:]):
        assert pause[:, 108].std() < 0.03
        assert not pause[:, [PITCH_COLUMN, -1]].any()


def test_audio_that_was_taken_back_is_forgotten(speech):
    interrupted = PaperExtractor(Echo())
    interrupted.extract(speech[: first_sample(120)], 0)
    after = interrupted.extract(room_noise(30), 60)
    expected = stream(PaperExtractor(Echo()), np.r_[speech[:32000], room_noise(30)], [0, 60, 90])
    np.testing.assert_array_equal(after[:, 40:104], expected[60:, 40:104])
