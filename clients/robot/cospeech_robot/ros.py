"""Joint angles to and from ROS 2: sensor_msgs/JointState, and trajectories for ros2_control."""

import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech_robot.controller import Controller
from cospeech_robot.robot import Robot
from cospeech_robot.trajectory import TrajectoryStream

try:
    import rclpy
    from builtin_interfaces.msg import Duration
    from rcl_interfaces.srv import GetParameters
    from rclpy.exceptions import NameValidationException
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.qos import qos_profile_sensor_data
    from rclpy.signals import SignalHandlerOptions
    from rclpy.validate_topic_name import validate_topic_name
    from sensor_msgs.msg import JointState
    from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
except ImportError as error:
    raise UserError(
        f"cannot import ROS 2 ({error.name}); source the setup file of a ROS built for Python "
        f"{sys.version_info.major}.{sys.version_info.minor}, or pipe the JSON lines to a bridge"
    ) from error

_TIMEOUT = 10.0  # seconds for the robot's nodes to be found
_SERVICE_TIMEOUT = 3.0  # seconds more for a controller's parameters, once its topic is found
_LAG = 1.0  # seconds by which the robot may trail its commands
_STRAY = 0.3  # radians by which a joint may miss all commands of that time


class Ros:
    """A node that knows the robot's latest angles."""

    def __init__(self, state_topic: str) -> None:
        _check_name(state_topic)
        # ROS would shut down on Ctrl-C, while the robot still has to reach rest.
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("cospeech")
        self.state_topic = state_topic
        self.angles: dict[str, float] = {}  # The robot may report its joints in several messages.
        self.node.create_subscription(
            JointState,
            state_topic,
            lambda state: self.angles.update(zip(state.name, state.position, strict=False)),
            qos_profile_sensor_data,
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)

    def publisher(self, kind: type, topic: str) -> Any:
        _check_name(topic)
        return self.node.create_publisher(kind, topic, 1)

    def listen(self, seconds: float = 0) -> None:
        """Take one message, if any comes within `seconds`."""
        self._executor.spin_once(seconds)

    def wait(self, until: Callable[[], object], seconds: float = _TIMEOUT) -> bool:
        deadline = time.perf_counter() + seconds
        while not until():
            if time.perf_counter() > deadline:
                return False
            self.listen(0.05)
        return True

    def present_angles(self, joints: Sequence[str]) -> dict[str, float]:
        if not self.wait(lambda: self.angles.keys() >= set(joints)):
            missing = [joint for joint in joints if joint not in self.angles]
            raise UserError(
                f"{self.state_topic} did not report {', '.join(missing)}; "
                "start the robot's driver, or name its topic with --ros-state"
            )
        return dict(self.angles)

    def close(self) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown()


class StatePublisher:
    """Publishes the steps of its `controller`, which starts from the robot's present angles."""

    def __init__(self, ros: Ros, topic: str, robot: Robot, rate: float) -> None:
        self._clock, self._publisher = ros.node.get_clock(), ros.publisher(JointState, topic)
        self.controller = Controller(robot, rate, ros.present_angles(robot.joints))

    def publish(self, angles: dict[str, float]) -> None:
        state = JointState(name=list(angles), position=list(angles.values()))
        state.header.stamp = self._clock.now().to_msg()
        self._publisher.publish(state)


class TrajectoryPublisher:
    """Sends the steps of its `controller` to joint_trajectory_controllers, which share the joints.

    Such a controller gives no reply on its topic. So what it would refuse is found beforehand, and
    the robot's reported angles are watched.
    """

    def __init__(self, ros: Ros, topics: Sequence[str], robot: Robot, rate: float) -> None:
        self._ros, self._joints = ros, list(robot.joints)
        self._receivers: list[tuple[Any, list[str]]] = []  # a publisher, and the joints it sends
        for topic in topics:
            publisher = ros.publisher(JointTrajectory, topic)
            if not ros.wait(publisher.get_subscription_count):
                raise UserError(
                    f"nothing takes JointTrajectory on {topic}; start the controller, "
                    "and give its topic, such as /arm_controller/joint_trajectory"
                )
            self._receivers.append((publisher, self._joints_of(publisher.topic_name)))
        taken = {joint for _, names in self._receivers for joint in names}
        if left := [joint for joint in robot.joints if joint not in taken]:
            raise UserError(
                f"no controller has {', '.join(left)}; give each controller's topic with "
                "--ros-trajectory, or move these joints to [held] in the mapping"
            )
        self.controller = Controller(robot, rate, ros.present_angles(robot.joints))
        self._stream = TrajectoryStream(self.controller)
        self._recent = deque([self.controller.limiter.angles], round(_LAG * rate))

    def publish(self, _angles: dict[str, float]) -> None:
        """Call it after each step. It needs the velocities too, so it asks the controller."""
        self._check_following()
        trajectory = self._stream.after_step(time.perf_counter())
        self._recent.append(trajectory.positions[0])
        nanoseconds = [divmod(round(at * 1e9), 10**9) for at in trajectory.times.tolist()]
        times = [Duration(sec=whole, nanosec=part) for whole, part in nanoseconds]
        for publisher, names in self._receivers:
            columns = [self._joints.index(name) for name in names]
            rows = trajectory.positions[:, columns], trajectory.velocities[:, columns]
            points = [
                JointTrajectoryPoint(time_from_start=at, positions=position, velocities=velocity)
                for at, position, velocity in zip(times, *(r.tolist() for r in rows), strict=True)
            ]
            # The stamp stays zero, which means "on arrival", so no two clocks need to agree.
            publisher.publish(JointTrajectory(joint_names=names, points=points))

    def _joints_of(self, topic: str) -> list[str]:
        """The driven joints that a topic's controller has. Any other listener is sent all."""
        controller = topic.removesuffix("/joint_trajectory")
        if controller in (topic, ""):
            return self._joints
        client = self._ros.node.create_client(GetParameters, f"{controller}/get_parameters")
        if not self._ros.wait(client.service_is_ready, _SERVICE_TIMEOUT):
            return self._joints
        reply = client.call_async(
            GetParameters.Request(names=["joints", "allow_partial_joints_goal"])
        )
        if not self._ros.wait(reply.done, _SERVICE_TIMEOUT) or len(reply.result().values) != 2:
            return self._joints
        joints, partial = reply.result().values
        if not (theirs := list(joints.string_array_value)):
            return self._joints
        if not (shared := [joint for joint in self._joints if joint in theirs]):
            raise UserError(f"{controller} has none of the driven joints; give another topic")
        if not partial.bool_value and (others := [j for j in theirs if j not in shared]):
            raise UserError(
                f"{controller} also has {', '.join(others)}, so it would refuse each goal; "
                "set its allow_partial_joints_goal to true"
            )
        return shared

    def _check_following(self) -> None:
        """A controller that woke later would jump to the newest command, so do not run ahead."""
        self._ros.listen()
        reported = np.array([self._ros.angles[joint] for joint in self._joints])
        recent = np.array(self._recent)
        strayed = np.maximum(recent.min(0) - reported, reported - recent.max(0)) > _STRAY
        if strayed.any():
            raise UserError(
                f"{self._ros.state_topic} shows that the robot is not following with "
                f"{', '.join(np.array(self._joints)[strayed])}; "
                "check that its controller is active, and that nothing blocks it"
            )


def _check_name(topic: str) -> None:
    try:
        validate_topic_name(topic)
    except NameValidationException as error:
        raise UserError(f"{topic} is not a ROS topic; use letters, digits, _ and /") from error
