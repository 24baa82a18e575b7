"""Training of the speech detector."""

import numpy as np
import pytest
import torch

from cospeech.onnx_session import cpu_session
from cospeech_training.speech_detector import disguises, network, scenes
from cospeech_training.speech_detector.evaluate import figures
from cospeech_training.speech_detector.train import train


def test_a_trained_network_exports_whole_for_any_batch(voice, tmp_path):
    rng = np.random.default_rng(0)
    clips = scenes.make_clips([[voice]], None, count=3, seed=0)
    trained = train(clips, 2, rng)
    network.export(trained, tmp_path / "detector.onnx")
    inputs = torch.from_numpy(scenes.draw_scenes(clips, 3, rng)[0][:, None]), *network.start(3)
    feed = {name: x.numpy() for name, x in zip(["bands", "past", "memory"], inputs, strict=True)}
    exported = cpu_session(tmp_path / "detector.onnx").run(None, feed)
    for ours, theirs in zip(trained(*inputs), exported, strict=True):
        np.testing.assert_allclose(ours.detach(), theirs, atol=2e-3)


def test_the_target_holds_through_a_gap_and_lets_go_after_the_phrase():
    audible = np.zeros((1, 80), bool)
    audible[0, 10:20] = audible[0, 26:40] = True
    (speech,), (weights,) = scenes.targets(audible)
    assert np.array_equal(np.flatnonzero(speech), np.arange(10, 48))
    assert np.array_equal(np.flatnonzero(weights == 0), [10, *range(48, 54)])


def test_stretching_keeps_the_pitch():
    tone = np.sin(2 * np.pi * 150 * np.arange(16000) / 16000).astype(np.float32)
    longer = disguises._stretched(tone, 1.5, drawl=0)
    assert len(longer) == pytest.approx(24000, rel=0.02)
    assert np.abs(np.fft.rfft(longer)).argmax() * 16000 / len(longer) == pytest.approx(150, abs=1)


def test_figures_count_a_late_start():
    audio = np.pad(np.sin(np.arange(16000) / 4), 16000)
    answer = (np.arange(90) >= 33) & (np.arange(90) < 60)
    result = figures([answer], [audio])
    assert (result.on, result.starts_a_minute, result.delay, result.unheard) == (0.3, 20, 3, 0)
