"""Run the controller on a motion, faster than real time, and audit what it commands."""

import csv
import time
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS
from cospeech_robot.collision import SelfCollision
from cospeech_robot.controller import Controller
from cospeech_robot.robot import Robot
from cospeech_robot.targets import Targets

TRAJECTORY_VERSION = 1
_RAMP_FRAMES = 2 * FPS  # left out of the tracking error
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Report:
    seconds: float
    step_ms: dict[str, float]  # CPU time: mean, p99, max
    violations: dict[str, int]  # steps beyond each limit
    clearance: float  # metres: the least between parts three or more joints apart
    error_degrees: dict[str, tuple[float, float]]  # each bone's direction: mean, p95
    angles: np.ndarray  # (1 + steps, joints): rest, the motion, and the way back to rest
    rate: float  # steps a second

    def __str__(self) -> str:
        lines = [
            f"{self.seconds:.0f} s of motion, {len(self.angles) - 1} steps",
            "CPU ms a step: " + ", ".join(f"{k} {ms:.2f}" for k, ms in self.step_ms.items()),
            "violations: " + ", ".join(f"{k} {count}" for k, count in self.violations.items()),
            f"least clearance: {1000 * self.clearance:.1f} mm",
            "direction error, degrees (mean, p95):",
        ]
        lines += [f"  {k:14} {a:5.1f} {b:5.1f}" for k, (a, b) in self.error_degrees.items()]
        return "\n".join(lines)


def simulate(robot: Robot, motion: Motion, rate: float = 100) -> Report:
    """The robot is taken to reach each commanded angle. Its error counts its lag."""
    if len(motion) <= _RAMP_FRAMES:
        raise UserError("the motion ends before the robot has ramped in; give over 2 seconds")
    controller = Controller(robot, rate)
    steps = [robot.rest.tolist()]
    seconds, first_steps = [], []
    for frame, rotations in enumerate(motion.rotations):
        first_steps.append(len(steps))
        started = time.thread_time()
        controller.offer(rotations)
        while len(steps) - 1 < (frame + 1) * rate / FPS:
            steps.append(list(controller.step().values()))
            seconds.append(time.thread_time() - started)
            started = time.thread_time()
    steps += [list(step.values()) for step in controller.steps_to_rest()]
    steps += controller.limiter.stopping_path()[0][1:].tolist()
    angles, ms = np.array(steps), 1000 * np.array(seconds)
    errors = direction_errors(robot, motion.rotations, angles[first_steps])[_RAMP_FRAMES:]
    return Report(
        len(motion) / FPS,
        {"mean": ms.mean(), "p99": np.percentile(ms, 99), "max": ms.max()},
        *audit(robot, angles, rate),
        {
            bone: (error.mean(), np.percentile(error, 95))
            for bone, error in zip(robot.links, errors.T, strict=True)
        },
        angles,
        rate,
    )


def write_trajectory(path: Path, robot: Robot, report: Report) -> None:
    """CSV with a row for each step. A row's velocities are those that lead to it."""
    times = np.arange(len(report.angles)) / report.rate
    velocities = np.diff(report.angles, axis=0, prepend=report.angles[:1]) * report.rate
    names = [f"{joint}_{unit}" for unit in ("rad", "rad_per_s") for joint in robot.joints]
    rows = np.column_stack([times, report.angles, velocities]).round(12).tolist()
    with written_whole(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time_s", *names, "format_version"])
        writer.writerows([*row, TRAJECTORY_VERSION] for row in rows)


def audit(robot: Robot, angles: np.ndarray, rate: float) -> tuple[dict[str, int], float]:
    """Violations and least clearance of (steps, joints), which starts from standing still."""
    velocities = np.diff(angles, axis=0, prepend=angles[:1]) * rate
    accelerations = np.diff(velocities, axis=0, prepend=0) * rate
    collision = SelfCollision(robot)
    kept_apart = collision.clearances == robot.clearance
    intrusions, least = [], np.inf
    for step in angles:
        distances = collision.distances(step, 3 * collision.clearances)
        intrusions.append(np.max(collision.clearances - distances, initial=0))
        least = distances[kept_apart].min(initial=least)
    excesses = {
        "position": np.maximum(robot.lower - angles, angles - robot.upper).max(1),
        "velocity": (np.abs(velocities) - robot.velocity).max(1),
        "acceleration": (np.abs(accelerations) - robot.acceleration).max(1),
        "clearance": np.array(intrusions),
    }
    return {limit: int(np.sum(~(over <= _ROUNDING))) for limit, over in excesses.items()}, least


def direction_errors(robot: Robot, rotations: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(frames, links) degrees between each bone of the poses and its link."""
    targets, data = Targets(robot), mujoco.MjData(robot.model)
    bodies = list(robot.links.values())
    wanted = np.array([targets.of(pose) for pose in rotations])
    reached = np.array([robot.place(data, step).xquat[bodies] for step in angles])
    a, b = (quat.rotate(np.roll(wxyz, -1, -1), targets.axes) for wxyz in (wanted, reached))
    return np.degrees(np.arccos(np.clip(np.sum(a * b, -1), -1, 1)))
