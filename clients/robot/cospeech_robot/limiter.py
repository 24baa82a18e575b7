"""Joint motion that keeps every limit, whatever it is asked for."""

import numpy as np
import qpsolvers

from cospeech_robot.collision import SelfCollision
from cospeech_robot.robot import Robot

_WATCHED = 10  # cushions beyond the clearance at which parts start to slow down
_CLOSING_TIME = 0.06  # seconds: parts close at their gap divided by this, at most
_CUSHION = 0.005  # metres beyond the clearance that steering aims for, so that braking is rare
_AVOIDANCE_COST = 1e6  # a square metre, where a task costs about 1 a square radian
_CHECK_INTERVAL = 0.01  # seconds between the checked points of a stop


class Limiter:
    """Steers round the robot's own body with a quadratic program, whose linear view of distance
    can be wrong. So a step is taken only if braking right after it would stay clear. Otherwise the
    robot brakes now, along the path that the last accepted step checked.
    """

    def __init__(self, robot: Robot, rate: float, start: np.ndarray) -> None:
        self.angles = start.astype(float)
        self.velocities = np.zeros(len(start))
        self._robot, self._dt = robot, 1 / rate
        self._change = robot.acceleration / rate  # the most that a velocity changes in a step
        self._collision = SelfCollision(robot)
        clearances = self._collision.clearances
        self._floors = np.full(len(clearances), -np.inf)
        # Smaller for parts that rest close together, or steering would keep them from rest.
        spare = self._collision.distances(robot.rest, clearances + 2 * _CUSHION) - clearances
        self._cushions = spare / 2

    def step(self, hessian: np.ndarray, gradient: np.ndarray, speeds: np.ndarray) -> None:
        """Move by the `x` that minimises `x H x / 2 + g x`, slowing to `speeds` if above them."""
        velocities = self._steer(hessian, gradient, speeds)
        if velocities is None or not self._can_stop(velocities):
            velocities = self.velocities - np.clip(self.velocities, -self._change, self._change)
        self.velocities = velocities
        self.angles = self.angles + velocities * self._dt

    def _steer(
        self, hessian: np.ndarray, gradient: np.ndarray, speeds: np.ndarray
    ) -> np.ndarray | None:
        robot, dt, clearances = self._robot, self._dt, self._collision.clearances
        room = np.maximum([self.angles - robot.lower, robot.upper - self.angles], 0)
        stoppable = np.sqrt(2 * robot.acceleration * room) - self._change / 2
        down, up = np.clip(stoppable, 0, speeds)
        reachable = self.velocities - self._change, self.velocities + self._change
        lowest, highest = np.clip([-down, up], *reachable)

        watched = clearances + _WATCHED * self._cushions
        distances = self._collision.distances(self.angles, watched)
        # A robot that starts inside the clearance may leave, but not go deeper.
        self._floors = np.clip(distances - 1e-4, self._floors, clearances)
        near = np.flatnonzero(distances < watched)
        closing = (distances - clearances - self._cushions)[near] * min(1, dt / _CLOSING_TIME)

        # One slack a pair, after the joints, keeps the program feasible.
        joints, slacks = len(lowest), len(near)
        costs = np.eye(joints + slacks) * _AVOIDANCE_COST
        costs[:joints, :joints] = hessian
        solution = qpsolvers.solve_qp(
            costs,
            np.concatenate([gradient, np.zeros(slacks)]),
            -np.hstack([self._collision.gradients(near), np.eye(slacks)]),
            closing,
            lb=np.concatenate([lowest * dt, np.zeros(slacks)]),
            ub=np.concatenate([highest * dt, np.ones(slacks)]),
            solver="daqp",
        )
        if solution is None or not np.isfinite(solution).all():
            return None
        return np.clip(solution[:joints] / dt, lowest, highest)

    def stopping_path(self) -> tuple[np.ndarray, np.ndarray]:
        """(steps, joints) angles and velocities: the last step's, then braking to a standstill."""
        return self._braking(self.angles - self.velocities * self._dt, self.velocities)

    def _braking(self, start: np.ndarray, velocities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One step from `start` at `velocities`, then the hardest braking that is allowed."""
        steps = np.arange(int(np.ceil(np.max(np.abs(velocities) / self._change))) + 1)[:, None]
        slowing = np.copysign(np.maximum(np.abs(velocities) - steps * self._change, 0), velocities)
        slowing[-1] = 0  # Rounding can leave a trace of speed.
        return start + np.cumsum(slowing, 0) * self._dt, slowing

    def _can_stop(self, velocities: np.ndarray) -> bool:
        path, _ = self._braking(self.angles, velocities)
        path = path[:-1] if len(path) > 1 else path  # The last step stands still.
        stride = max(1, int(_CHECK_INTERVAL / self._dt))
        return all(
            (self._collision.distances(path[point], self._floors) >= self._floors).all()
            for point in {len(path) - 1, *range(0, len(path), stride)}
        )
