import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech.perform.schedule import AHEAD, LIVE, WINDOW, Schedule
from cospeech.perform.stream import GestureStream, pull_together
from cospeech.pose import measures
from cospeech.pose.motion import concatenate
from cospeech.speech.features import whole_frames
from cospeech.speech.words import Word

RATE = 16000
WORDS = [Word("hello", 0.3, 0.6), Word("I don't know", 2.5, 3.2)]


def speaking(motion):
    """Frames within a quarter of a second of a voice."""
    return np.convolve(motion.channels["voice"][:, 0], np.ones(15), "same") > 0


def run(model, schedule, chunks, seed=0, words=(), style=None, intensity=1.0):
    stream = GestureStream(model, schedule, seed)
    stream.set_style(style, intensity)
    stream.push_words(words)
    parts = []
    for chunk in chunks:
        stream.push_audio(chunk)
        parts.append(stream.pull())
    stream.finish()
    return concatenate([*parts, stream.pull()])


@pytest.mark.parametrize("schedule", [WINDOW, LIVE, Schedule(2, 3)])
@settings(max_examples=3, deadline=None, derandomize=True)
@given(cuts=st.lists(st.integers(0, 70000), min_size=5, max_size=40))
def test_any_chunking_gives_the_same_poses(model, voice, schedule, cuts):
    audio = voice[:70000]
    whole = run(model, schedule, [audio], 3, WORDS)
    streamed = run(model, schedule, np.split(audio, sorted(cuts)), 3, WORDS)
    assert np.array_equal(whole.rotations, streamed.rotations)
    assert np.array_equal(whole.root, streamed.root)
    assert whole.events == streamed.events


@pytest.mark.parametrize("samples", [0, 1, 533, 534, 16000, 64000, 64001])
@pytest.mark.parametrize("schedule", [WINDOW, LIVE])
def test_motion_lasts_as_long_as_the_audio(model, voice, schedule, samples):
    assert 0 <= len(run(model, schedule, [voice[:samples]])) - samples * 30 / RATE < 1.01


@pytest.mark.parametrize("change_at", [29100, 29600, 30200])
def test_live_frames_ignore_later_audio(model, voice, change_at):
    audio = voice[:32000]
    changed = np.append(audio[:change_at], np.zeros(len(audio) - change_at))
    first, second = (run(model, LIVE, [a]).rotations for a in (audio, changed))
    differs = np.flatnonzero((first != second).any((1, 2)))
    assert differs[0] == change_at * 30 // RATE


def test_a_longer_live_hop_keeps_the_plan(model, voice):
    every_frame, every_third = (run(model, Schedule(h, 3), [voice[:48000]]) for h in (1, 3))
    assert np.allclose(every_frame.rotations[2::3], every_third.rotations[2::3], atol=1e-3)


@pytest.mark.parametrize("schedule", [WINDOW, LIVE, AHEAD])
def test_gestures_during_speech_and_idles_after(model, voice, schedule):
    motion = run(model, schedule, [voice, np.zeros(5 * RATE)])
    end = whole_frames(len(voice))
    speed = measures.speed(motion)
    assert 25 < speed[speaking(motion)].mean() < 80
    assert 0.05 < speed[end + 75 :].mean() < 5
    assert measures.largest_arm_step(motion) < 25
    assert measures.foot_speed(motion.positions()) < 1
    assert np.allclose(np.linalg.norm(motion.rotations, axis=-1), 1, atol=1e-5)
    assert ((motion.rotations[1:] * motion.rotations[:-1]).sum(-1) > 0.9).all()


def test_window_seams_are_no_rougher_than_the_rest(model, voice):
    jolt = measures.arm_jolt(run(model, WINDOW, [np.tile(voice, 8)]))
    at_seams = np.isin(np.arange(len(jolt)) % 120, (0, 1, 2))
    assert jolt[at_seams].mean() < 1.5 * jolt[~at_seams].mean()


def test_seeds_styles_and_intensity_change_the_motion(model, voice):
    def wrists(**options):
        return run(model, WINDOW, [np.tile(voice, 4)], **options).positions()[:, measures.WRISTS]

    def travel(**options):
        return np.linalg.norm(np.diff(wrists(**options), axis=0), axis=-1).sum()

    assert np.linalg.norm(wrists(seed=1) - wrists(seed=2), axis=-1).mean() > 0.05
    calm, blend, lively = (
        wrists(style=style)[..., 1].mean() for style in ("calm", "calm=1,lively=1", "lively")
    )
    assert calm < blend < lively
    assert lively - calm > 0.1
    assert travel(intensity=0) < 0.7 * travel(intensity=1) < 0.7 * travel(intensity=2)


def test_a_batch_does_not_change_its_members(model, voice):
    def streams():
        for seed, gain in enumerate((1, 0, -0.3, 0.5)):
            stream = GestureStream(model, LIVE if seed < 3 else AHEAD, seed)
            stream.push_audio(np.zeros(534 * seed))  # puts each at another frame of its token
            stream.pull()
            stream.look((seed - 1, 1.5, 1))
            stream.push_words([Word("[wave] hi" if seed % 2 else "[me] me", 0.8, 1)])
            stream.push_audio(gain * voice[:48000])
            yield stream

    for together, alone in zip(pull_together(list(streams())), streams(), strict=True):
        motion = alone.pull()
        assert np.allclose(together.rotations, motion.rotations, atol=1e-4)
        assert together.events == motion.events != []


def test_wild_samples_give_finite_poses(model):
    audio = np.tile([np.nan, np.inf, 1e30, -1e30, 0.0], 4000)
    assert np.isfinite(run(model, WINDOW, [audio]).rotations).all()


@pytest.mark.parametrize("sampler", ["ddim", "ddpm"])
def test_the_teacher_gestures_too(voice, sampler):
    motion = run(Model(sampler=sampler, steps=25), WINDOW, [voice])
    assert 25 < measures.speed(motion)[speaking(motion)].mean() < 80


@pytest.mark.parametrize(
    ("style", "intensity", "message"),
    [
        ("loud", 1, "choose from natural"),
        ("calm=x", 1, "a=0.7"),
        ({"calm": 0}, 1, "not all 0"),
        ({"calm": float("nan")}, 1, "cannot blend"),
        (None, 3, "0 to 2"),
    ],
)
def test_a_bad_style_names_the_cure(model, style, intensity, message):
    with pytest.raises(UserError, match=message):
        GestureStream(model).set_style(style, intensity)


def test_a_window_waits_for_what_it_looks_ahead_to(model, voice):
    stream = GestureStream(model)
    stream.push_audio(voice[: round(4.8 * RATE) - 1])
    assert not len(stream.pull())
    stream.push_audio(np.zeros(1))
    assert len(stream.pull()) == 120


@pytest.mark.parametrize(("schedule", "early"), [(WINDOW, True), (AHEAD, True), (LIVE, False)])
def test_the_hands_rise_before_speech_only_if_it_is_known_ahead(model, voice, schedule, early):
    audio = np.append(np.zeros(2 * RATE), voice[round(1.55 * RATE) :][: 2 * RATE])
    wrists = measures.wrist_paths(run(model, schedule, [audio]))
    assert ((wrists[60] - wrists[0])[:, 1].max() > 10) == early  # cm


def test_other_speech_gets_other_motion_from_the_same_seed(model, voice):
    paths = [
        measures.wrist_paths(run(model, WINDOW, [voice[at * RATE :][: 10 * RATE]]))
        for at in (0, 4, 8, 12)
    ]
    paths = [(path - path.mean(0)).ravel() for path in paths]
    assert np.corrcoef(paths)[np.triu_indices(4, 1)].mean() < 0.25
