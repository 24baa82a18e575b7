"""Trajectories for ros2_control, and both kinds of message through a real rclpy."""

import itertools
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy.interpolate import CubicHermiteSpline

from clients import peers
from clients.robots import COMMAND, RATE, TOY, TOY_MAPPING, assert_safe, flailing, gesture
from cospeech_robot import Controller, load_robot
from cospeech_robot.simulation import audit
from cospeech_robot.trajectory import TrajectoryStream

ROS = Path.home() / ".cache/cospeech-test-ros"
PACKAGES = ROS / f"lib/python3.{sys.version_info.minor}/site-packages"
NAMESPACE = f"/cospeech_test_{os.getpid()}"
ARMS = [f"{side}_{j}" for side in ("right", "left") for j in ("elbow", "yaw", "roll", "pitch")]


@pytest.fixture(scope="module")
def toy():
    return load_robot(TOY, TOY_MAPPING)


def sent(robot, times):
    """The trajectories of a controller that is stepped at `times`, while the arms flail."""
    controller, poses = Controller(robot), flailing(6, seed=3).rotations
    stream, trajectories, offered = TrajectoryStream(controller), [], -1
    for now in times:
        if int(now * 30) > offered:
            controller.offer(poses[offered := int(now * 30)])
        controller.step()
        trajectories.append(stream.after_step(now))
    return trajectories


def spline(trajectory):
    """How joint_trajectory_controller plays points that have positions and velocities."""
    return CubicHermiteSpline(trajectory.times, trajectory.positions, trajectory.velocities)


def test_trajectories_join_smoothly_and_each_stops_safely_by_itself(toy):
    trajectories = sent(toy, np.arange(300) / RATE)
    for before, after in itertools.pairwise(trajectories):
        assert after.positions[0] == pytest.approx(before.positions[1], abs=1e-12)
        assert after.velocities[0] == pytest.approx(before.velocities[1], abs=1e-12)
    for trajectory in trajectories:
        assert trajectory.times[0] == 0
        assert not trajectory.velocities[-1].any()  # The controller refuses any other end.
        played, moments = spline(trajectory), np.linspace(0, trajectory.times[-1], 100)
        assert (np.abs(played(moments, 1)) <= toy.velocity + 1e-6).all()
        assert (np.abs(played(moments, 2)) <= toy.acceleration + 1e-6).all()
        assert (np.clip(played(moments), toy.lower, toy.upper) == played(moments)).all()
    path = np.array([trajectory.positions[0] for trajectory in trajectories])
    assert_safe(toy, path)
    assert np.abs(np.diff(path, axis=0) * RATE / toy.velocity).max() > 0.99
    stops = np.vstack([trajectory.positions[-1] for trajectory in trajectories])
    assert audit(toy, stops, RATE)[0]["clearance"] == 0


def test_late_and_early_steps_go_on_from_where_the_robot_has_got_to(toy, caplog):
    gaps = np.random.default_rng(0).choice([1, 0.1, 2, 5, 20], 300, p=[0.9, 0.04, 0.03, 0.02, 0.01])
    trajectories = sent(toy, gaps.cumsum() / RATE)
    for gap, (before, after) in zip(gaps[1:], itertools.pairwise(trajectories), strict=True):
        reached = min(round(gap) / RATE, before.times[-1])
        assert after.positions[0] == pytest.approx(spline(before)(reached), abs=1e-9)
        played = spline(after)(np.linspace(0, after.times[-1], 50), 2)
        assert (np.abs(played) <= toy.acceleration + 1e-6).all()
    assert np.ptp([trajectory.positions[0] for trajectory in trajectories], axis=0).max() > 1
    assert caplog.text.count("late step") == 1


def test_without_ros_the_message_names_both_ways_on():
    code = "import sys; sys.modules['rclpy'] = None; from cospeech.cli import main; main()"
    command = [sys.executable, "-c", code, *COMMAND, "--ros-trajectory", NAMESPACE]
    error = subprocess.run(command, capture_output=True, text=True).stderr
    assert "cannot import ROS 2 (rclpy)" in error
    assert "bridge" in error


@pytest.fixture
def ros_robot(toy, monkeypatch, tmp_path):
    """Starts the stand-in with the given controllers. Yields it, and the command that drives it."""
    if not PACKAGES.is_dir():
        pytest.skip("needs ROS 2's Python client; run .ci/install-ros.sh")
    settings = {
        "PYTHONPATH": PACKAGES,
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, [ROS / "lib", *PACKAGES.glob("ros_*.libs")])),
        "AMENT_PREFIX_PATH": ROS,
        "ROS_LOG_DIR": tmp_path,
        # Messages go through shared memory alone, so no robot on the network can hear them.
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "FASTDDS_BUILTIN_TRANSPORTS": "SHM",
        "ROS_DOMAIN_ID": 87,
    }
    for name in [name for name in os.environ if name.startswith(("ROS_", "FASTDDS", "FASTRTPS"))]:
        monkeypatch.delenv(name)
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))

    @contextmanager
    def start(**controllers):
        angles = dict(zip(toy.joints, toy.rest, strict=True)) | {"waist": -0.3, "knee": 0.0}
        setup = json.dumps({"namespace": NAMESPACE, "angles": angles, "controllers": controllers})
        with (
            peers.Program(sys.executable, TOY.with_name("ros_robot.py"), setup) as robot,
            peers.publishing(peers.looping(gesture(1))) as address,
        ):
            next(robot.lines("ready"))
            assert not psutil.Process(robot.pid).net_connections()
            command = [*peers.COSPEECH, *COMMAND, "--address", address, "--rate", "50"]
            command += ["--ros-state", f"{NAMESPACE}/joint_states"]
            command += [f"--ros-trajectory={NAMESPACE}/{c}/joint_trajectory" for c in controllers]
            try:
                yield robot, command
            finally:
                robot.stdin.close()
                robot.wait(peers.TIMEOUT)

    return start


def commands_until_stopped(robot, command, elbow):
    """All that the robot gets. Ctrl-C comes once `elbow(message)` is well bent."""
    messages = map(json.loads, robot.lines("got"))
    with peers.Program(*command) as program:
        seen = list(itertools.takewhile(lambda message: elbow(message) < 0.8, messages))
        program.send_signal(signal.SIGINT)
        assert program.wait(peers.TIMEOUT) == 0
    robot.stdin.close()
    return [*seen, *messages]


def test_each_controller_gets_its_own_joints_from_the_present_pose_to_rest(toy, ros_robot):
    def elbow(message):
        return dict(zip(message["joints"], message["positions"][0], strict=True)).get(
            "left_elbow", 0
        )

    body = {"joints": ["knee", "waist"], "partial": True}
    with ros_robot(arms={"joints": ARMS}, body=body) as (robot, command):
        messages = commands_until_stopped(robot, command, elbow)
    for message in messages:  # These are the controller's rules for a goal.
        assert set(message["joints"]) == set(ARMS if message["controller"] == "arms" else ["waist"])
        assert message["stamp"] == [0, 0]
        assert message["times"] == pytest.approx(np.arange(len(message["positions"])) / 50)
        assert np.shape(message["velocities"]) == (len(message["times"]), len(message["joints"]))
        assert not any(message["velocities"][-1])
    first, last = {}, {}
    for message in messages:
        first = dict(zip(message["joints"], message["positions"][0], strict=True)) | first
        last |= zip(message["joints"], message["positions"][-1], strict=True)
    rest = dict(zip(toy.joints, toy.rest, strict=True))
    assert first == pytest.approx(rest | {"waist": -0.3}, abs=0.02)
    assert last == pytest.approx(rest, abs=0.01)


def test_joint_states_run_from_the_present_pose_to_rest(toy, ros_robot):
    with ros_robot() as (robot, command):
        command += ["--ros", f"{NAMESPACE}/commands"]
        first, *_, last = commands_until_stopped(robot, command, lambda state: state["left_elbow"])
    assert first["waist"] == pytest.approx(-0.3, abs=0.05)
    assert list(last.values()) == pytest.approx(toy.rest, abs=0.01)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"joints": ARMS}, "no controller has waist"),
        ({"joints": [*ARMS, "waist", "knee"]}, "also has knee, so it would refuse each goal"),
        ({"joints": [*ARMS, "waist"], "active": False}, "the robot is not following"),
    ],
)
def test_a_controller_that_would_ignore_the_goals_is_reported(ros_robot, parameters, message):
    with ros_robot(upper=parameters) as (_, command):
        result = subprocess.run(command, capture_output=True, text=True, timeout=peers.TIMEOUT)
    assert result.returncode == 1
    assert message in result.stderr
