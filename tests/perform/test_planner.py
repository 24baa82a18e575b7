"""From timed text to strokes."""

import numpy as np
import pytest

from cospeech import LIVE, WINDOW, GestureStream, Model, Performer, UserError, Word
from cospeech.pose.motion import concatenate
from released.archive import unpacked

RATE = 16000


def timed(text, start=1.0, pace=0.4):
    return [Word(w, start + n * pace, start + (n + 1) * pace) for n, w in enumerate(text.split())]


def strokes(motion):
    return [(e.text, round(e.frame / 30, 2)) for e in motion.events if e.type == "gesture"]


@pytest.fixture
def perform(model, voice):
    def perform(words, seconds=4, intensity=1.0, **options):
        stream = GestureStream(model, performer=Performer(**options))
        stream.set_style(None, intensity)
        stream.push_words(words)
        stream.push_audio(np.resize(voice, seconds * RATE))
        stream.finish()
        return stream.pull()

    return perform


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([Word("ein [big] Haus", 1, 3)], [("big", 2)]),
        ([Word("大家[wave]好", 1, 3)], [("wave", 2)]),
        ([Word("eins [shrug]", 1, 1.5), Word("zwei", 2.5, 3)], [("shrug", 2.5)]),
        ([Word("[bow]", 1.5, 1.6), Word("zwei", 2.5, 3)], [("bow", 1.5)]),
        ([Word("fertig [Thumbs Up]", 1, 2)], [("thumbs_up", 2)]),
        ([Word("[music] [says hello] [goodbye] Haus", 1, 2)], []),
        ([Word("#", 1, 2)], [("laugh", 1)]),
        (timed("[one]eins [two]zwei [three]drei"), [("one", 1), ("two", 1.4), ("three", 1.8)]),
    ],
)
def test_a_tag_lands_on_the_next_word_or_its_own_row(perform, words, expected):
    assert strokes(perform(words)) == expected


def test_words_cue_gestures_unless_that_is_switched_off(perform):
    words = [*timed("Hello, everyone!"), Word("[big] so", 3, 3.3)]
    assert strokes(perform(words)) == [("wave", 1), ("big", 3)]
    assert strokes(perform(words, auto_gestures=False)) == [("big", 3)]
    assert strokes(perform(words, intensity=0)) == [("big", 3)]
    assert strokes(perform(words, gestures_off=["wave", "big"])) == []


@pytest.mark.parametrize("text", ["Hello, everyone!", "Three things matter here.", "[cheer] Ja!"])
def test_a_gesture_on_the_very_first_word_comes_as_soon_as_an_arm_can(perform, text):
    [(_, seconds)] = strokes(perform(timed(text, start=0)))
    assert 0.2 < seconds <= 0.7


def test_a_tag_wins_over_the_words_near_it(perform):
    assert strokes(perform(timed("Hello, [bow]everyone!"))) == [("bow", 1.4)]


def test_a_gesture_is_not_repeated_at_once(perform):
    words = [Word("Hello!", at, at + 0.4) for at in (1, 3, 5, 9)]
    assert strokes(perform(words, 12)) == [("wave", 1), ("wave", 9)]


def test_the_preparation_comes_before_the_word(perform):
    moved = (perform([Word("[wave] so", 2, 2.3)]).rotations != perform([]).rotations).any((1, 2))
    assert 2 - 0.8 <= np.flatnonzero(moved)[0] / 30 < 2 - 0.25


def test_a_released_models_word_gestures_do_not_fire_beside_the_librarys(tmp_path, voice):
    model = Model(unpacked(tmp_path) / "starter" / "bundle")

    def rotations(words, **options):
        stream = GestureStream(model, performer=Performer(auto_gestures=False), **options)
        stream.push_words(words)
        stream.push_audio(voice[: 4 * RATE])
        return stream.pull().rotations

    words = timed("Hello! Yes, no, maybe.")
    assert not np.array_equal(rotations(words, native=True), rotations([], native=True))
    assert np.array_equal(rotations(words), rotations([]))


@pytest.mark.parametrize("schedule", [LIVE, WINDOW])
def test_words_pushed_a_few_seconds_ahead_give_what_all_at_once_gives(model, voice, schedule):
    text = "Hello and welcome! The lifts are on your left, and the hall is huge. " * 2
    words, audio = (
        timed(text + "No problem at all. Thank you so much."),
        np.resize(voice, 17 * RATE),
    )

    def run(ahead):
        stream, parts, waiting = GestureStream(model, schedule), [], list(words)
        for at in range(0, len(audio), RATE // 5):
            while waiting and waiting[0].start < at / RATE + ahead:
                stream.push_words([waiting.pop(0)])
            stream.push_audio(audio[at : at + RATE // 5])
            parts.append(stream.pull())
        return concatenate(parts)

    streamed, whole = run(4.5), run(99)
    assert strokes(streamed) == strokes(whole)
    assert len(strokes(whole)) >= 3
    np.testing.assert_array_equal(streamed.rotations, whole.rotations)


def test_a_recognisers_late_word_gets_only_a_gesture_that_still_makes_sense(model, voice, perform):
    def live(text):
        stream = GestureStream(model, LIVE)
        stream.push_audio(voice[: 2 * RATE])
        stream.pull()
        stream.push_words([Word(text, 2, 2, recognised=True)])
        stream.push_audio(voice[2 * RATE : 4 * RATE])
        return [name for name, _ in strokes(stream.pull())]

    assert live("Hello!") == live("hello") == ["wave"]
    assert live("On your left!") == []
    assert strokes(perform([Word("On your left!", 2, 2, recognised=True)])) == [("left", 1.7)]


def test_a_request_moves_the_arm_within_three_frames(model, voice):
    def wrists(name):
        stream = GestureStream(model, LIVE)
        stream.push_audio(voice[:RATE])
        stream.pull()
        if name:
            stream.gesture(name)
        stream.push_audio(voice[RATE : 2 * RATE])
        return stream.pull().positions()

    assert np.linalg.norm(wrists("wave") - wrists(None), axis=-1)[2].max() > 0.02
    with pytest.raises(UserError, match=r"choose from .*wave"):
        wrists("dance")
