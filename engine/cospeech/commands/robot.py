"""Turn the pose stream into safe joint angles for a robot."""

import argparse
import json
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.commands._stream_options import add_stream_options, chosen_stream
from cospeech.errors import UserError, needs_extra

if TYPE_CHECKING:
    from cospeech_robot.robot import Robot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("description", type=Path, help="the robot's URDF or MJCF file")
    add(
        "--mapping",
        metavar="NAME|FILE",
        help="such as unitree_h1 (default: the built-in one that fits)",
    )
    add("--rate", type=float, default=100, help="steps a second (default: %(default)s)")
    add_stream_options(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--start", type=Path, metavar="FILE", help="present angles as JSON (default: at rest)"
    )
    start.add_argument("--ros", metavar="TOPIC", help="publish to ROS 2 instead of printing")
    add("--ros-state", metavar="TOPIC", default="/joint_states", help="has the present angles")
    add("--view", action="store_true", help="show it in a browser instead of printing")
    add("--port", type=int, default=8080, help="of the viewer's page (default: %(default)s)")
    add("--simulate", type=Path, metavar="NPZ", help="report how it follows a motion, and exit")


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("robot"):
        from cospeech.formats.npz import read_npz
        from cospeech_robot.robot import load_robot
        from cospeech_robot.simulation import simulate

    robot = load_robot(arguments.description, arguments.mapping)
    if arguments.simulate:
        print(simulate(robot, read_npz(arguments.simulate), arguments.rate))
    else:
        _drive(robot, arguments)


def _drive(robot: "Robot", arguments: argparse.Namespace) -> None:
    from cospeech.subscription import subscribe
    from cospeech_robot.controller import Controller
    from cospeech_robot.follow import follow

    address, agent = chosen_stream(arguments)
    outputs: list[Callable[[dict[str, float]], None]] = []
    start = _read_angles(arguments.start) if arguments.start else None
    with ExitStack() as stack:
        if arguments.view:
            from cospeech.viewer.app import Viewer
            from cospeech_robot.view import RobotView

            viewer = stack.enter_context(Viewer(address, arguments.port, agent, arguments.keys))
            outputs.append(RobotView(viewer.server, robot).show)
            print(f"Open {viewer.url} in a browser. Ctrl-C stops.", flush=True)
        if arguments.ros:
            from cospeech_robot.ros import RosPublisher

            ros = stack.enter_context(closing(RosPublisher(arguments.ros)))
            start = ros.present_angles(arguments.ros_state, robot.joints)
            outputs.insert(0, ros.publish)
        outputs = outputs or [lambda angles: print(json.dumps(angles), flush=True)]
        controller, stop = Controller(robot, arguments.rate, start), threading.Event()
        subscriber = stack.enter_context(subscribe(address, agent, arguments.keys))
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        for angles in follow(controller, subscriber, stop):
            for output in outputs:
                output(angles)


def _read_angles(path: Path) -> dict[str, float]:
    try:
        return {name: float(angle) for name, angle in json.loads(path.read_bytes()).items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(
            f'cannot read {path}; write it like {{"joint": 0.5}}, in radians'
        ) from error
