import tracemalloc

import numpy as np
import pytest

from cospeech.face.lips import LOOK_AHEAD
from cospeech.face.lips_shapes import VISEME_SHAPES
from cospeech.perform.layer import Context, Direction, Frames
from cospeech.perform.layers import lips
from cospeech.perform.layers.lips import LipsLayer
from cospeech.perform.performer import Performer
from cospeech.perform.schedule import AHEAD, LIVE, WINDOW, Schedule
from cospeech.perform.stream import GestureStream, give_out, pull_together
from cospeech.perform.timeline import Timeline
from cospeech.pose.face import FACE, SHAPE
from cospeech.pose.motion import concatenate
from cospeech.speech.features import SAMPLE_RATE, first_sample

JAW = SHAPE["jawOpen"]
LIVE_IN_STRIDES = Schedule(hop=15, horizon=15)


@pytest.fixture(scope="module")
def performer():
    performer = Performer(auto_gestures=False, face=False)
    performer.layers = [LipsLayer()]
    return performer


@pytest.fixture(scope="module")
def speak(model, performer):
    def speak(audio, schedule, chunk=None):
        stream, parts = GestureStream(model, schedule, performer=performer), []
        for at in range(0, len(audio), chunk or len(audio)):
            stream.push_audio(audio[at : at + (chunk or len(audio))])
            parts.append(stream.pull())
        stream.finish()
        return concatenate([*parts, stream.pull()]).channels[FACE]

    return speak


@pytest.fixture(scope="module")
def phrases(voice):
    """Five seconds, with digital silences both shorter and longer than the network hears."""
    short, long = np.zeros(2000, "f"), np.zeros(11000, "f")
    return np.concatenate(
        [long, voice[:25000], short, voice[25000:40000], long, voice[40000:56000]]
    )


def drive(audio, takes, known_ahead=True):
    """Without a model. Each of `takes` is the frames heard so far, and then those to give out."""
    layer, timeline, faces, heard, first = LipsLayer(), Timeline(), [], 0, 0
    mouth = layer.new_state()
    timeline.add_audio(audio)
    for until, count in takes:
        timeline.take_audio(first_sample(until) - first_sample(heard))
        frames = Frames(np.zeros((1, count, 0, 4)), np.zeros((1, count, 3)))
        directions = [Direction(known_ahead=known_ahead)]
        context = Context(np.array([first]), np.zeros((1, count), bool), directions, [timeline])
        layer.apply(frames, context, [mouth])
        faces.append(frames.channels[FACE][0])
        heard, first = until, first + count
    return np.concatenate(faces)


@pytest.mark.parametrize("schedule", [WINDOW, LIVE_IN_STRIDES])
def test_the_mouth_talks_with_values_that_suit_an_avatar(speak, voice, schedule):
    face = speak(voice, schedule)
    assert face.dtype == np.float32 and face.min() >= 0 and face.max() <= 1
    assert (face[:, SHAPE["mouthClose"]] <= face[:, JAW]).all()
    assert not face[:, ~VISEME_SHAPES.any(0)].any()
    jaw = face[:, JAW]
    assert np.percentile(jaw, 95) > 0.3 and face[:, SHAPE["mouthPucker"]].max() > 0.5
    # It opens about once a syllable. A flutter would make many more peaks.
    peaks = (jaw[1:-1] > jaw[:-2]) & (jaw[1:-1] > jaw[2:]) & (jaw[1:-1] > 0.1)
    assert 2 < peaks.sum() / (np.count_nonzero(jaw > 0.02) / 30) < 6.5


@pytest.mark.parametrize("schedule", [WINDOW, LIVE_IN_STRIDES])
def test_louder_speech_opens_the_mouth_a_little_wider(speak, voice, schedule):
    soft, loud = (np.percentile(speak(voice * g, schedule)[:, JAW], 90) for g in (0.05, 1))
    assert 1.03 < loud / soft < 1.5


@pytest.mark.parametrize("schedule", [WINDOW, LIVE_IN_STRIDES])
def test_the_mouth_stays_shut_through_other_sounds(speak, schedule):
    rng, time = np.random.default_rng(0), np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    hiss = rng.standard_normal(len(time))
    keys = hiss * np.exp(-(time % 0.17) / 0.008)
    notes = 220 * 2 ** (rng.integers(0, 12, 8)[(time / 0.4).astype(int)] / 12)
    tune = sum(np.sin(2 * np.pi * k * notes * time) / k**2 for k in range(1, 6))
    hum = np.sin(2 * np.pi * 100 * time) + 0.3 * np.sin(2 * np.pi * 300 * time)
    for sound in 0 * hiss, 1e-3 * hiss, hiss, keys, tune * np.exp(-(time % 0.4) / 0.3), hum:
        jaw = speak(0.1 * sound, schedule)[:, JAW]
        # The first moment of a tone may pass for a voice.
        assert jaw[:3].max() < 0.15 and jaw[3:].max() < 0.05


@pytest.mark.parametrize("schedule", [WINDOW, LIVE_IN_STRIDES])
def test_a_faint_voice_behind_the_speakers_does_not_move_the_lips(speak, voice, schedule):
    phrase = voice[first_sample(50) : first_sample(110)]
    hiss = 1e-5 * np.random.default_rng(0).standard_normal(2 * len(phrase))
    after_speaker, alone = (
        speak(np.concatenate([gain * phrase, 0.01 * phrase]) + hiss, schedule)[75:, JAW]
        for gain in (1, 0)
    )
    assert after_speaker.max() < 0.05 and alone.max() > 0.15


def test_a_live_frame_hears_nothing_after_its_own_end(speak, phrases):
    face = speak(phrases, LIVE_IN_STRIDES)
    frame = int(face[:, JAW].argmax())
    cut = np.where(np.arange(len(phrases)) < first_sample(frame), phrases, 0)
    changed = np.abs(speak(cut, LIVE_IN_STRIDES) - face).max(1) > 1e-5
    assert changed.argmax() == frame


def test_a_frame_that_is_known_ahead_hears_a_few_more(phrases):
    face = drive(phrases, [(150, 140)])
    frame = int(face[:, JAW].argmax())
    cut = np.where(np.arange(len(phrases)) < first_sample(frame), phrases, 0)
    changed = np.abs(drive(cut, [(150, 140)]) - face).max(1) > 1e-5
    assert changed.argmax() == frame - LOOK_AHEAD


def test_neither_hops_nor_chunks_change_the_lips(speak, phrases):
    live = speak(phrases, LIVE_IN_STRIDES)
    np.testing.assert_allclose(speak(phrases, LIVE, 700), live, atol=1e-4)
    np.testing.assert_allclose(speak(phrases, WINDOW, 777), speak(phrases, WINDOW), atol=1e-6)
    whole = drive(phrases, [(150, 150)])
    np.testing.assert_allclose(speak(phrases, AHEAD), whole, atol=1e-4)
    frame_by_frame = drive(phrases, [(min(at + 1 + LOOK_AHEAD, 150), 1) for at in range(150)])
    np.testing.assert_allclose(frame_by_frame, whole, atol=1e-4)
    assert np.abs(whole - live).max() > 0.1


def test_a_window_that_is_heard_early_changes_nothing(voice):
    voice = voice[first_sample(int(drive(voice, [(240, 240)])[120:, JAW].argmax())) :]
    late = drive(voice, [(120, 120), (240, 120)])
    np.testing.assert_allclose(drive(voice, [(120, 100), (240, 140)]), late, atol=1e-6)


def test_agents_in_a_batch_move_as_they_do_alone(model, performer, speak, phrases, voice):
    clips = [phrases, voice[: len(phrases)], 0 * phrases, np.roll(phrases, 3000)]
    schedules = [AHEAD, Schedule(hop=3, horizon=3), AHEAD, AHEAD]
    streams = [GestureStream(model, schedule, performer=performer) for schedule in schedules]
    for stream, clip in zip(streams, clips, strict=True):
        stream.push_audio(clip)
    for motion, clip, schedule in zip(pull_together(streams), clips, schedules, strict=True):
        np.testing.assert_allclose(motion.channels[FACE], speak(clip, schedule), atol=1e-4)


def test_a_change_of_schedule_keeps_the_lips_in_time(model, performer, speak, phrases):
    stream, parts = GestureStream(model, performer=performer), []
    stream.push_audio(phrases)
    for until, stream.schedule in (33, LIVE), (60, AHEAD), (105, LIVE), (150, AHEAD):
        parts.append(stream.pull(until).channels[FACE])
    live, ahead = speak(phrases, LIVE_IN_STRIDES), speak(phrases, AHEAD)
    # Live frames keep what was heard beforehand, and the last of those have had less hindsight.
    heard = 60 + AHEAD.horizon - AHEAD.hop + model.bundle.hearing.foresight
    expected = np.concatenate([live[:33], ahead[33:heard], live[heard:105], ahead[105:]])
    settled = np.r_[: heard - LOOK_AHEAD, heard:150]
    np.testing.assert_allclose(np.concatenate(parts)[settled], expected[settled], atol=1e-4)


def stopped_wide_open(model, performer, speak, voice, schedule):
    """A stream that has just given out its widest frame, and that frame's jaw."""
    frame = int(speak(voice, schedule)[:100, JAW].argmax())
    stream = GestureStream(model, schedule, performer=performer)
    stream.push_audio(voice)
    return stream, stream.pull(frame + 1).channels[FACE][-1, JAW]


@pytest.mark.parametrize("schedule", [WINDOW, AHEAD, LIVE_IN_STRIDES])
def test_an_interrupt_closes_the_mouth_quickly_but_not_at_once(
    model, performer, speak, voice, schedule
):
    stream, wide = stopped_wide_open(model, performer, speak, voice, schedule)
    stream.interrupt()
    stream.push_audio(np.zeros(SAMPLE_RATE, "f"))
    stream.finish()
    jaw = concatenate([stream.pull(stream.frame + 1), stream.pull()]).channels[FACE][:, JAW]
    assert wide > jaw[0] > jaw[1] > 0 and not jaw[2:].any()


def test_after_a_skip_the_lips_follow_the_audio_that_is_left(model, performer, speak, voice):
    stream, _ = stopped_wide_open(model, performer, speak, voice, AHEAD)
    first = stream.frame
    stream.skip(45, drafted_too=True)
    jaw = stream.pull(first + 90).channels[FACE][:, JAW]
    assert np.corrcoef(jaw, speak(voice, AHEAD)[first + 45 :][:90, JAW])[0, 1] > 0.9


def test_audio_that_is_dropped_before_the_next_step_is_never_shown(model, performer, voice):
    stream = GestureStream(model, WINDOW, performer=performer)
    stream.push_audio(voice)
    stream.pull(1)
    give_out([stream], [WINDOW.hop])
    stream.order()
    stream.timeline.drop_from(WINDOW.hop + 2)
    start, blocks = stream.timeline.take_just_heard()
    end = max(start, first_sample(WINDOW.hop + 2))
    assert start + sum(map(len, blocks)) == first_sample(WINDOW.hop + 2)
    np.testing.assert_array_equal(np.concatenate([voice[:0], *blocks]), voice[start:end])


def test_a_silent_agent_never_runs_the_network(speak, voice, monkeypatch):
    heard, network = [], lips.hear_visemes

    def counted(spans, memory):
        heard.append(len(spans))
        return network(spans, memory)

    monkeypatch.setattr(lips, "hear_visemes", counted)
    silence = np.zeros(5 * SAMPLE_RATE, "f")
    face = speak(np.concatenate([silence, voice[:SAMPLE_RATE], silence]), LIVE_IN_STRIDES)
    assert 20 < sum(heard) < 45
    assert face[150:180].any() and not face[:147].any() and not face[186:].any()


def test_any_level_gives_finite_values(speak, voice):
    for gain in 1e-30, 1e30:
        face = speak(voice[:SAMPLE_RATE] * gain, WINDOW)
        assert face.min() >= 0 and face.max() <= 1


@pytest.mark.parametrize("kind", ["lips", "no face", "native"])
def test_audio_is_not_kept(model, performer, voice, kind):
    performer = Performer(auto_gestures=False, face=False) if kind == "no face" else performer
    stream = GestureStream(model, WINDOW, native=kind == "native", performer=performer)
    block, sizes = np.resize(voice, first_sample(WINDOW.hop)), []
    tracemalloc.start()
    for _ in range(9):
        stream.push_audio(block)
        stream.pull()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[2] < block.nbytes
