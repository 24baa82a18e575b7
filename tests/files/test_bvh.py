import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.errors import UserError
from cospeech.formats import bvh_reader
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.bvh_writer import animated_bvh, bvh_skeleton, euler_degrees, write_bvh
from cospeech.formats.from_rig import bvh_to_humanoid
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.rig import at_rest
from files import rigs

MOTION = rigs.wild_motion()
ORDERS = ["".join(order) for order in permutations("XYZ")]
Z_UP = Rotation.from_euler("x", 90, degrees=True)


def take(path, motion=MOTION, axes=None, **options):
    path.write_text(rigs.bvh_text(rigs.character(True, axes=axes), **options))
    write_bvh(path, animated_bvh(read_bvh(path), motion))
    return path


def assert_same(motion, wanted):
    assert np.abs((motion.rotations * wanted.rotations).sum(-1)) == pytest.approx(1, abs=1e-5)
    assert motion.root == pytest.approx(wanted.root, abs=1e-3)


@pytest.mark.parametrize("order", ORDERS)
def test_euler_angles_are_exact_in_gimbal_lock_too(order):
    locked = Rotation.from_euler(order, [[20, 90, 50], [-70, -90, 10]], degrees=True)
    turns = Rotation.concatenate([Rotation.random(50, rng=0), locked])
    angles = euler_degrees(turns.as_quat().astype("f4"), ["XYZ".index(axis) for axis in order])
    error = Rotation.from_euler(order, angles, degrees=True) * turns.inv()
    assert np.degrees(error.magnitude()).max() < 1e-3


def test_angles_carry_on_past_half_a_turn():
    degrees = np.arange(150, 220, 5.0)[:, None]
    turns = Rotation.from_euler("Y", degrees, degrees=True).as_quat(canonical=True)
    assert euler_degrees(turns, [2, 0, 1])[:, 2:] == pytest.approx(degrees)


@pytest.mark.parametrize(
    "form",
    [{"order": order} for order in ORDERS]
    + [{"axes": Z_UP}, {"unit": 1}, {"name": rigs.mixamo}, {"six_channels": True}],
)
def test_every_form_gives_the_same_motion(tmp_path, form):
    assert_same(bvh_to_humanoid(read_bvh(take(tmp_path / "take.bvh", **form))), MOTION)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("Frames: 6", "Frames: 600"),
        lambda text: text.replace("Frames: 6", "Frames: 2"),
        lambda text: text.replace("Frames: 6\n", ""),
        lambda text: text.replace("Time: ", "Time:"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: re.sub(r"\n\s*\{", " {", text),
        str.lower,
    ],
)
def test_edited_text_gives_the_same_motion(tmp_path, edit):
    path = take(tmp_path / "take.bvh")
    path.write_bytes(edit(path.read_text()).encode())
    assert_same(bvh_to_humanoid(read_bvh(path)), MOTION)


def test_a_z_up_skeleton_whose_root_stands_it_y_up(tmp_path):
    bvh = read_bvh(take(tmp_path / "take.bvh", axes=Z_UP))
    bvh.values[:, :3] = Z_UP.inv().apply(bvh.values[:, :3])
    root = Z_UP.inv() * Rotation.from_euler("ZXY", bvh.values[:, 3:6], degrees=True)
    bvh.values[:, 3:6] = root.as_euler("ZXY", degrees=True)
    assert_same(bvh_to_humanoid(bvh), MOTION)


@pytest.mark.parametrize("frame_time", [1 / 24, 0.04, 0.03333, 1 / 60, 0.008333])
def test_any_frame_rate_keeps_time(frame_time):
    fps = round(1 / frame_time)
    bvh = animated_bvh(bvh_skeleton(), at_rest(HUMANOID)[np.zeros(2 * fps + 1, int)])
    bvh.values[:, 5] = 30 * np.arange(2 * fps + 1) / fps  # the hips turn 30 degrees a second
    motion = bvh_to_humanoid(replace(bvh, frame_time=frame_time))
    yaw = Rotation.from_quat(motion.rotations[:, 0]).as_rotvec(degrees=True)[:, 1]
    assert yaw == pytest.approx(np.arange(61), abs=0.01)


def test_a_twist_joint_folds_into_its_limb(tmp_path):
    figure = rigs.character()
    figure.points[figure.joints.index("leftLowerArm") - 1] = figure.points[
        figure.joints.index("leftUpperArm")
    ]
    (path := tmp_path / "rig.bvh").write_text(rigs.bvh_text(figure, order="XYZ"))
    bvh = animated_bvh(read_bvh(path), at_rest(HUMANOID))
    twist = figure.joints.index("leftLowerArm") - 1
    bvh.values[:, 3 + 3 * twist] = 60
    motion = bvh_to_humanoid(bvh)
    degrees = np.degrees(Rotation.from_quat(motion.rotations[0]).magnitude())
    assert degrees[JOINT["leftUpperArm"]] == pytest.approx(60, abs=0.1)
    assert degrees[JOINT["leftLowerArm"]] < 0.1
    assert rigs.worst_degrees(rigs.bvh_positions(bvh), motion) < 0.1


def test_a_file_is_written_as_it_is(tmp_path):
    first = read_bvh(take(tmp_path / "take.bvh", six_channels=True, order="YZX"))
    first = replace(first, frame_time=1 / 120)
    write_bvh(tmp_path / "copy.bvh", first)
    second = read_bvh(tmp_path / "copy.bvh")
    assert (second.skeleton.joints, second.channels) == (first.skeleton.joints, first.channels)
    assert second.values == pytest.approx(first.values, abs=1e-4)
    assert second.frame_time == pytest.approx(1 / 120)
    np.testing.assert_equal(second.end_sites, first.end_sites)


def test_numbers_are_spelled_as_python_spells_them(tmp_path):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(300, 159)) * 10.0 ** rng.integers(-7, 7, (300, 159))).astype("f4")
    values[0, :4] = 0, -10, 99.999999, 100.001
    write_bvh(tmp_path / "out.bvh", replace(bvh_skeleton(), values=values))
    lines = (tmp_path / "out.bvh").read_text().splitlines()[-300:]
    assert lines == [" ".join(f"{value:z.5f}" for value in row) for row in values.tolist()]


def test_joints_in_another_order_keep_their_columns(tmp_path):
    offsets = np.eye(4, 3, dtype="f4")
    skeleton = replace(HUMANOID, joints=tuple("abcd"), parents=(-1, 0, 0, 1), offsets=offsets)
    bvh = bvh_reader.Bvh(skeleton, {}, [["Xrotation"]] * 4, np.array([[0.0, 1, 2, 3]]), 0.1)
    write_bvh(tmp_path / "out.bvh", bvh)
    read = read_bvh(tmp_path / "out.bvh")
    assert (read.skeleton.joints, read.values.tolist()) == (tuple("abdc"), [[0, 1, 3, 2]])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: "", "0 ROOT"),
        (lambda text: text[:-200], "number of columns"),
        (lambda text: text[:900], "braces"),
        (lambda text: text.replace("0.033333333", "30"), "Frame Time"),
        (lambda text: text.replace(".", ","), "could not convert"),
        (lambda text: text.replace("Xrotation", "Xscale"), "xscale"),
        (lambda text: text.replace(" Xposition", "", 1), "values for"),
        (lambda text: text.replace("OFFSET", "", 1), "OFFSET is missing"),
        (lambda text: text.rsplit(" ", 1)[0] + " nan", "not a number"),
    ],
)
def test_damage_is_named_in_one_line(tmp_path, edit, cause):
    path = take(tmp_path / "take.bvh")
    path.write_text(edit(path.read_text()))
    with pytest.raises(UserError, match=rf"^.*take\.bvh .*{cause}.*; export it again$"):
        read_bvh(path)


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(bvh_reader, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match=r"is over .* MB"):
        take(tmp_path / "take.bvh")
