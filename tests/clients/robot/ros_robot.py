"""A ROS node that stands in for a robot with ros2_control. It prints the commands that it gets.

Its one argument is JSON: the `namespace`, the present `angles`, and the `controllers` with their
parameters. It has the real controller's topic, message, parameters and quality of service, but it
simply takes each trajectory's first point. It ends when its input does.
"""

import json
import sys
import threading
from functools import partial

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_system_default
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

setup = json.loads(sys.argv[1])
angles = setup["angles"]


def take_trajectory(controller, active, message):
    points = message.points
    if active:
        angles.update(zip(message.joint_names, points[0].positions, strict=True))
    fields = {
        "controller": controller,
        "joints": message.joint_names,
        "stamp": [message.header.stamp.sec, message.header.stamp.nanosec],
        "times": [p.time_from_start.sec + p.time_from_start.nanosec / 1e9 for p in points],
        "positions": [list(point.positions) for point in points],
        "velocities": [list(point.velocities) for point in points],
    }
    print("got", json.dumps(fields), flush=True)


def take_state(message):
    print("got", json.dumps(dict(zip(message.name, message.position, strict=True))), flush=True)


rclpy.init()
executor = SingleThreadedExecutor()
driver = rclpy.create_node("driver", namespace=setup["namespace"])
executor.add_node(driver)
states = driver.create_publisher(JointState, "joint_states", 1)
driver.create_subscription(JointState, "commands", take_state, 1)
driver.create_timer(
    0.02, lambda: states.publish(JointState(name=list(angles), position=list(angles.values())))
)
for name, parameters in setup["controllers"].items():
    node = rclpy.create_node(name, namespace=setup["namespace"])
    executor.add_node(node)
    node.declare_parameter("joints", parameters["joints"])
    node.declare_parameter("allow_partial_joints_goal", parameters.get("partial", False))
    take = partial(take_trajectory, name, parameters.get("active", True))
    node.create_subscription(
        JointTrajectory, "~/joint_trajectory", take, qos_profile_system_default
    )

waiting = threading.Thread(target=sys.stdin.read)
waiting.start()
print("ready", flush=True)
while waiting.is_alive():
    executor.spin_once(0.1)
for node in executor.get_nodes():
    node.destroy_node()
rclpy.shutdown()
