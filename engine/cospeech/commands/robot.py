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
    add("--start", type=Path, metavar="FILE", help="present angles as JSON (default: at rest)")
    add("--view", action="store_true", help="show it in a browser instead of printing")
    add("--port", type=int, default=8080, help="of the viewer's page (default: %(default)s)")
    add = parser.add_argument_group("ROS 2, instead of printing").add_argument
    add("--ros", metavar="TOPIC", help="publish JointState")
    add(
        "--ros-trajectory",
        action="append",
        metavar="TOPIC",
        help="publish JointTrajectory for ros2_control; give it once for each controller",
    )
    add("--ros-state", metavar="TOPIC", default="/joint_states", help="has the present angles")
    add = parser.add_argument_group("a motion file, instead of the stream").add_argument
    add("--simulate", type=Path, metavar="NPZ", help="report how it follows the motion, and exit")
    add("--trajectory", type=Path, metavar="CSV", help="save the joints' angles and velocities")
    add("--video", type=Path, metavar="MP4", help="save a video of it beside the mannequin")
    add("--audio", type=Path, metavar="FILE", help="the video's sound")


def run(arguments: argparse.Namespace) -> None:
    _check_options(arguments)
    with needs_extra("robot"):
        from cospeech_robot import load_robot

    robot = load_robot(arguments.description, arguments.mapping)
    if arguments.simulate:
        _simulate(robot, arguments)
    else:
        _drive(robot, arguments)


def _check_options(arguments: argparse.Namespace) -> None:
    for option, needed in (("trajectory", "simulate"), ("video", "simulate"), ("audio", "video")):
        if getattr(arguments, option) and not getattr(arguments, needed):
            raise UserError(f"--{option} does nothing alone; add --{needed}")
    for path, suffix in ((arguments.trajectory, ".csv"), (arguments.video, ".mp4")):
        if path and path.suffix.lower() != suffix:
            raise UserError(f"cannot write {path}; end its name in {suffix}")
    if arguments.audio and arguments.audio.resolve() == arguments.video.resolve():
        raise UserError(f"the video would replace its own sound, {arguments.audio}; rename it")
    if arguments.start and (arguments.ros or arguments.ros_trajectory):
        raise UserError("ROS gives the present angles; leave out --start")
    if arguments.ros and arguments.ros_trajectory:
        raise UserError("a robot takes one kind of command; give --ros or --ros-trajectory")
    if arguments.simulate and arguments.ros_trajectory:
        raise UserError("--simulate publishes nothing; save its result with --trajectory")


def _simulate(robot: "Robot", arguments: argparse.Namespace) -> None:
    from cospeech.audio.files import audio_blocks
    from cospeech.formats.npz import read_npz
    from cospeech_robot.simulation import simulate, write_trajectory

    motion = read_npz(arguments.simulate)
    if arguments.audio:
        next(audio_blocks(arguments.audio), None)  # A bad file is refused before the long work.
    report = simulate(robot, motion, arguments.rate)
    print(report, flush=True)
    if arguments.trajectory:
        write_trajectory(arguments.trajectory, robot, report)
    if arguments.video:
        from cospeech_robot.video import write_video

        write_video(arguments.video, robot, motion, report, arguments.audio)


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
            outputs.append(RobotView(viewer, robot).show)
            print(f"Open {viewer.url} in a browser. Ctrl-C stops.", flush=True)
        if arguments.ros or arguments.ros_trajectory:
            from cospeech_robot.ros import Ros, StatePublisher, TrajectoryPublisher

            ros = stack.enter_context(closing(Ros(arguments.ros_state)))
            publisher = (
                StatePublisher(ros, arguments.ros, robot, arguments.rate)
                if arguments.ros
                else TrajectoryPublisher(ros, arguments.ros_trajectory, robot, arguments.rate)
            )
            controller = publisher.controller
            outputs.insert(0, publisher.publish)
        else:
            controller = Controller(robot, arguments.rate, start)
        outputs = outputs or [lambda angles: print(json.dumps(angles), flush=True)]
        stop = threading.Event()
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
