import numpy as np
import pytest

from cospeech.pose import measures
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import ARMS, JOINT
from cospeech.pose.motion import Motion
from cospeech_training.data.accents import accents, loudness
from cospeech_training.data.motion_files import read_motion
from cospeech_training.evaluation import distances, figures, kinematics


def arms_turning(degrees):
    rotations = np.tile(quat.IDENTITY, (len(degrees), len(JOINT), 1))
    rotations[:, ARMS] = quat.from_rotvec(np.outer(np.radians(degrees), [0, 1, 0]))[:, None]
    return Motion(rotations, np.zeros((len(degrees), 3)))


def test_a_steady_turn_has_its_speed_and_no_jolt():
    motion = arms_turning(np.arange(60) * 1.5)
    assert np.allclose(measures.speed(motion)[1:], 45, atol=0.01)
    assert measures.arm_jolt(motion)[2:].max() < 0.01
    assert measures.largest_arm_step(motion) == pytest.approx(1.5, abs=0.001)


def test_a_hand_in_the_chest_is_seen():
    motion = arms_turning(np.zeros(2))
    for joint, degrees in (("leftUpperArm", -70), ("leftLowerArm", -140)):
        motion.rotations[1, JOINT[joint]] = quat.from_rotvec(np.radians([0, degrees, 0]))
    outside, inside = kinematics.hand_clearance(motion)
    assert inside < 1 < outside


def test_listening_tells_matched_strokes_from_late_ones(voice):
    levels = loudness(np.tile(voice, 8))
    beats = accents(levels)
    strokes = 20 * np.cos(np.pi * np.interp(np.arange(len(levels)), beats, np.arange(len(beats))))
    matched, late = (
        figures.listening([(levels, arms_turning(np.roll(strokes, lag)))]) for lag in (0, 7)
    )
    assert matched["beat alignment"] > 0.85
    assert matched["listening, standard deviations"] > 3
    assert late["listening, standard deviations"] < 0


def test_frechet_distance_of_known_gaussians():
    a, b = np.random.default_rng(0).standard_normal((2, 50000, 4))
    assert distances.frechet_distance(a, 3 * b + 2) == pytest.approx(4 * (2**2 + 2**2), rel=0.02)


def test_real_motion_measures_as_published(shared):
    motion = read_motion(shared / "data/beat2/2_scott_0_1_1.npz").motion
    speed = measures.speed(motion).mean()
    assert speed == pytest.approx(59, abs=0.5)
    assert measures.arm_jolt(motion).mean() / speed == pytest.approx(0.41, abs=0.02)
    assert measures.wrist_spread(motion.positions()) == pytest.approx(24, abs=0.5)
