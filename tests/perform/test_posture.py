"""Idling and settling. Places come from forward kinematics, which the layer does not use."""

import numpy as np
import pytest

from cospeech import GestureStream
from cospeech.gestures.standing import standing
from cospeech.perform.layers.posture import SETTLE_FRAMES, PostureLayer
from cospeech.pose import measures
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import FINGERS, JOINT
from cospeech.pose.motion import Motion
from gestures.anatomy import Body, degrees_between
from gestures.playing import request, tag, talk
from perform.figures import AVATARS, avatar_figure, mannequin_figure
from perform.posing import foot_speeds, perform, perform_all

TWO_MINUTES = 3600


def idle(told, frames=TWO_MINUTES, **options):
    return perform_all([standing(frames)] * len(told), told, layers=[PostureLayer()], **options)


def shifts(motion):
    """The frames where the hips start to move aside."""
    moving = np.abs(np.diff(motion.root[:, 0])) > 1e-6
    return np.flatnonzero(moving[1:] & ~moving[:-1])


@pytest.fixture(scope="module")
def silences():
    return idle([{"seed": seed} for seed in range(4)])


@pytest.fixture(scope="module")
def talking(model, voice):
    return talk(model, voice[: 6 * 16000])


def test_weight_shifts_come_at_irregular_times(silences):
    gaps = np.concatenate([np.diff(shifts(motion)) for motion in silences]) / 30
    assert gaps.min() > 5.9 and gaps.max() < 20.1 and gaps.std() > 2
    for motion in silences:
        assert 0.03 < -motion.root[:, 0].min() < 0.05 and 0.03 < motion.root[:, 0].max() < 0.05


def test_the_loaded_hip_rises_the_other_knee_softens_and_the_trunk_counters(silences):
    body = Body(silences[0][silences[0].root[:, 0] > 0.03])  # on the left leg
    at = body.places
    left, right = (
        degrees_between(
            at[side + "LowerLeg"] - at[side + "UpperLeg"], at[side + "Foot"] - at[side + "LowerLeg"]
        )
        for side in ("left", "right")
    )
    assert (right - left).mean() > 5
    assert (at["leftUpperLeg"] - at["rightUpperLeg"])[:, 1].min() > 0.006
    assert (at["leftUpperArm"] - at["rightUpperArm"])[:, 1].max() < 0


def test_the_feet_stay_planted_and_the_arms_quiet(silences):
    for motion in silences:
        assert foot_speeds(motion).max() < 0.01
        assert 0 < measures.speed(motion).max() < 10


def test_small_changes_never_repeat_and_differ_by_seed(silences):
    for joints in ([JOINT["upperChest"]], [JOINT["leftShoulder"]], [JOINT["rightHand"]], FINGERS):
        assert measures.speed(silences[0], joints).max() > 0.5
    poses = np.concatenate([motion.rotations[450::240, :, :3] for motion in silences])
    apart = np.abs(poses[:, None] - poses).max((2, 3)) + np.eye(len(poses))
    assert apart.min() > 0.002


def test_the_first_frame_is_the_models(talking):
    own = perform(talking[:30], {"seed": 3}, layers=[PostureLayer()])
    np.testing.assert_allclose(own.rotations[0], talking.rotations[0], atol=1e-6)
    np.testing.assert_array_equal(own.root[0], talking.root[0])


def test_speech_brings_more_shifts_and_calm_smaller_ones(silences):
    speaking = idle([{"seed": seed} for seed in range(4)], voice=True)
    usual, busy = (sum(len(shifts(motion)) for motion in each) for each in (silences, speaking))
    assert 1.1 * usual < busy < 1.6 * usual
    for motion in idle([{"style": {"calm": 1}}, {"intensity": 0}]):
        assert 0.4 < np.ptp(motion.root[:, 0]) / np.ptp(silences[0].root[:, 0]) < 0.8


def test_a_change_of_intensity_makes_no_jump(silences):
    midway = int(shifts(silences[0])[1]) + 25
    [motion] = idle([{midway: {"intensity": 0}}], midway + 10)
    assert np.abs(np.diff(motion.root, axis=0)).max() < 0.003


def test_legs_that_step_are_hardly_disturbed():
    under = standing(900)
    under.root[:, 0] = 0.2 * np.sin(np.arange(900) / 40)
    swing = quat.from_rotvec(np.outer(0.5 * np.sin(np.arange(900) / 10), (1, 0, 0)))
    under.rotations[:, JOINT["leftUpperLeg"]] = swing
    moved = perform(under, layers=[PostureLayer()]).positions() - under.positions()
    assert np.linalg.norm(moved[:, measures.FEET], axis=-1).max() < 0.03


def test_hands_stay_clear_of_the_mannequin(silences):
    assert mannequin_figure().clearance(silences[0][::60]).min() > 0.02


@pytest.mark.parametrize("name", AVATARS)
def test_hands_stay_clear_of_real_avatars_as_the_hips_move(shared, silences, name):
    assert avatar_figure(shared, name).clearance(silences[1][::45]).min() > 0.01


def test_hands_stay_clear_of_real_avatars_through_a_silent_stream(shared, model):
    stream = GestureStream(model)
    stream.push_audio(np.zeros(40 * 16000))
    motion = stream.pull()[::20]
    assert np.abs(motion[:1].positions() - standing(1).positions()).max() < 0.01
    assert all(avatar_figure(shared, name).clearance(motion).min() > 0 for name in AVATARS)


@pytest.mark.parametrize("posture", ["standing", "seated"])
def test_settling_ends_in_the_first_pose_and_holds_it(talking, posture):
    start = len(talking) - SETTLE_FRAMES - 20
    told = [{"seed": seed, "posture": posture, start: {"settling": True}} for seed in range(3)]
    motions = perform_all([talking] * 3, told, voice=True)
    rest = motions[0].positions()[0]
    for motion in motions:
        away = np.linalg.norm(motion.positions() - rest, axis=-1).max(1)
        assert away[0] < 0.001 and away[:start].max() > 0.1
        assert away[start + SETTLE_FRAMES - 1 :].max() < 0.01
        assert measures.largest_arm_step(motion[start:]) < 25


def test_neither_steps_nor_other_agents_change_the_result(talking):
    under = talking[np.abs(np.arange(-len(talking) + 1, len(talking)))[::-1]]
    voice = np.arange(len(under)) % 50 < 30
    told = {
        "seed": 5,
        70: {"posture": "seated"},
        100: {"posture": "standing"},
        120: {"posture": "seated", "cues": [request("here", 120)]},
        len(under) - 50: {"settling": True},
    }
    alone = perform(under, told, step=len(under), voice=voice)
    others = [{"seed": 1, "posture": "seated"}, told, {"seed": 2}]
    turned = Motion(-under.rotations, under.root)
    for motion in (
        perform(under, told, step=1, voice=voice),
        perform_all([standing(len(under)), under, turned], others, step=7, voice=voice)[1],
    ):
        np.testing.assert_allclose(motion.rotations, alone.rotations, atol=2e-5)
        np.testing.assert_allclose(motion.root, alone.root, atol=1e-6)


@pytest.mark.parametrize("cue", [tag("cheer", 3), request("wave", 0)])
def test_a_clip_that_opens_with_a_gesture_still_starts_at_rest(cue):
    opening, plain = perform(standing(20), {0: {"cues": [cue]}}), perform(standing(20))
    away = np.linalg.norm(opening.positions() - plain.positions(), axis=-1).max(1)
    assert away[0] < 0.001 and away[-1] > 0.3
