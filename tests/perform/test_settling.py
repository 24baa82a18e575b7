"""Clips that settle must chain: each starts and ends in one pose."""

import numpy as np
import pytest

from cospeech import LIVE, WINDOW, GestureStream, UserError, Word
from cospeech.offline import Speech, gesture
from cospeech.perform.layers.posture import SETTLE_FRAMES
from cospeech.pose import measures
from cospeech.pose.face import FACE, SHAPE

RATE = 16000


def clip(model, audio, words=(), partner=(), schedule=WINDOW, seed=0, style=None, seated=False):
    stream = GestureStream(model, schedule, seed)
    stream.set_style(style, 2 if style == "lively" else 1)
    stream.posture("seated" if seated else "standing")
    return gesture(stream, Speech([audio], words, partner), settle=True)


def assert_chain(model, clips):
    """The lips may open in a clip's first frame, so the face is compared with a silent one's."""
    silent = gesture(GestureStream(model), Speech([np.zeros(100)], []))
    ends = np.concatenate([each[np.array([0, -1])].positions() for each in clips])
    assert np.linalg.norm(ends[:, None] - ends, axis=-1).max() < 0.03
    for each in clips:
        assert measures.speed(each[-3:]).max() < 10
        assert np.abs(each.channels[FACE][-1] - silent.channels[FACE][0]).max() < 0.06


@pytest.mark.parametrize("seated", [False, True])
def test_clips_start_and_end_in_one_pose(model, voice, seated):
    cases = [
        (WINDOW, "lively", 2.1),
        (WINDOW, "calm", 4.2),
        (LIVE, "lively", 1.3),
        (LIVE, None, 0.01),
    ]
    clips = [
        clip(model, voice[: round(seconds * RATE)], (), (), schedule, seed, style, seated)
        for seed, (schedule, style, seconds) in enumerate(cases)
    ]
    assert_chain(model, clips)
    for each, (*_, seconds) in zip(clips, cases, strict=True):
        assert seconds * 30 <= len(each) <= seconds * 30 + 90


def test_a_gesture_at_the_last_word_is_finished_first(model, voice):
    waving = clip(model, voice[: 2 * RATE], [Word("[wave] bye", 1.8, 2.0)])
    assert [event.text for event in waving.events if event.type == "gesture"] == ["wave"]
    assert len(waving) > len(clip(model, voice[: 2 * RATE]))
    assert_chain(model, [waving])


def test_a_listener_comes_to_rest_too(model, voice):
    assert_chain(model, [clip(model, np.zeros(5 * RATE), partner=[voice[: 5 * RATE]], seed=3)])


def test_silence_at_the_end_of_the_audio_is_used_for_it(model, voice):
    settled = clip(model, np.append(voice[: 2 * RATE], np.zeros(3 * RATE)))
    assert len(settled) == 150
    assert_chain(model, [settled])


def test_it_does_not_begin_while_the_character_speaks(model, voice):
    audio = voice[: round(5.5 * RATE)]
    assert audio[-RATE // 10 :].std() > 0.3 * audio.std()
    assert len(clip(model, audio)) >= 163 + SETTLE_FRAMES


def test_a_short_line_seldom_glances_away_though_silence_is_added(model, voice):
    aside = [SHAPE["eyeLookInLeft"], SHAPE["eyeLookOutLeft"]]
    faces = [clip(model, voice[: round(1.3 * RATE)], seed=n).channels[FACE] for n in range(12)]
    assert sum(face[:, aside].max() > 0.35 for face in faces) <= 5


def test_the_models_own_motion_cannot(model, voice):
    with pytest.raises(UserError, match="turn off native"):
        gesture(GestureStream(model, native=True), Speech([voice], []), settle=True)
