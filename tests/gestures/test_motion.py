"""Gestures over the model's real motion stay smooth, polite and outside the body."""

import itertools
import tarfile

import numpy as np
import pytest

from cospeech.pose.humanoid import JOINT, joints_named
from cospeech.pose.motion import Motion, concatenate
from gestures.anatomy import Body, degrees_between, steps
from gestures.playing import LIBRARY, gazing, play, play_all, request, tag, talk

FEET = ("leftFoot", "rightFoot", "leftToes", "rightToes")


@pytest.fixture(scope="module")
def talking(model, voice):
    return talk(model, voice)


def miss(hand, target):
    return degrees_between(hand.pointing("Index"), target - hand.knuckle("Index"))


def faults(motions, under):
    """For each kind of fault, the indices of the motions that have it."""
    body, model = Body(concatenate(motions)), Body(concatenate(under))
    slides = np.max([np.abs(body.places[foot] - model.places[foot]).max(1) for foot in FEET], 0)
    found = {
        "step": np.stack([steps(motion.rotations).max(1) for motion in motions]) > 25,
        "inside": body.depth() > np.maximum(model.depth(), 0) + 0.005,
        "feet": slides > 0.001,
        "salute": body.left.salutes() | body.right.salutes(),
        "insult": body.left.insults() | body.right.insults(),
    }
    return [
        (kind, int(index))
        for kind, frames in found.items()
        for index in np.flatnonzero(frames.reshape(len(motions), -1).any(1))
    ]


@pytest.mark.parametrize("first", LIBRARY)
def test_every_pair_back_to_back(first, talking):
    number = list(LIBRARY).index(first)
    draw = np.random.default_rng(number)
    # From the pace of counting, to a second gesture that catches the first one's retraction.
    gaps = draw.choice([9, 14, 20, 30, 45], len(LIBRARY)).tolist()
    cue = (tag, tag, request)[number % 3]
    scripts = [[cue(first, 16), cue(name, 16 + g)] for name, g in zip(LIBRARY, gaps, strict=True)]
    turned, look = gazing(talking, (0, 0, 30, -60, 60)[number % 5])
    under = [turned[start : start + 90] for start in draw.integers(0, len(turned) - 90, len(gaps))]
    told = [{}, {"intensity": 2, "style": {"lively": 1}}][number % 2]

    motions, strokes = play_all(scripts, under, look=look, **told)

    assert [[name for name, _ in pair] for pair in strokes] == [[first, name] for name in LIBRARY]
    assert [(kind, list(LIBRARY)[index]) for kind, index in faults(motions, under)] == []


@pytest.mark.parametrize("gaze", [-60, 0, 60])
def test_every_gesture_from_its_preparation_to_the_end_of_its_retraction(gaze, talking):
    turned, look = gazing(talking, gaze)
    under = [turned[7 * index :][:130] for index in range(len(LIBRARY))]
    motions, _ = play_all([[tag(name, 24)] for name in LIBRARY], under, look=look)
    assert [(kind, list(LIBRARY)[index]) for kind, index in faults(motions, under)] == []
    for motion, model in zip(motions, under, strict=True):
        assert np.array_equal(motion.rotations[-5:], model.rotations[-5:])
        # Half a turn at one joint would pinch a skinned arm to a point.
        for joint in joints_named("LowerArm", "Hand"):
            x, w = np.abs(motion.rotations[:, joint, [0, 3]]).T
            x0, w0 = np.abs(model.rotations[:, joint, [0, 3]]).T
            assert 2 * np.arctan2(x, w).max() < max(np.radians(65), 2.1 * np.arctan2(x0, w0).max())


@pytest.mark.parametrize("interrupt", [None, 30])
def test_two_fingers_relax_before_the_palm_turns_back(interrupt):
    palm_to_chest = play([tag("sorry", 24)], 25, seed=1)[0][np.full(90, 24)]
    under = [palm_to_chest] * 12
    motions, _ = play_all([[tag("two", 24)]] * 12, under, interrupt=interrupt)
    assert faults(motions, under) == []


def test_the_checks_notice_each_fault():
    good, _ = play([], 2)
    two, _ = play([tag("two", 24)], seed=1)
    bad = {kind: good.rotations.copy() for kind in ("step", "inside", "feet", "salute")}
    bad["step"][1, JOINT["head"]] = 0, 0.26, 0, 0.966
    bad["inside"][:, JOINT["leftUpperArm"]] = 0, 0, -0.79, 0.613
    bad["feet"][:, JOINT["hips"]] = 0.02, 0, 0, 1
    bad["salute"][:, JOINT["leftUpperArm"]] = -0.153, -0.69, 0.153, 0.69
    bad["salute"][:, joints_named("Middle")] = 0, 0, 0, 1
    bad["insult"] = two.rotations[[26, 26]]
    bad["insult"][:, joints_named("Index")] = bad["insult"][:, joints_named("Ring")]
    for kind, rotations in bad.items():
        assert (kind, 0) in faults([Motion(rotations, good.root)], [good])
    assert faults([good], [good]) == []


@pytest.mark.parametrize("gaze", [-60, 0, 45])
def test_point_aims_at_targets_all_round(gaze, talking):
    bearings = np.radians(np.arange(-180, 180, 20))
    targets = [
        (distance * np.sin(bearing), height, distance * np.cos(bearing))
        for bearing, (distance, height) in itertools.product(
            bearings, [(3, 1.5), (1, 0), (1, 3.5), (0.8, 1.2), (40, 10)]
        )
    ] + [(0, 5, 0), (0, 0, 0), (0, 0, 0.3)]
    turned, look = gazing(talking, gaze)
    under = [turned[3 * index :][:100] for index in range(len(targets))]
    motions, strokes = play_all([[request("point", 0, at)] for at in targets], under, look=look)

    assert faults(motions, under) == []
    for target, motion, [(_, stroke)] in zip(targets, motions, strokes, strict=True):
        body = Body(motion[stroke : stroke + 15])
        hand = min(body.left, body.right, key=lambda hand: miss(hand, target)[0])
        assert hand.fingers_out(0) == "I"
        assert miss(hand, target).max() < 8, target
        if np.hypot(target[0], target[2]) > 2:
            arm = degrees_between(hand.tip("Index") - hand.shoulder, target - hand.shoulder)
            assert arm.max() < 8, target


@pytest.mark.parametrize("target", [(0, 1.3, 0), (0.21, 1.43, 0), (0, 1.6, 0.1), (1e30, 0, 1e30)])
def test_a_target_that_cannot_be_pointed_at_does_no_harm(target, talking):
    motion, _ = play([request("point", 0, target)], talking[:100])
    assert np.isfinite(motion.rotations).all() and faults([motion], [talking[:100]]) == []


@pytest.mark.parametrize("gaze", [-60, -25, 25, 60])
def test_hands_follow_the_real_head_and_listener(gaze, talking):
    turned, look = gazing(talking[100:160], gaze)
    motions, _ = play_all([[tag("hush", 24)], [tag("you", 24)]], [turned] * 2, look=look)
    hush, you = (Body(motion[24:36]) for motion in motions)
    mouth = hush.on("head", (0, 0.025, 0.1))
    misses = [np.linalg.norm(h.tip("Index") - mouth, axis=1).max() for h in (hush.left, hush.right)]
    assert min(misses) < 0.05
    hand = you.left if gaze > 0 else you.right
    assert miss(hand, look).max() < 8


def test_the_whole_library_breaks_no_limit_of_the_g1(shared, tmp_path, talking):
    from cospeech_robot.robot import load_robot
    from cospeech_robot.simulation import simulate

    with tarfile.open(shared / "data/unitree_g1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    cues = [tag(name, 70 + 30 * index) for index, name in enumerate(LIBRARY)]
    there_and_back = concatenate([talking, talking[::-1]] * 3)
    motion, strokes = play(cues, there_and_back[: cues[-1].stroke + 60])
    report = simulate(load_robot(tmp_path / "unitree_g1/g1_29dof_rev_1_0.xml"), motion)
    assert len(strokes) == 50 and not any(report.violations.values())
    # A robot that stood still would break no limit either.
    assert all(mean < 20 for mean, _ in report.error_degrees.values())
