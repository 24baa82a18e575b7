"""Joint angles to and from ROS 2, as sensor_msgs/JointState."""

import time
from collections.abc import Sequence

from cospeech.errors import UserError

try:
    import rclpy
    from rclpy.qos import qos_profile_sensor_data
    from rclpy.signals import SignalHandlerOptions
    from sensor_msgs.msg import JointState
except ImportError as error:
    raise UserError(f"cannot import ROS 2 ({error.name}); source its setup file first") from error

_STATE_TIMEOUT = 10.0  # seconds


class RosPublisher:
    def __init__(self, topic: str) -> None:
        # ROS would shut down on Ctrl-C, while the robot still has to reach rest.
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node("cospeech")
        self._publisher = self._node.create_publisher(JointState, topic, 1)

    def present_angles(self, topic: str, joints: Sequence[str]) -> dict[str, float]:
        """Listen until the robot has reported all of `joints`, in one message or several."""
        angles: dict[str, float] = {}
        subscription = self._node.create_subscription(
            JointState,
            topic,
            lambda state: angles.update(zip(state.name, state.position, strict=False)),
            qos_profile_sensor_data,
        )
        deadline = time.perf_counter() + _STATE_TIMEOUT
        while missing := [joint for joint in joints if joint not in angles]:
            if time.perf_counter() > deadline:
                raise UserError(
                    f"{topic} did not report {', '.join(missing)}; "
                    "start the robot's driver, or name its topic with --ros-state"
                )
            rclpy.spin_once(self._node, timeout_sec=0.1)
        self._node.destroy_subscription(subscription)
        return angles

    def publish(self, angles: dict[str, float]) -> None:
        state = JointState(name=list(angles), position=list(angles.values()))
        state.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(state)

    def close(self) -> None:
        self._node.destroy_node()
        rclpy.shutdown()
