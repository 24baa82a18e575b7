import itertools
import json
import signal
import tarfile
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import msgpack
import mujoco
import numpy as np
import pytest

from clients import peers
from clients.robots import (
    COMMAND,
    RATE,
    TOY,
    TOY_MAPPING,
    assert_safe,
    contacts,
    drive,
    flailing,
    gesture,
    held,
    stick_h1,
)
from cospeech.cli import main
from cospeech.errors import UserError
from cospeech.formats.npz import write_npz
from cospeech.pose.humanoid import JOINT
from cospeech.viewer.app import Viewer
from cospeech_client import Client, Subscriber
from cospeech_robot.collision import SelfCollision
from cospeech_robot.controller import Controller
from cospeech_robot.follow import follow
from cospeech_robot.robot import load_robot
from cospeech_robot.simulation import audit, direction_errors, simulate
from cospeech_robot.t_pose import TPoseCheck
from cospeech_robot.view import RobotView
from files import rigs
from files.sounds import voice


@pytest.fixture(scope="module")
def toy():
    return load_robot(TOY, TOY_MAPPING)


@pytest.fixture(scope="module")
def g1_files(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("g1")
    with tarfile.open(shared / "data/unitree_g1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "unitree_g1/g1_29dof_rev_1_0"


@pytest.fixture(scope="module")
def g1(g1_files):
    return load_robot(g1_files.with_suffix(".xml"))


@pytest.fixture(scope="module")
def h1(tmp_path_factory):
    return load_robot(stick_h1(tmp_path_factory.mktemp("h1") / "h1.urdf"))


@pytest.fixture(params=["toy", "g1", "h1"])
def robot(request):
    return request.getfixturevalue(request.param)


def assert_limbs_point_as_the_gesture_does(robot, heading=0):
    angles = drive(Controller(robot), gesture(75, hips=(0, heading, 0)).rotations)[-1]
    data = robot.place(mujoco.MjData(robot.model), angles)
    points = {name: at[0] for name, at in rigs.motion_positions(gesture(1)).items()}
    for bone, tip in rigs.LIMBS:
        if bone in robot.links:
            x, y, z = points[tip] - points[bone]
            axes = data.xmat[robot.links[bone]].reshape(3, 3)
            along_x = "left_elbow_joint" in robot.joints and "Upper" not in bone  # on Unitree's
            limb = axes[:, 0] if along_x else -axes[:, 2]
            assert limb @ (z, x, y) / np.linalg.norm((x, y, z)) > np.cos(np.radians(2)), bone


@pytest.mark.parametrize("heading", [0, 70])
def test_limbs_point_as_the_poses_do(robot, heading):
    assert_limbs_point_as_the_gesture_does(robot, heading)


@pytest.mark.parametrize("rate", [50, 200])
def test_no_motion_breaks_a_limit_and_it_ends_at_rest(robot, rate):
    controller = Controller(robot, rate)
    angles = drive(controller, [*flailing(4, seed=rate).rotations, *[None] * 150])
    assert_safe(robot, angles, rate)
    violations, clearance = audit(robot, angles, rate)
    assert not any(violations.values())
    assert robot.clearance <= clearance < 2 * robot.clearance  # it did run into itself
    assert np.abs(np.diff(angles, axis=0) * rate / robot.velocity).max() > 0.99
    assert controller.at_rest


@pytest.mark.parametrize("seed", [5, 17])
def test_the_g1_follows_again_after_wedging_a_shoulder_against_its_torso(g1, seed):
    poses = [*flailing(3, seed).rotations, *[None] * 9, *gesture(80).rotations]
    angles = drive(Controller(g1), poses)
    assert direction_errors(g1, gesture(1).rotations, angles[-1:]).max() < 2


def test_the_audit_counts_each_kind_of_violation(toy):
    angles = np.tile(toy.rest, (3, 1))
    angles[2, toy.joints.index("left_roll")] = -0.6
    violations, clearance = audit(toy, angles, RATE)
    assert violations == {"position": 1, "velocity": 1, "acceleration": 1, "clearance": 1}
    assert clearance < 0
    assert contacts(toy, angles[2]) - contacts(toy, toy.rest)


@pytest.mark.parametrize("robot", ["toy", "g1"], indirect=True)  # The H1's parts are far apart.
def test_skipping_far_pairs_changes_no_distance_and_gradients_match(robot):
    collision, rng = SelfCollision(robot), np.random.default_rng(0)
    near, far = (np.full(len(collision.clearances), cap) for cap in (0.06, 9.0))
    exhaustive = SelfCollision(robot)
    for angles in robot.rest + rng.normal(0, 0.02, (20, len(robot.rest))).cumsum(0):
        found = collision.distances(angles, near)
        assert found == pytest.approx(np.minimum(exhaustive.distances(angles, far), near), abs=1e-5)
    pairs, nudge = np.flatnonzero((found > 0) & (found < near)), rng.normal(0, 1e-3, len(angles))
    predicted = found[pairs] + collision.gradients(pairs) @ nudge
    assert len(pairs)
    assert exhaustive.distances(angles + nudge, far)[pairs] == pytest.approx(predicted, abs=2e-5)


def test_it_ramps_in_from_the_present_pose(toy):
    start = dict(zip(toy.joints, toy.rest, strict=True)) | {"left_pitch": -2.0, "right_roll": -1.5}
    angles = drive(Controller(toy, start=start), gesture(60).rotations)
    angles = np.vstack([list(start.values()), angles])
    assert_safe(toy, angles)
    assert np.abs(np.diff(angles[:20], axis=0)).max() * RATE < 0.15 * toy.velocity.max()
    assert np.abs(angles[-1] - angles[0]).max() > 1


def test_it_leaves_a_present_pose_that_is_inside_the_clearance(toy):
    start = dict(zip(toy.joints, toy.rest, strict=True)) | {"left_roll": -0.14, "left_elbow": -0.05}
    controller = Controller(toy, start=start)
    assert audit(toy, drive(controller, [None] * 90), RATE)[1] < toy.clearance
    assert controller.at_rest


@pytest.mark.parametrize("start", [{"waist": 0.0}, {"left_elbow": 90.0}, {"left_elbow": np.nan}])
def test_an_unsound_present_pose_is_refused(toy, start):
    complete = {} if "waist" in start else dict.fromkeys(toy.joints, 0.0)
    with pytest.raises(UserError, match="left_elbow"):
        Controller(toy, start=complete | start)


BAD_POSES = {
    "nan": np.full((len(JOINT), 4), np.nan),
    "zeros": np.zeros((len(JOINT), 4)),
    "short": gesture(1).rotations[0, :20],
    "jump": held(1, leftUpperArm=(0, 90, 80)).rotations[0],
    "upside down": gesture(1, hips=(180, 0, 0)).rotations[0],
}


@pytest.mark.parametrize("kind", BAD_POSES)
def test_bad_poses_bring_it_to_rest_until_the_stream_is_sound(toy, kind):
    controller, good = Controller(toy), gesture(1).rotations[0]
    before = drive(controller, [good] * 25)  # still on its way
    during = drive(controller, [BAD_POSES[kind], *[good] * 19] * 6)
    assert controller.at_rest
    after = drive(controller, [good] * 40)
    assert np.abs(after[-1] - toy.rest).max() > 0.5
    assert_safe(toy, np.vstack([before, during, after]))


def test_unreadable_messages_bring_it_to_rest(toy, caplog):
    good, broken = peers.looping(gesture(1)), threading.Event()
    topic, payload = good(0)
    bad = [b"\xc1", payload[:50], msgpack.packb([1]), msgpack.packb({"v": 1})]
    bad += [msgpack.packb(msgpack.unpackb(payload) | {"rotations": value}) for value in (b"1", 7)]

    def message(frame):
        return [topic, bad[frame // 2 % len(bad)]] if broken.is_set() and frame % 2 else good(frame)

    controller, angles = Controller(toy), []
    with peers.publishing(message) as address, Subscriber(address) as subscriber:
        for step in follow(controller, subscriber, threading.Event()):
            angles.append(list(step.values()))
            assert len(angles) < peers.TIMEOUT * RATE
            if np.abs(angles[-1] - toy.rest).max() > 0.3:
                broken.set()
            elif broken.is_set() and controller.at_rest:
                break
    assert "cannot be read" in caplog.text
    assert_safe(toy, np.array(angles))


@pytest.mark.parametrize("robot", ["toy", "g1"], indirect=True)
def test_it_comes_to_rest_when_the_engine_is_killed_mid_gesture(robot):
    publish, listen = peers.free_address(), peers.free_address()
    controller, angles = Controller(robot), []
    with (
        peers.engine(publish, listen) as engine,
        Client(listen, timeout=peers.TIMEOUT) as client,
        Subscriber(publish) as subscriber,
    ):
        client.say(voice(60), 16000)
        started, killed = time.monotonic(), False
        for step in follow(controller, subscriber, threading.Event()):
            angles.append(list(step.values()))
            assert len(angles) < peers.TIMEOUT * RATE
            if np.abs(angles[-1] - robot.rest).max() > 0.4:
                engine.kill()
                killed = True
            elif killed and controller.at_rest and not controller.following:
                break
        assert len(angles) <= (time.monotonic() - started) * RATE + 2
    assert_safe(robot, np.array(angles))


def test_commands_are_evenly_spaced_where_the_monotonic_clock_is_coarse(toy, monkeypatch):
    """Windows' time.monotonic ticks every 15.6 ms before Python 3.13. Time is simulated."""
    clock = SimpleNamespace(now=0.0)
    clock.perf_counter = lambda: clock.now
    clock.monotonic = lambda: clock.now // 0.015625 * 0.015625
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr("cospeech_robot.follow.time", clock)
    silent = SimpleNamespace(receive=lambda timeout: None)
    commands = follow(Controller(toy, 100), silent, threading.Event())
    times = [clock.now for _ in itertools.islice(commands, 50)]
    np.testing.assert_allclose(np.diff(times), 0.01)


def test_the_command_prints_named_angles_and_rests_before_it_exits(toy, tmp_path):
    start = dict(zip(toy.joints, toy.rest, strict=True)) | {"waist": -0.3}
    (tmp_path / "start.json").write_text(json.dumps(start))
    with peers.publishing(peers.looping(gesture(1))) as address:
        options = ["--address", address, "--start", tmp_path / "start.json"]
        with peers.Program(*peers.COSPEECH, *COMMAND, *options) as program:
            steps = map(json.loads, program.lines())
            seen = list(itertools.takewhile(lambda step: step["left_elbow"] < 0.8, steps))
            program.send_signal(signal.SIGINT)
            *_, last = steps
            assert program.wait(peers.TIMEOUT) == 0
    assert seen[0] == pytest.approx(start, abs=0.01)
    assert list(last.values()) == pytest.approx(toy.rest, abs=0.01)


def test_simulate_reports_the_tracking_error(toy, tmp_path, capsys):
    write_npz(tmp_path / "held.npz", gesture(70))
    assert main([*COMMAND, "--simulate", str(tmp_path / "held.npz")]) == 0
    assert "position 0, velocity 0, acceleration 0, clearance 0" in capsys.readouterr().out
    assert simulate(toy, gesture(70)).error_degrees["leftLowerArm"][0] < 2
    slow = replace(toy, velocity=toy.velocity / 20)
    assert simulate(slow, gesture(70)).error_degrees["leftLowerArm"][0] > 20


def test_the_g1s_urdf_and_mjcf_move_alike(g1, g1_files):
    from_urdf = load_robot(g1_files.with_suffix(".urdf"))
    poses = gesture(45).rotations
    a, b = (drive(Controller(robot), poses) for robot in (g1, from_urdf))
    assert a == pytest.approx(b, abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('_lower"', '_shin"', "lacks these links: left_shin, right_shin"),
        ("LowerArm =", "Hand =", "lacks these bones: leftLowerArm, rightLowerArm"),
        ("upperChest", "torso", "no such bones: torso"),
        ("_yaw =", "_twist =", "lacks these hinges: left_twist, right_twist"),
        ("velocity = 1.0", "speed = 1.0", "waist are unknown: speed"),
        ("velocity = 1.0", "velocity = 0", "above zero"),
        ("rest = 0.3", "rest = 3", "range: left_elbow, right_elbow"),
        ("rest = 0.2", "rest = -0.3", "at rest .* left_"),
        ("t_pose = 1.5708", "t_pose = 90", "in radians, not degrees"),
        ("clearance = 0.01", "", "lacks these settings: clearance"),
        ("[links]", "[links", "line 5"),
    ],
)
def test_a_mapping_that_does_not_fit_is_refused_with_names(old, new, named, tmp_path):
    (tmp_path / "wrong.toml").write_text(TOY_MAPPING.read_text().replace(old, new))
    with pytest.raises(UserError, match=named):
        Controller(load_robot(TOY, tmp_path / "wrong.toml"))


def test_held_joints_stand_where_the_mapping_says(tmp_path):
    text = TOY_MAPPING.read_text().replace("waist =", "# waist =") + "[held]\nwaist = 0.4\n"
    (tmp_path / "held.toml").write_text(text)
    robot = load_robot(TOY, tmp_path / "held.toml")
    assert "waist" not in Controller(robot).step()
    assert robot.place(mujoco.MjData(robot.model), robot.rest).joint("waist").qpos == [0.4]
    assert_limbs_point_as_the_gesture_does(robot)


@pytest.mark.parametrize(
    ("joint", "angle", "limb"),
    [
        ("left_elbow_joint", 0.84, "leftLowerArm"),
        ("right_wrist_pitch_joint", 1.0, "rightHand"),
        ("left_wrist_yaw_joint", -0.8, "leftHand"),
        ("waist_yaw_joint", 0.5, "the line of the shoulders"),
    ],
)
def test_a_wrong_t_pose_on_the_g1_names_its_limb_and_joint(g1, joint, angle, limb):
    t_pose, right = g1.qpos(g1.t_pose), g1.t_pose[g1.joints.index(joint)]
    t_pose[g1.model.joint(joint).qposadr] = angle
    check = TPoseCheck(g1.model, g1.links, g1.model.dof_jntid[g1.dofs].tolist(), t_pose)
    with pytest.raises(ValueError, match=f"degrees: {limb} by .*t_pose of {joint} = {right:g}$"):
        check.run(g1.rest)


def test_the_viewer_shows_each_link_where_it_is(robot, monkeypatch):
    places = {}
    with Viewer(peers.free_address(), 0) as viewer:
        monkeypatch.setattr(viewer, "move_model", lambda _, moved: places.update(moved))
        RobotView(viewer, robot).show(dict(zip(robot.joints, robot.t_pose, strict=True)))
    shapes = {robot.model.geom_bodyid[geom]: f"shape{geom}" for geom in robot.shapes()}
    trunk = places[shapes[robot.links["upperChest"]]]
    for side, sign in (("left", 1), ("right", -1)):
        forearm = places[shapes[robot.links[side + "LowerArm"]]]
        assert sign * (forearm[0] - trunk[0]) > 0.3  # The page's +X is the figure's left.
