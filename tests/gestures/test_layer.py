"""When gestures play, and how they share the body with each other and with the model."""

import numpy as np
import pytest

from cospeech.gestures.gesture import Manner
from cospeech.gestures.player import MOST_WAITING, Order, Player
from cospeech.pose.humanoid import ARMS, joints_named
from gestures.anatomy import Body, steps
from gestures.playing import LIBRARY, play, play_all, request, tag, talk

COUNTS = ["one", "two", "three", "four", "five"]


@pytest.fixture(scope="module")
def talking(model, voice):
    return talk(model, voice)[:360]


def script(seed):
    """Tags, requests and automatic cues, some of them at once and some far apart."""
    draw = np.random.default_rng(seed)
    cues = []
    for frame in np.cumsum(draw.choice([0, 1, 5, 9, 20, 40, 90], 14)).tolist():
        name = str(draw.choice([*LIBRARY, *["point", "hush", "nod"] * 4]))
        target = tuple(draw.uniform(-3, 3, 3))
        kinds = [tag(name, frame, target), tag(name, frame, asked=False), request(name, frame)]
        cues.append(kinds[draw.integers(3)])
    return cues


def top_wrist(motion):
    body = Body(motion)
    return np.maximum(body.left.wrist[:, 1], body.right.wrist[:, 1])


@pytest.mark.parametrize("step", [1, 7, 120])
def test_the_length_of_a_step_changes_nothing(step, talking):
    scripts = [script(seed) for seed in range(12)]
    whole, whole_strokes = play_all(scripts, [talking] * 12, interrupt=200)
    parts, strokes = play_all(scripts, [talking] * 12, step, interrupt=200)
    assert strokes == whole_strokes and all(strokes)
    for one, other in zip(whole, parts, strict=True):
        np.testing.assert_allclose(one.rotations, other.rotations, atol=1e-6)


def test_the_other_agents_change_nothing(talking):
    scripts = [script(1), [], script(2), script(3)]
    together, strokes = play_all(scripts, [talking] * 4, 30)
    for seed, cues in enumerate(scripts):
        alone, own_strokes = play(cues, talking, seed, step=30)
        np.testing.assert_allclose(alone.rotations, together[seed].rotations, atol=1e-6)
        assert own_strokes == strokes[seed]
    assert np.array_equal(together[1].rotations, talking.rotations)


def test_any_mix_of_cues_is_smooth_and_lands_all_that_were_asked_for(talking):
    scripts = [
        [cue for cue in script(seed) if cue.asked and cue.stroke < 240] for seed in range(60)
    ]
    motions, strokes = play_all(scripts, [talking] * len(scripts))
    for cues, motion, landed in zip(scripts, motions, strokes, strict=True):
        assert sorted(name for name, _ in landed) == sorted(cue.name for cue in cues)
        assert steps(motion.rotations).max() < 25
        assert (np.vecdot(motion.rotations[1:], motion.rotations[:-1]) > 0).all()
        np.testing.assert_allclose(np.linalg.norm(motion.rotations, axis=-1), 1, atol=1e-5)


@pytest.mark.parametrize("name", LIBRARY)
def test_a_request_moves_at_once_and_lands_soon(name):
    motion, [(_, stroke)] = play([request(name, 10)], 60)
    assert steps(motion.rotations[:10]).max() < 0.1
    assert steps(motion.rotations[[9, 12]]).max() > 1.5 and 16 <= stroke <= 32


def test_counting_lands_on_every_word_with_one_hand_that_stays_up():
    cues = [tag(name, 30 + 9 * index) for index, name in enumerate(COUNTS)]
    for seed in range(8):
        motion, strokes = play(cues, seed=seed, step=1)
        assert strokes == [(cue.name, cue.stroke) for cue in cues]
        body = Body(motion)
        hand = max(body.left, body.right, key=lambda hand: hand.wrist[30, 1])
        assert [len(hand.fingers_out(cue.stroke)) for cue in cues] == [1, 2, 3, 4, 5]
        assert hand.wrist[30:66, 1].min() > 1.28


@pytest.mark.parametrize("gap", [12, 20, 30, 40])
def test_the_hand_goes_from_one_gesture_to_the_next_without_dropping(gap):
    motion, _ = play([tag("stop", 24), tag("ok", 24 + gap)])
    assert top_wrist(motion)[24 : 24 + gap].min() > 1.28


def test_a_request_goes_ahead_of_a_tag_that_is_still_to_come():
    _, strokes = play([tag("nod", 34), request("stop", 11)])
    assert [name for name, _ in strokes] == ["stop", "nod"] and strokes[1][1] <= 36


def test_a_nod_leaves_the_hand_waving():
    waving, _ = play([tag("wave", 24)])
    both, strokes = play([tag("wave", 24), tag("nod", 36)])
    assert len(strokes) == 2 and np.array_equal(both.rotations[:, ARMS], waving.rotations[:, ARMS])


def test_the_model_keeps_free_joints_and_shows_through_the_others(talking):
    motion, _ = play([tag("left", 24)], talking[:60])  # the listener's left, so the right arm
    free = joints_named("left")
    assert np.array_equal(motion.rotations[:, free], talking.rotations[:60, free])
    other, _ = play([tag("left", 24)], talking[150:210])
    for joints in (joints_named("rightLowerArm"), joints_named("head")):
        assert np.abs(motion.rotations[30, joints] - other.rotations[30, joints]).max() > 1e-3


@pytest.mark.parametrize("frame", [12, 20, 24, 25, 40])
def test_an_interruption_drops_what_waits_and_eases_out(frame, talking):
    cues = [cue for cue in (tag("cheer", 24), tag("bow", 39), tag("me", 60)) if cue.start < frame]
    motion, strokes = play(cues, talking[:100], interrupt=frame)
    assert strokes == [(cue.name, cue.stroke) for cue in cues if cue.stroke < frame]
    assert steps(motion.rotations).max() < 25
    assert np.array_equal(motion.rotations[frame + 20 :], talking.rotations[frame + 20 : 100])


def test_every_gesture_can_be_cut_off_at_any_time_by_another(talking):
    for frame in (14, 20, 26, 40):
        pairs = zip(LIBRARY, np.random.default_rng(frame).permutation(list(LIBRARY)), strict=True)
        scripts = [[tag(first, 24), request(second, frame)] for first, second in pairs]
        motions, strokes = play_all(scripts, [talking[:90]] * 50, interrupt=frame)
        for cues, motion, landed in zip(scripts, motions, strokes, strict=True):
            assert [name for name, _ in landed] == [cue.name for cue in cues[frame <= 24 :]]
            assert steps(motion.rotations).max() < 25, cues


def test_a_flood_is_cut_short():
    cues = [request(name, 0) for name in LIBRARY] * 20
    motion, strokes = play(cues, 1200, step=120)
    assert [name for name, _ in strokes] == list(LIBRARY)[:MOST_WAITING]
    assert steps(motion.rotations).max() < 25 and steps(motion.rotations[-30:]).max() < 0.1


def test_an_automatic_gesture_gives_way():
    assert play([tag("big", 30, asked=False)])[1] == [("big", 30)]
    assert play([tag("hush", 30), tag("cheer", 31, asked=False)])[1] == [("hush", 30)]


def test_a_name_that_the_library_lacks_is_ignored():
    assert play([tag("moonwalk", 24), tag("nod", 30)])[1] == [("nod", 30)]


def test_uses_differ_in_hand_size_and_length_but_a_seed_repeats():
    motions, _ = play_all([[tag("up", 24)]] * 20, [play([])[0]] * 20)
    heights = np.array([top_wrist(motion) for motion in motions])
    assert {Body(motion).left.wrist[24, 1] > 1.5 for motion in motions} == {True, False}
    assert np.ptp(heights.max(1)) > 0.04 and np.ptp((heights > 1.5).sum(1)) >= 5
    assert np.array_equal(play([tag("up", 24)], seed=3)[0].rotations, motions[3].rotations)
    later, _ = play([tag("up", 25)], seed=3)
    assert not np.allclose(later.rotations[1:], motions[3].rotations[:-1], atol=0.01)


def test_size_follows_intensity_and_style():
    def width(**told):
        body = Body(play([tag("big", 24)], **told)[0])
        return (body.left.wrist - body.right.wrist)[:, 0].max()

    assert width(intensity=0) + 0.04 < width() < width(intensity=2) - 0.04
    assert width(style={"calm": 1}) + 0.02 < width() < width(style={"lively": 1}) - 0.02
    assert width(style={"speaker_7": 1}) == width(style={"natural": 1}) == width()


def test_a_long_run_of_gestures_does_not_pile_up():
    player = Player()
    for frame in range(0, 900, 9):
        player.add(Order(LIBRARY[COUNTS[frame % 5]], frame, frame + 24, True, Manner()))
        player.forget(frame)
        assert len(player.plays) <= 4
