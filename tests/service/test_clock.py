import numpy as np
import pytest

from cospeech.audio.resampler import Resampler
from cospeech.service.clock import FrameClock
from cospeech.speech.features import first_sample
from service.harness import RATE
from service.simulation import Simulation


@pytest.mark.parametrize("speed", [0.999, 1.001])
def test_an_hour_of_drift_leaves_poses_within_a_frame_of_their_audio(speed):
    frames = np.arange(3600 * 30)
    complete = np.ceil(first_sample(frames + 1) / 160) * 160 / RATE / speed  # in 10 ms blocks
    arrivals = complete + np.random.default_rng(0).exponential(0.001, len(frames))
    clock, published = FrameClock(0), []
    for frame, arrival in enumerate(arrivals.tolist()):
        clock.audio_arrived(frame, arrival, hop=1)
        published.append(max(clock.due(frame), arrival))
        clock.follow()
    assert (published - complete).max() < 1 / 30
    assert np.percentile(np.abs(np.diff(published) - 1 / 30), 99) < 0.005


@pytest.mark.parametrize("speed", [0.98, 1.02])
def test_an_agent_adds_and_drops_no_sample_for_drift(model, speech, speed):
    """Twenty times the drift, so that seconds show it."""
    simulation = Simulation(model)
    for chunk in np.split(speech[: 12 * RATE], 600):
        simulation.run(0.02 / speed)
        simulation.send("audio", chunk)
    assert simulation.stage.agents["default"].stream.samples == 12 * RATE
    assert len(simulation.poses["default"]) == pytest.approx(12 * 30, abs=3)


def test_resampling_in_chunks_keeps_pitch_and_length():
    tone = np.sin(2 * np.pi * 440 * np.arange(60 * 44100) / 44100).astype(np.float32)
    resampler = Resampler(44100)
    parts = [resampler.convert(chunk) for chunk in np.array_split(tone, 2999)]
    result = np.concatenate([*parts, resampler.convert(tone[:0], last=True)])
    expected = np.sin(2 * np.pi * 440 * np.arange(60 * RATE) / RATE)
    np.testing.assert_allclose(result[50:-50], expected[50:-50], atol=0.01)
