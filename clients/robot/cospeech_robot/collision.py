"""Distances between the robot's own parts."""

import itertools

import mujoco
import numpy as np

from cospeech.errors import UserError
from cospeech_robot.robot import Robot

_TOUCHING = 0.001  # metres
_FAR = 10.0
_CROSS_OF_AXES = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)


class SelfCollision:
    """Watches each pair of shapes that the driven joints can bring together.

    Shapes on the two sides of one joint overlap by design, and are left to its range. Those two
    joints apart often sit close by design, so they need only not touch.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot, model = robot, robot.model
        self._data = robot.place(mujoco.MjData(model), robot.rest)
        self._joints = model.dof_jntid[robot.dofs]
        above = {geom: self._levers_above(geom) for geom in robot.shapes()}
        self._pairs, clearances, levers = [], [], []
        dofs = robot.dofs.tolist()
        for a, b in itertools.combinations(above, 2):
            between = above[a].keys() ^ above[b].keys()
            if len(between) < 2 or between.isdisjoint(dofs):
                continue
            clearance = robot.clearance if len(between) > 2 else _TOUCHING
            if mujoco.mj_geomDistance(model, self._data, a, b, _FAR, None) > clearance:
                self._pairs.append((a, b))
                clearances.append(clearance)
                levers.append(
                    [(above[b].get(d, 0) - above[a].get(d, 0)) * (d in between) for d in dofs]
                )
            elif len(between) > 2:
                first, second = (model.body(model.geom_bodyid[geom]).name for geom in (a, b))
                raise UserError(
                    f"at rest {first} is within the clearance of {second}; "
                    "change the mapping's rest angles or clearance"
                )
        self.clearances = np.array(clearances)  # metres, a pair each
        signed = np.reshape(levers, (-1, len(dofs)))
        self._sides, self._levers = np.sign(signed), np.abs(signed).T.copy()
        # Each pair's last measurement: at which angles, the distance, and the nearest points.
        self._measured_at = np.zeros_like(self._levers)  # (joints, pairs)
        self._measured = np.full(len(signed), -np.inf)
        self._ends = np.zeros((len(signed), 6))

    def distances(self, angles: np.ndarray, within: np.ndarray) -> np.ndarray:
        """(pairs,) metres, capped at `within`, which has a value for each pair."""
        # Most pairs cannot have come that near since they were measured, and are skipped.
        closed = np.einsum("jp,jp->p", np.abs(angles[:, None] - self._measured_at), self._levers)
        near = np.flatnonzero(self._measured - closed < within)
        model, data = self._robot.model, self._robot.place(self._data, angles)
        self._measured_at[:, near] = angles[:, None]
        self._measured[near] = [
            mujoco.mj_geomDistance(model, data, *self._pairs[pair], _FAR, self._ends[pair])
            for pair in near.tolist()
        ]
        distances = within.copy()
        distances[near] = np.minimum(self._measured[near], within[near])
        return distances

    def gradients(self, pairs: np.ndarray) -> np.ndarray:
        """(pairs, joints) metres gained by each radian, for pairs just found within the cap."""
        starts, distances = self._ends[pairs, :3], self._measured[pairs, None]
        normals = (self._ends[pairs, 3:] - starts) / np.where(distances, distances, 1)
        axes, anchors = self._data.xaxis[self._joints], self._data.xanchor[self._joints]
        moments = _cross(starts, normals) @ axes.T - normals @ _cross(axes, anchors).T
        return moments * self._sides[pairs]

    def _levers_above(self, geom: int) -> dict[int, float]:
        """For each degree of freedom that carries a shape, the most metres it moves in a radian."""
        model, levers = self._robot.model, {}
        point, length = self._data.geom_xpos[geom], model.geom_rbound[geom]
        body = model.body_weldid[model.geom_bodyid[geom]]
        dof = model.body_dofadr[body] + model.body_dofnum[body] - 1 if body else -1
        while dof >= 0:
            anchor = self._data.xanchor[model.dof_jntid[dof]]
            point, length = anchor, length + np.linalg.norm(anchor - point)
            levers[int(dof)] = float(length)
            dof = model.dof_parentid[dof]
        return levers


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of (n, 3) arrays this small, several times faster than NumPy's."""
    return (a[:, :, None] * b[:, None]).reshape(-1, 9) @ _CROSS_OF_AXES
