"""Spectrum, prosody and onsets: against the authors' values, and on signals of known make."""

import numpy as np
import pytest

from cospeech.audio.files import read_audio
from cospeech.speech.features import SAMPLE_RATE, first_sample
from cospeech.speech.paper import PaperHearing, onsets, spectrum
from cospeech.speech.paper.prosody import prosody

SECOND = np.arange(SAMPLE_RATE) / SAMPLE_RATE


@pytest.fixture(scope="module")
def reference(shared):
    folder = shared / "reference"
    return read_audio(folder / "speech.wav"), dict(np.load(folder / "features.npz"))


def correlations(ours, theirs):
    return np.array([np.corrcoef(a, b)[0, 1] for a, b in zip(ours.T, theirs.T, strict=True)])


def f1_within_a_frame(ours, theirs):
    near = np.abs(ours[:, None] - theirs) <= 1
    return 2 * min(near.any(0).sum(), near.any(1).sum()) / (len(ours) + len(theirs))


def voiced(hz):
    phase = 2 * np.pi * np.cumsum(np.broadcast_to(hz, SAMPLE_RATE)) / SAMPLE_RATE
    return sum(np.sin(k * phase) / k for k in range(1, 6)).astype(np.float32) / 4


def test_spectrum_matches_the_authors_at_their_hop(reference):
    audio, theirs = reference
    power = spectrum.mel_power(audio, np.arange(0, len(audio), 533))
    np.testing.assert_allclose(spectrum.log_mel(power), theirs["log_mel"], rtol=0, atol=1e-3)
    np.testing.assert_allclose(spectrum.mfcc(power, power.max()), theirs["mfcc"], rtol=0, atol=1e-3)


def test_prosody_matches_the_authors(reference):
    audio, theirs = reference
    ours = prosody(audio, 0, len(theirs["prosody"]), np.abs(audio).max())
    assert correlations(ours, theirs["prosody"]).min() >= 0.98
    np.testing.assert_allclose(ours.std(0), theirs["prosody"].std(0), rtol=0.03)


def test_onsets_match_the_authors(reference):
    audio, theirs = reference
    content = onsets.high_frequency_content(audio, np.arange(0, len(audio), onsets.HOP))
    seconds = onsets.onset_hops(content, content.max()) * onsets.HOP / SAMPLE_RATE
    np.testing.assert_allclose(seconds, theirs["onset_seconds"], atol=1e-4)


def test_streamed_values_match_the_authors(reference, hearing_folder):
    audio, theirs = reference
    frames = len(theirs["prosody"])
    ours = PaperHearing(hearing_folder).extractor().extract(audio[: first_sample(frames)], 0)
    # Their energy falls to 0 as the file ends; a stream cannot know that it has ended.
    assert correlations(ours[:-1, 104:108], theirs["prosody"][:-1]).min() >= 0.98
    assert correlations(ours[:, :104], np.c_[theirs["mfcc"], theirs["log_mel"]][:-1]).min() >= 0.98
    their_frames = (theirs["onset_seconds"] * 30).astype(int)
    assert f1_within_a_frame(np.flatnonzero(ours[:, -1]), their_frames) >= 0.9


@pytest.mark.parametrize(("hz", "band"), [(500, 10), (2000, 35)])  # 7.5 and 25.1 of 45.2 mel
def test_a_tone_falls_in_its_mel_band(hz, band):
    power = spectrum.mel_power(np.sin(2 * np.pi * hz * SECOND), np.array([8000]))
    assert power.argmax() == band


def test_mfcc_is_the_orthonormal_dct_of_80_decibels():
    from scipy.fft import dct

    decibels = np.random.default_rng(0).uniform(-90, 20, (5, 64))
    expected = dct(decibels.clip(-60), norm="ortho")[:, :40]
    np.testing.assert_allclose(spectrum.mfcc(10 ** (decibels / 10), 100), expected, atol=1e-6)


@pytest.mark.parametrize("hz", [80, 123, 220, 550])
def test_pitch_and_energy_of_a_steady_voice(hz):
    audio = voiced(hz)
    energy, _, pitch, _ = prosody(audio, 0, 30, audio.max())[2:-2].T
    np.testing.assert_allclose(np.exp(pitch + 4) - 1, hz, rtol=0.005)
    np.testing.assert_allclose(np.exp(energy + 3), 20 * np.log10(audio.std() / 2e-5), atol=0.1)


def test_pitch_slope_is_per_millisecond():
    audio = voiced(101 * np.exp(SECOND) - 1)  # ln(Hz + 1) rises by 1 a second
    np.testing.assert_allclose(prosody(audio, 0, 30, 0.5)[2:-2, 3], 1e-3, rtol=0.05)


def test_noise_and_faint_tones_have_no_pitch():
    noise = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)
    assert not prosody(noise, 0, 30, 0.5)[:, 2].any()
    assert not prosody(voiced(150) / 100, 0, 30, 0.5)[:, 2].any()
