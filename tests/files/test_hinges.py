"""Elbows and knees bend in their own planes, whichever way a rig's do."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.joint_matrices import JointCodec, joint_rows
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig
from cospeech_client.wire import Skeleton
from files import rigs
from files.rig_variants import body

BENDS = np.array([0, 20, 60, 100])[:, None]  # degrees, in four frames
OFFSETS = np.tile(HUMANOID.offsets, (len(BENDS), 1, 1))


def posed(**rotvecs):
    """Local rotations on the humanoid's skeleton, from rotation vectors in degrees."""
    turns = np.zeros((len(BENDS), len(JOINT), 3))
    for name, rotvec in rotvecs.items():
        turns[:, JOINT[name]] = rotvec
    return (
        Rotation.from_rotvec(turns.reshape(-1, 3), True)
        .as_quat()
        .reshape(len(BENDS), -1, 4)
        .astype("f4")
    )


def turn(motion, name):
    return Rotation.from_quat(motion.rotations[:, JOINT[name]])


def twist_degrees(motion, name):
    x, _, _, w = turn(motion, name).as_quat(canonical=True).T
    return np.degrees(2 * np.arctan2(x, w))


def test_an_elbow_that_bends_upwards_rolls_the_upper_arm_even_while_straight():
    take = Motion(posed(leftLowerArm=BENDS * (0, 0, 1)), OFFSETS[:, 0])
    motion = Rig(HUMANOID).to_humanoid(take.rotations, OFFSETS)
    np.testing.assert_allclose(twist_degrees(motion, "leftUpperArm"), -90, atol=0.1)
    forearm = turn(motion, "leftLowerArm").apply([1, 0, 0])
    np.testing.assert_allclose(forearm[:, 1:], np.sin(np.radians(BENDS)) * (0, 1), atol=1e-3)
    np.testing.assert_allclose(motion.positions(), take.positions(), atol=1e-4)
    assert turn(motion, "leftHand").magnitude().max() < 1e-3
    assert turn(motion, "rightUpperArm").magnitude().max() < 1e-3


def test_a_knee_that_bends_askew_rolls_the_thigh_and_leaves_the_foot():
    axis = np.array([1, 0, 1]) / np.sqrt(2)
    take = Motion(posed(leftLowerLeg=BENDS * axis), OFFSETS[:, 0])
    motion = Rig(HUMANOID).to_humanoid(take.rotations, OFFSETS)
    x, y, z = turn(motion, "leftLowerLeg")[-1].as_rotvec(degrees=True)
    assert x > 90 and max(abs(y), abs(z)) < 12
    assert rigs.worst_degrees(rigs.motion_positions(take), motion) < 0.1
    feet = [each.world_rotations()[:, JOINT["leftFoot"]] for each in (take, motion)]
    np.testing.assert_allclose(np.abs(np.vecdot(*feet)), 1, atol=1e-5)


def test_a_hinge_that_is_a_little_oblique_is_left_alone():
    rotations = posed(leftLowerArm=BENDS * (0, -1, 0.2), leftLowerLeg=BENDS * (1, 0, 0))
    np.testing.assert_allclose(
        Rig(HUMANOID).to_humanoid(rotations, OFFSETS).rotations, rotations, atol=1e-4
    )


@pytest.mark.parametrize(
    ("joint", "rest_axis", "our_axis"),
    [("LowerArm", (0, 0, 1), (0, -1, 0)), ("LowerLeg", (0.7, 0, 0.7), (1, 0, 0))],
)
def test_a_rig_that_rests_bent_bends_on_in_that_plane(joint, rest_axis, our_axis):
    figure = body(bends={joint: np.multiply(rest_axis, 35)}).character()
    offsets = figure.points - np.r_[figure.points, [[0, 0, 0]]][figure.parents]
    rig = Rig(Skeleton(tuple(figure.joints), tuple(figure.parents), offsets.astype("f4")))
    motion = Motion(posed(**{"left" + joint: BENDS * our_axis}), OFFSETS[:, 0])
    local = rig.moved(motion)[0][rig.bones["left" + joint]]
    axis = Rotation.from_quat(local[-1]).as_rotvec()
    assert axis @ rest_axis > 0.97 * np.linalg.norm(axis) * np.linalg.norm(rest_axis)


def test_a_take_shows_the_hinge_for_motion_that_is_put_on_its_rig():
    upwards, forwards = (posed(leftLowerArm=BENDS * axis) for axis in ((0, 0, 1), (0, -1, 0)))
    rig = Rig(HUMANOID).hinged(upwards, OFFSETS)
    motion = Motion(forwards, OFFSETS[:, 0])
    on_rig = Motion(rig.local_transforms(motion)[0], motion.root)
    forearm = turn(on_rig, "leftLowerArm").apply([1, 0, 0])
    np.testing.assert_allclose(forearm[:, 1:], np.sin(np.radians(BENDS)) * (1, 0), atol=1e-3)
    np.testing.assert_allclose(on_rig.positions(), motion.positions(), atol=1e-4)


def test_the_authors_mean_pose_does_not_wring_the_shoulders(shared):
    genea = pytest.importorskip("cospeech_training.data.genea")
    mean, std = (np.load(shared / f"reference/gesture_TWH_{n}_v0.npy") for n in ("mean", "std"))
    codec = JointCodec.on(genea.SKELETON, mean, std)
    motion = codec.decode(np.tile(codec.rest, (150, 1)), 0, 1)
    for side, outwards in (("left", 1), ("right", -1)):
        assert abs(twist_degrees(motion, side + "UpperArm")[0]) < 15
        _, aside, forwards = turn(motion, side + "LowerArm").apply([outwards, 0, 0])[0]
        assert forwards > 0.5 and abs(aside) < 0.1


def test_native_motion_keeps_the_sway_of_hips_below_the_root():
    parents = (-1, *(parent + 1 for parent in HUMANOID.parents))
    skeleton = Skeleton(("world", *HUMANOID.joints), parents, np.r_[[[0, 0, 0]], HUMANOID.offsets])
    rotations = np.tile([0, 0, 0, 1.0], (150, len(parents), 1))
    rotations[:, 0] = Rotation.from_euler("y", 90, degrees=True).as_quat()
    translations = np.tile(skeleton.offsets, (150, 1, 1))
    sway = translations[:, 1, 0] = np.linspace(-0.1, 0.1, 150)
    rows = joint_rows(rotations, translations)
    codec = JointCodec.on(skeleton, rows.mean(0), rows.std(0))
    motion = codec.decode(codec.encode(rows), 0, 120, native=True)
    np.testing.assert_allclose(motion.positions()[:, 1, 2], -sway[30:], atol=1e-4)
