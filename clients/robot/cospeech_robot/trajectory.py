"""The controller's steps as short timed trajectories, for a receiver that plays them by itself."""

import logging
from dataclasses import dataclass

import numpy as np

from cospeech_robot.controller import Controller

log = logging.getLogger("cospeech.robot")


@dataclass(frozen=True)
class Trajectory:
    """Arrays have a row for each point. The last point stands still."""

    times: np.ndarray  # (points,) seconds from now, starting at 0
    positions: np.ndarray  # (points, joints) radians
    velocities: np.ndarray  # (points, joints) radians a second


class TrajectoryStream:
    """Each trajectory takes the newest step, and then brakes along the path that was checked for
    clearance. The next one normally replaces it before the braking begins. If none comes, the robot
    stops safely by itself.
    """

    def __init__(self, controller: Controller) -> None:
        """Make it before the controller's first step."""
        self._limiter, self._rate = controller.limiter, controller.rate
        # (steps, joints): the last trajectory's angles after each step, and velocities during it.
        self._angles = np.tile(self._limiter.angles, (2, 1))
        self._velocities = np.zeros_like(self._angles)
        self._sent_at: float | None = None
        self._warned = False

    def after_step(self, now: float) -> Trajectory:
        """The trajectory to send at `now`, in seconds, after each step of the controller."""
        # How many steps of the last trajectory the receiver has played. On time, it is one.
        played = 1 if self._sent_at is None else round((now - self._sent_at) * self._rate)
        self._sent_at = now
        start, following = np.minimum([played, played + 1], len(self._angles) - 1)
        angles, velocities = self._angles[start], self._velocities[start]
        if played != 1 and self._velocities.any():
            # The new step does not begin where the robot now is, and would jerk it. So the step is
            # dropped, and the controller goes on from the last trajectory instead.
            self._limiter.angles = self._angles[following]
            self._limiter.velocities = self._velocities[following]
            if played > 1 and not self._warned:
                log.warning("robot: a late step made it brake; if it stutters, lower --rate")
                self._warned = True
        path, speeds = self._limiter.stopping_path()
        self._angles = np.vstack([angles, path])
        self._velocities = np.vstack([velocities, speeds])
        # A point lies halfway through each step. The cubic splines that join such points have
        # constant accelerations, and so keep the same limits as the steps.
        midpoints = self._angles - self._velocities / (2 * self._rate)
        return Trajectory(np.arange(len(midpoints)) / self._rate, midpoints, self._velocities)
