"""Nods are found in the head's direction, by forward kinematics and against a deaf twin."""

from itertools import pairwise

import numpy as np
import pytest

from cospeech import LIVE, WINDOW, GestureStream, read_audio
from cospeech.perform.draft import fill_orders
from cospeech.perform.layer import PARTNER, VOICE
from cospeech.perform.stream import give_out, pull_together
from cospeech.pose import measures
from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE, SHAPE
from cospeech.pose.humanoid import JOINT
from cospeech.pose.motion import concatenate
from cospeech.speech.transcripts import read_words

RATE = 16000


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def listen(model, partner, own=None, seed=0):
    stream = GestureStream(model, seed=seed)
    stream.hear(partner)
    stream.push_audio(np.zeros_like(partner) if own is None else own)
    stream.finish()
    return stream.pull()


def head_turn(motion, twin):
    """(frames, 3) degrees of pitch, yaw and roll by which the head differs from its twin's."""
    own, other = (each.world_rotations()[:, JOINT["head"]] for each in (motion, twin))
    return np.degrees(quat.to_rotvec(quat.multiply(quat.inverse(other), own)))


def dips(pitch):
    """The frames where the head is lowest, by 2 degrees or more."""
    inner = pitch[1:-1]
    return np.flatnonzero((inner > 2) & (inner > pitch[:-2]) & (inner >= pitch[2:])) + 1


def nods(motion, twin):
    """Seconds of the first dip of each."""
    frames = dips(head_turn(motion, twin)[:, 0])
    return frames[np.diff(frames, prepend=-99) > 30] / 30


@pytest.fixture(scope="module")
def phrase(voice):
    """Three seconds of speech, with its pauses cut out."""
    blocks = voice[: len(voice) // 800 * 800].reshape(-1, 800)
    return blocks[blocks.std(1) > 0.3 * voice.std()].ravel()[: 3 * RATE]


@pytest.fixture(scope="module")
def talk(phrase):
    """A minute, in which a phrase ends at 3 seconds, and then every 4."""
    return np.tile(np.append(phrase, silence(1)), 15)


@pytest.fixture(scope="module")
def listener(model, talk):
    return listen(model, talk)


@pytest.fixture(scope="module")
def twin(model, talk):
    return listen(model, np.zeros_like(talk))


def test_it_nods_at_some_pauses_and_not_twice_alike(listener, twin):
    times = nods(listener, twin)
    assert 3 <= len(times) <= 10
    assert (np.abs((times - 3) % 4 - 0.3) <= 0.3).all()
    pitch = head_turn(listener, twin)[:, 0]
    assert np.ptp(pitch[np.round(30 * times).astype(int)]) > 2
    assert len(times) < len(dips(pitch)) < 2 * len(times)


def test_it_tilts_and_leans_but_neither_gestures_nor_speaks(listener, twin):
    _, yaw, roll = head_turn(listener, twin).T
    assert 3 < np.ptp(roll) < 12 and np.abs(yaw).max() < 5
    forward = (listener.positions() - twin.positions())[60:, JOINT["neck"], 2]
    assert 0.005 < np.median(forward) < 0.05
    assert measures.speed(listener).mean() < 10
    assert not listener.events and not listener.channels[VOICE].any()
    assert listener.channels[FACE][:, SHAPE["jawOpen"]].max() < 0.05


def test_its_attention_fades_once_the_partner_has_finished(model, phrase, twin):
    turn = head_turn(listen(model, np.append(phrase, silence(9))), twin[:360])
    assert np.abs(turn[60:150]).max() > 1
    assert np.abs(turn[-30:]).max() < 0.3


@pytest.mark.parametrize("pole", [0, 0.9, 0.995])
def test_steady_noise_gets_no_nod_as_it_starts_or_stops(model, twin, pole):
    white = np.random.default_rng(2).normal(size=5 * RATE)
    gains = 1 / (1 - pole * np.exp(-2j * np.pi * np.fft.rfftfreq(len(white))))
    noise = np.fft.irfft(np.fft.rfft(white) * gains)
    heard = np.concatenate([silence(1), 0.05 * noise / noise.std(), silence(2)])
    assert not len(nods(listen(model, heard), twin[:240]))


def test_it_does_not_nod_while_it_speaks(model, talk, phrase):
    own = np.tile(phrase, 4)
    heard, deaf = (listen(model, each, own) for each in (talk[: len(own)], np.zeros_like(own)))
    assert heard.channels[PARTNER].mean() > 0.5
    assert not len(nods(heard, deaf))


def test_later_audio_changes_no_earlier_frame(model, talk, listener):
    changed = listen(model, np.append(talk[: 6 * RATE], silence(6)))
    np.testing.assert_array_equal(changed.rotations[:180], listener.rotations[:180])
    assert np.abs(changed.rotations[180:] - listener.rotations[180:360]).max() > 0.005


def test_any_chunks_steps_and_company_give_the_same_motion(model, talk, phrase):
    own, heard = np.concatenate([silence(5.1), phrase, silence(3.9)]), talk[: 12 * RATE]

    def start(chunk):
        stream = GestureStream(model)
        stream.think()
        for at in range(0, len(heard), chunk):
            stream.hear(heard[at : at + chunk])
        stream.push_audio(own)
        stream.finish()
        return stream

    whole, stream, other = start(len(heard)).pull(), start(317), GestureStream(model, seed=1)
    other.hear(talk[RATE // 3 : 5 * RATE])
    other.push_audio(own)
    other.finish()
    steps = [pull_together([other, stream], until)[1] for until in [1, 2, *range(9, 370, 7)]]
    stepped = concatenate(steps)
    np.testing.assert_allclose(stepped.rotations, whole.rotations, atol=1e-4)
    np.testing.assert_array_equal(stepped.channels[PARTNER], whole.channels[PARTNER])
    np.testing.assert_allclose(stepped.channels[FACE], whole.channels[FACE], atol=1e-3)


def test_a_late_chunk_is_no_pause_but_a_sender_that_stops_is(model, phrase):
    stream = GestureStream(model)
    stream.push_audio(silence(8))
    stream.hear(phrase[: 2 * RATE])
    speaking = stream.pull(90).channels[PARTNER][:, 0]
    assert speaking[59:66].all() and not speaking[66:].any()


def test_it_thinks_until_it_speaks(model, phrase):
    def run(thinks):
        stream = GestureStream(model)
        if thinks:
            stream.think()
        stream.push_audio(np.concatenate([silence(14), phrase]))
        stream.finish()
        return stream.pull()

    turn = head_turn(run(True), run(False))
    assert np.median(np.abs(turn[30:420, 2])) > 4
    assert np.ptp(turn[30:210], axis=0).max() > 2 and np.ptp(turn[210:420], axis=0).max() > 2
    assert np.abs(np.diff(turn, axis=0)).max() < 1.5
    assert np.abs(turn[450:]).max() < 0.3


def test_speech_that_was_queued_before_it_thought_does_not_end_the_thinking(model, phrase):
    stream = GestureStream(model)
    stream.push_audio(phrase)
    stream.think()
    stream.push_audio(np.concatenate([silence(1), phrase, silence(3)]))
    stream.pull(120)
    assert stream.role.direction.thinking
    stream.pull(135)
    assert not stream.role.direction.thinking


def test_an_interrupt_ends_the_thinking_and_it_leans_in_at_once(model, phrase):
    def run(interrupts):
        stream = GestureStream(model, LIVE)
        stream.push_audio(silence(1))
        stream.pull()
        if interrupts:
            stream.think()
            stream.interrupt()
        stream.push_audio(silence(1))
        return stream.pull(), stream.role.direction

    (interrupted, direction), (idle, _) = run(True), run(False)
    assert not direction.thinking
    assert (interrupted.positions() - idle.positions())[20, JOINT["neck"], 2] > 0.005


def test_the_layers_are_told_whether_the_speech_is_known_ahead(model):
    for schedule in (LIVE, WINDOW):
        stream = GestureStream(model, schedule)
        stream.push_audio(silence(6))
        fill_orders([order := stream.order()])
        stream.draft.receive(order)
        give_out([stream], [1])
        assert stream.role.direction.known_ahead == (schedule is WINDOW)


def test_on_real_speech_its_nods_follow_the_ends_of_phrases(model, shared):
    near = []
    for path in sorted((shared / "data" / "beat2").glob("*.wav")):
        audio = read_audio(path)
        words = read_words(path.with_suffix(".TextGrid"), len(audio) / RATE)
        pairs = pairwise(words)
        ends = np.array([a.end for a, b in pairs if b.start - a.end >= 0.2] + [words[-1].end])
        times = nods(listen(model, audio), listen(model, np.zeros_like(audio)))
        assert 3 <= len(times) / (len(audio) / RATE / 60) <= 10
        near += [np.abs(ends - time).min() <= 0.6 for time in times]
    assert np.mean(near) >= 0.8
