"""Sitting down, and the hands of a seated character, measured on skinned meshes."""

import tarfile

import numpy as np
import pytest

from cospeech import GestureStream
from cospeech.gestures.sitting import SIT_FRAMES
from cospeech.gestures.standing import standing
from cospeech.perform.layers.lap import LapLayer
from cospeech.perform.layers.posture import PostureLayer
from cospeech.pose import measures
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech.pose.motion import concatenate
from gestures.anatomy import Body, degrees_between, steps
from gestures.playing import LIBRARY, request
from perform.figures import AVATARS, avatar_figure, mannequin_figure
from perform.posing import foot_speeds, perform, perform_all

SEATED = {"posture": "seated"}
TIPS = [JOINT["leftMiddleDistal"], JOINT["rightMiddleDistal"]]


@pytest.fixture(params=["mannequin", *AVATARS])
def figure(request):
    if request.param == "mannequin":
        return mannequin_figure()
    return avatar_figure(request.getfixturevalue("shared"), request.param)


def seated_gesture(name, target=None, **told):
    return perform(standing(60), {**SEATED, **told, 1: {"cues": [request(name, 1, target)]}})


def near_the_lap(motion):
    """The frames where a hand is low and has left its resting place."""
    tips = motion.positions()[:, TIPS]
    return motion[((tips[..., 1] < 0.75) & (np.abs(tips - tips[0]).max(-1) > 0.005)).any(1)]


@pytest.fixture(scope="module")
def down_and_up():
    return perform(standing(170), {10: SEATED, 100: {"posture": "standing"}})


@pytest.fixture(scope="module")
def gestures():
    told = [
        {**SEATED, "seed": seed, "intensity": 2, 1: {"cues": [request(name, 1)]}}
        for seed, name in enumerate(LIBRARY)
    ]
    return dict(zip(LIBRARY, perform_all([standing(110)] * len(told), told), strict=True))


@pytest.fixture(scope="module")
def drafts(model, voice):
    """The model's own beats, in each style at intensity 2."""
    drafts = []
    for seed, style in enumerate(model.bundle.speakers):
        stream = GestureStream(model, seed=seed, native=True)
        stream.set_style(style, 2)
        stream.push_audio(np.append(voice[: 6 * 16000], np.zeros(2 * 16000)))
        stream.finish()
        drafts.append(stream.pull())
    return drafts


@pytest.fixture(scope="module")
def beats(drafts):
    return perform_all(drafts, [SEATED] * len(drafts), voice=True)


def test_a_stream_can_start_seated_on_an_ordinary_chair():
    motion, figure = perform(standing(1), SEATED), mannequin_figure()
    np.testing.assert_allclose(motion.root[0], (0, 0.55, -0.39), atol=1e-6)
    feet = motion.positions()[0, measures.FEET] - standing(1).positions()[0, measures.FEET]
    assert np.abs(feet).max() < 0.001
    assert 0.43 < figure.skin(figure.transforms(motion), "hips")[..., 1].min() < 0.5


def test_sitting_down_and_standing_up_lean_over_planted_feet(down_and_up):
    assert foot_speeds(down_and_up).max() < 0.02
    assert steps(down_and_up.rotations).max() < 7
    lean, height = Body(down_and_up).bend("upperChest"), down_and_up.root[:, 1]
    assert lean[10:70].max() > 25 and lean[100:].max() > 25 and abs(lean[90]) < 10
    assert lean[100 + np.argmax(height[100:] > 0.56)] > 20, "it leans before it leaves the seat"
    assert abs(height[10 + SIT_FRAMES] - 0.55) < 0.002 and height[100 + SIT_FRAMES] > 0.88


def test_it_can_turn_back_midway():
    motion = perform(standing(120), {1: SEATED, 25: {"posture": "standing"}})
    assert 0.56 < motion.root[:, 1].min() < 0.8 and motion.root[-1, 1] > 0.88
    assert np.abs(np.diff(motion.root, 2, axis=0)).max() * 30**2 < 3  # metres a second squared
    assert foot_speeds(motion).max() < 0.02


def test_hands_rest_on_the_thighs_through_seated_idling(figure):
    motion = perform(standing(1800), SEATED)
    gaps = figure.clearance(motion[::60])
    assert gaps.min() > 0 and np.median(gaps) < 0.02
    assert foot_speeds(motion).max() < 0.01 and measures.speed(motion).max() < 10
    assert np.ptp(motion.positions()[:, JOINT["head"]], axis=0).max() > 0.02


def test_a_slight_shrug_does_not_jolt_a_resting_arm():
    motion = perform(standing(240), SEATED, layers=[PostureLayer()])
    rise = quat.from_rotvec(np.outer(np.sin(np.arange(240) / 18), np.radians([0, 0, 0.8])))
    for joint, turn in (("leftShoulder", rise), ("leftUpperArm", quat.inverse(rise))):
        motion.rotations[:, JOINT[joint]] = quat.multiply(motion.rotations[:, JOINT[joint]], turn)
    motion = perform(motion, SEATED, layers=[LapLayer()])
    assert 30 * measures.largest_arm_step(motion) < 10  # degrees a second
    assert mannequin_figure().clearance(motion[:120:6]).min() > 0.005


def test_hands_keep_out_on_the_way_down_and_as_the_trunk_turns(figure, down_and_up):
    turned = [perform(standing(1), {**SEATED, "look": (x, 1.2, 0.5)}) for x in (-3, 1, 3)]
    assert figure.clearance(concatenate([down_and_up[10:70:2], *turned])).min() > 0


def test_no_gesture_puts_a_hand_in_a_thigh(figure, gestures):
    for index, (name, motion) in enumerate(gestures.items()):
        if len(low := near_the_lap(motion)[index % 4 :: 4]):
            assert figure.clearance(low).min() > 0, name


def test_no_beat_puts_a_hand_in_a_thigh(figure, beats):
    assert figure.clearance(near_the_lap(concatenate(beats))[::4]).min() > 0


def test_seated_arms_move_at_a_human_speed(gestures, drafts, beats):
    for name, motion in gestures.items():
        assert measures.largest_arm_step(motion) < 25, name
    seated, own = (max(map(measures.largest_arm_step, each)) for each in (beats, drafts))
    assert seated < 2 * own
    assert max(motion.positions()[:, TIPS, 1].max() for motion in beats) > 0.8


def test_a_seated_bow_keeps_the_hands_on_the_thighs_and_the_feet_still():
    motion = seated_gesture("bow")
    assert Body(motion).bend("upperChest").max() > 30
    assert mannequin_figure().clearance(motion[::5]).max() < 0.04
    assert foot_speeds(motion).max() < 0.01


@pytest.mark.parametrize(
    "target", [(2, 1.6, 2), (-1, 0.8, 0.5), (0, 1.1, 0.6), (0.5, 0, 1.5), (-2, 2.5, -0.4)]
)
def test_a_seated_point_hits_its_target(target):
    body = Body(seated_gesture("point", target)[30:31])
    misses = [
        degrees_between(hand.pointing("Index"), target - hand.knuckle("Index"))[0]
        for hand in (body.left, body.right)
    ]
    assert min(misses) < 6


def test_the_robot_follows_a_seated_stream_within_its_limits(shared, tmp_path, down_and_up):
    from cospeech_robot.robot import load_robot
    from cospeech_robot.simulation import simulate

    with tarfile.open(shared / "data/unitree_g1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    robot = load_robot(tmp_path / "unitree_g1/g1_29dof_rev_1_0.xml")
    report = simulate(robot, down_and_up)
    assert not any(report.violations.values())
    assert all(mean < 20 for mean, _ in report.error_degrees.values())


def test_a_seated_stream_looks_at_its_target_and_keeps_its_hands_out(model):
    stream, target = GestureStream(model), (1, 1.7, 1.5)
    stream.posture("seated")
    stream.look(target)
    stream.gesture("me")
    stream.push_audio(np.zeros(4 * 16000))
    stream.finish()
    motion = stream.pull()
    body = Body(motion[-15:])
    sight = target - body.on("head", (0, 0.08, 0))
    assert np.median(degrees_between(body.axes["head"][..., 2], sight)) < 6
    assert mannequin_figure().clearance(motion[::2]).min() > 0
