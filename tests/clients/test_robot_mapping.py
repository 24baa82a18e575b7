"""Reading a robot's files, and fitting a mapping to them."""

import re

import numpy as np
import pytest
import trimesh

from clients.robots import TOY, TOY_MAPPING, drive, gesture, stick_h1
from cospeech.cli import main
from cospeech.errors import UserError
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech_robot import Controller, load_robot
from cospeech_robot.robot import MAPPINGS

HAND = '<box size="0.06 0.03 0.1"/>'  # a visual shape of the toy's, on each arm


def edited(source, target, *changes):
    text = source.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text)
    return target


@pytest.fixture
def h1(tmp_path):
    return stick_h1(tmp_path / "h1.urdf")


def test_the_mapping_that_fits_is_chosen_and_a_name_overrides_it(h1, tmp_path, caplog):
    with_hands = stick_h1(tmp_path / "hands.urdf", hands=True)
    assert len(load_robot(str(h1)).joints) == 9
    assert "left_hand_joint" in load_robot(with_hands).joints
    assert load_robot(with_hands, "unitree_h1").joints == load_robot(h1).joints
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    with pytest.raises(UserError, match=r"unitree_g1\.toml does not fit"):
        load_robot(h1, "unitree_g1")
    with pytest.raises(UserError, match="nearest built-in mapping"):
        load_robot(TOY)


def test_an_unknown_name_lists_the_built_in_mappings(h1, capsys):
    assert main(["robot", str(h1), "--mapping", "h2"]) == 1
    assert "unitree_g1, unitree_h1, unitree_h1_with_hand" in capsys.readouterr().err


def test_the_h1s_wrists_roll_with_the_hands(tmp_path):
    robot = load_robot(stick_h1(tmp_path / "hands.urdf", hands=True))
    level, rolled = gesture(75), gesture(75)
    hand = rolled.rotations[:, JOINT["leftHand"]]
    hand[:] = quat.multiply(quat.from_rotvec(np.array([-0.6, 0, 0])), hand)
    a, b = (drive(Controller(robot), motion.rotations)[-1] for motion in (level, rolled))
    wanted = -0.6 * (np.array(robot.joints) == "left_hand_joint")
    assert b - a == pytest.approx(wanted, abs=0.03)


def test_a_fixed_joint_is_called_fixed_and_a_sliding_one_sliding(tmp_path):
    changes = [('"waist" type="revolute"', '"waist" type="fixed"')]
    changes += [('"left_yaw" type="revolute"', '"left_yaw" type="prismatic"')]
    with pytest.raises(UserError, match=r"fixed in the URDF.*: waist; .*sliding.*: left_yaw") as e:
        load_robot(edited(TOY, tmp_path / "stiff.urdf", *changes), TOY_MAPPING)
    assert "lacks" not in str(e.value)


def test_a_locked_waist_is_reported_and_left_out(h1, caplog):
    robot = load_robot(
        edited(h1, h1, ('"torso_joint" type="revolute"', '"torso_joint" type="fixed"'))
    )
    assert "torso_joint is fixed in h1.urdf" in caplog.text
    assert len(Controller(robot).step()) == 8


@pytest.mark.parametrize(
    ("old", "new", "limb", "degrees"),
    [
        ("elbow_joint = { rest = 1.1, t_pose = 1.5708", "elbow_joint = { rest = 1.1", "Lower", 90),
        ("1.1, t_pose = 1.5708", "1.1, t_pose = 0.84", "Lower", 42),
        ("-0.2, t_pose = -1.5708", "-0.2, t_pose = 1.5708", "Upper", 180),
        ("0.2, t_pose = 1.5708", "0.2, t_pose = 0.8", "Upper", 44),
        (", t_pose = 1.5708", "", "Upper", 90),
    ],
)
def test_a_wrong_t_pose_is_refused_with_the_right_angles(h1, tmp_path, old, new, limb, degrees):
    wrong = edited(MAPPINGS["unitree_h1"], tmp_path / "wrong.toml", (old, new))
    with pytest.raises(UserError) as error:
        load_robot(h1, wrong)
    measured = re.search(rf"{limb}Arm by (\d+)", str(error.value))[1]
    assert int(measured) == pytest.approx(degrees, abs=9)
    right = load_robot(h1)
    advice = re.findall(r"(\w+_joint) = ([-.\d]+)", str(error.value))
    assert advice
    for joint, angle in advice:
        assert float(angle) == right.t_pose[right.joints.index(joint)]


def test_the_advice_suits_a_robot_that_is_not_built_square(tmp_path):
    roll = '<child link="left_shoulder"/><origin xyz="0 0 0"'
    a_pose = edited(TOY, tmp_path / "a.urdf", (roll, f'{roll} rpy="0.7 0 0"'))
    with pytest.raises(UserError, match=r"leftUpperArm by 40.*t_pose of left_roll = 0\.8708;"):
        load_robot(a_pose, TOY_MAPPING)
    load_robot(a_pose, edited(TOY_MAPPING, tmp_path / "a.toml", ("= 1.5708", "= 0.8708")))


def test_swapped_arms_are_not_blamed_on_the_angles(tmp_path):
    swaps = ('"left_', '"was_'), ('"right_', '"left_'), ('"was_', '"right_'), ("waist =", "# ")
    with pytest.raises(UserError, match=r"shoulders by 180.*check \[links\]"):
        load_robot(TOY, edited(TOY_MAPPING, tmp_path / "swapped.toml", *swaps))


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("0.2, t_pose = 1.5708", "0.2, t_pose = 1.32", "leftUpperArm by 1"),
        ("left_shoulder_yaw_joint = {", "left_shoulder_yaw_joint = { t_pose = 1.5,", "rolls left"),
        ("torso_joint = {", "torso_joint = { rest = 0.3,", "turns upperChest 17 degrees"),
    ],
)
def test_a_doubtful_t_pose_is_a_warning(tmp_path, caplog, old, new, warning):
    mapping = edited(MAPPINGS["unitree_h1_with_hand"], tmp_path / "odd.toml", (old, new))
    load_robot(stick_h1(tmp_path / "hands.urdf", hands=True), mapping)
    assert warning in caplog.text


@pytest.mark.parametrize(
    "changes",
    [
        [("left_yaw = {}", "left_yaw = { t_pose = 1.5708 }")],  # no hand cares about the roll
        [("left_pitch = {}", "left_pitch = { t_pose = -1.0 }")],
        [("t_pose = 1.5708", "t_pose = 1.57, range = [0, 1.2]")],  # out of the robot's reach
        [('"left_upper"', '"left_shoulder"')],  # the link before the arm's roll
    ],
)
def test_other_right_t_poses_pass_in_silence(tmp_path, caplog, changes):
    load_robot(TOY, edited(TOY_MAPPING, tmp_path / "right.toml", *changes))
    assert "check the mapping" not in caplog.text


def hand_sizes(robot):
    """The sorted edge lengths of the last shape on the toy's left arm."""
    geom = np.flatnonzero(robot.model.geom_bodyid == robot.links["leftLowerArm"])[-1]
    assert geom in robot.shapes()
    return sorted(2 * robot.model.geom_aabb[geom, 3:])


def test_visual_shapes_count_unless_the_file_discards_them(tmp_path):
    assert hand_sizes(load_robot(TOY, TOY_MAPPING)) == pytest.approx([0.03, 0.06, 0.1])
    discard = "</robot>", '<mujoco><compiler discardvisual="true"/></mujoco></robot>'
    bare = edited(TOY, tmp_path / "bare.urdf", (HAND, '<mesh filename="lost.stl"/>'), discard)
    assert hand_sizes(load_robot(bare, TOY_MAPPING)) == pytest.approx([0.04, 0.04, 0.14])


@pytest.mark.parametrize(
    ("address", "stored", "kind"),
    [
        ("package://toy/meshes/hand.STL", "src/toy/meshes/hand.STL", "stl"),
        ("package://old_name/meshes/hand.stl", "src/toy/meshes/hand.stl", "stl_ascii"),
        ("package://hands/hand.dae", "src/hands/hand.dae", "dae"),
        ("package://hands/hand.obj", "install/share/hands/hand.obj", "obj"),
        ("../meshes/hand.glb", "src/toy/meshes/hand.glb", "glb"),
    ],
)
def test_meshes_are_found_and_read_as_ros_has_them(tmp_path, monkeypatch, address, stored, kind):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    (tmp_path / stored).parent.mkdir(parents=True)
    trimesh.creation.box([0.6, 0.3, 1]).export(tmp_path / stored, kind)
    mesh = f'<mesh filename="{address}" scale="0.1 0.1 0.1"/>'
    robot = load_robot(edited(TOY, tmp_path / "src/toy/urdf/toy.urdf", (HAND, mesh)), TOY_MAPPING)
    assert hand_sizes(robot) == pytest.approx([0.03, 0.06, 0.1], abs=1e-5)


def test_a_urdf_that_ros_takes_need_not_be_strict_xml(tmp_path):
    changes = [("<robot ", '<!-- a -- b -->\n<?xml version="1.0"?>\n<robot ')]
    changes += [("</robot>", '<gazebo><sensor:camera name="eye"/></gazebo></robot>')]
    assert len(load_robot(edited(TOY, tmp_path / "loose.urdf", *changes), TOY_MAPPING).joints) == 9
    with pytest.raises(UserError, match="mismatched tag: line 6"):
        load_robot(edited(TOY, tmp_path / "torn.urdf", ('<sphere radius="0.08"/>', "<sphere>")))


def test_collada_keeps_its_unit(tmp_path):
    text = trimesh.creation.box([60, 30, 100]).export(file_type="dae").decode()
    (tmp_path / "hand.dae").write_text(text.replace("<asset>", '<asset><unit meter="0.001"/>'))
    urdf = edited(TOY, tmp_path / "toy.urdf", (HAND, '<mesh filename="hand.dae"/>'))
    assert hand_sizes(load_robot(urdf, TOY_MAPPING)) == pytest.approx([0.03, 0.06, 0.1], abs=1e-5)


def test_a_flat_mesh_such_as_a_logo_is_read(tmp_path):
    square = [[0, 0, 0], [0.03, 0, 0], [0.03, 0, 0.05], [0, 0, 0.05]]
    trimesh.Trimesh(square, [[0, 1, 2], [0, 2, 3]]).export(tmp_path / "logo.stl")
    urdf = edited(TOY, tmp_path / "toy.urdf", (HAND, '<mesh filename="logo.stl"/>'))
    assert hand_sizes(load_robot(urdf, TOY_MAPPING)) == pytest.approx([0, 0.03, 0.05], abs=2e-3)


@pytest.mark.parametrize(
    ("content", "message"), [(None, "cannot find the mesh"), (b"\0" * 90, "cannot read the mesh")]
)
def test_a_lost_or_broken_mesh_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "hand.stl").write_bytes(content)
    urdf = edited(TOY, tmp_path / "toy.urdf", (HAND, '<mesh filename="hand.stl"/>'))
    with pytest.raises(UserError, match=rf"{message} .*hand\.stl"):
        load_robot(urdf, TOY_MAPPING)
