"""Where an FBX file's bones and other models rest, and how their properties place them."""

from dataclasses import dataclass

import numpy as np

from cospeech.formats.bvh_writer import euler_degrees
from cospeech.formats.fbx import Fbx, Record
from cospeech.pose import rotations as quat

# For each value of RotationOrder, the axes in the order in which they are applied.
_ORDERS = [(0, 1, 2), (0, 2, 1), (1, 2, 0), (1, 0, 2), (2, 0, 1), (2, 1, 0), (0, 1, 2)]


@dataclass(eq=False)
class Model:
    """Its matrices are (4, 4) and act on rows. It rests as its skin was bound, if that is known."""

    record: Record
    parent_world: np.ndarray
    bound: np.ndarray | None

    def __post_init__(self) -> None:
        self._properties = self.record.properties()
        is_active = self._properties.get("RotationActive", [0])[0]
        self._order = _ORDERS[self._properties.get("RotationOrder", [0])[0] if is_active else 0]
        self._before, self._after = (
            _turn(self.vector(name) * bool(is_active), _ORDERS[0])
            for name in ("PreRotation", "PostRotation")
        )
        turn = quat.multiply(self._before, _turn(self.vector("Lcl Rotation"), self._order))
        turn = quat.multiply(turn, quat.inverse(self._after))
        self.signs = np.where(self.vector("Lcl Scaling", 1) < 0, -1, 1)[:, None]  # of its mirror
        self.default = np.eye(4)  # in its parent's frame, as its properties stand
        self.default[:3, :3] = self.vector("Lcl Scaling", 1)[:, None] * quat.to_matrices(turn)
        self.default[3, :3] = self.vector("Lcl Translation") + self._pivoting(turn)
        self.world = self.default @ self.parent_world if self.bound is None else self.bound
        self.rest = self.world @ np.linalg.pinv(self.parent_world)  # in its parent's frame

    def vector(self, name: str, default: float = 0) -> np.ndarray:
        return np.array(self._properties.get(name, [default] * 3), float)

    def placed(self, turns: np.ndarray, places: np.ndarray) -> dict[str, np.ndarray]:
        """Its properties (frames, 3), for these rotations and places in its parent's frame."""
        own = quat.multiply(quat.multiply(quat.inverse(self._before), turns), self._after)
        angles = np.empty((len(turns), 3))
        angles[:, self._order[::-1]] = _without_flips(euler_degrees(own, self._order[::-1]))
        return {"Lcl Translation": places - self._pivoting(turns), "Lcl Rotation": angles}

    def _pivoting(self, turns: np.ndarray) -> np.ndarray:
        """How far its origin moves because it turns and is scaled about other points."""
        pivot, scale_pivot = self.vector("RotationPivot"), self.vector("ScalingPivot")
        arm = self.vector("ScalingOffset") + scale_pivot * (1 - self.vector("Lcl Scaling", 1))
        return self.vector("RotationOffset") + pivot + quat.rotate(turns, arm - pivot)


def models_of(fbx: Fbx) -> dict[int, Model]:
    """By ID."""
    objects, links, bound = fbx.objects(), fbx.links(), {}
    for pose in fbx.root.child("Objects").all("Pose"):
        for entry in pose.all("PoseNode") if pose[2] == "BindPose" else ():
            bound[entry.child("Node")[0]] = entry.child("Matrix")[0].reshape(4, 4)
    for key, record in objects.items():
        for matrix in record.all("TransformLink"):  # of a cluster, which binds vertices to a bone
            bound |= dict.fromkeys(links[key], matrix[0].reshape(4, 4))
    models: dict[int, Model] = {}
    waiting = [(0, np.eye(4))]  # 0 is the scene
    for parent, world in waiting:
        for key in links[parent]:
            if key in objects and objects[key].kind == "Model" and key not in models:
                models[key] = Model(objects[key], world, bound.get(key))
                waiting.append((key, models[key].world))
    return models


def rotation_of(matrix: np.ndarray) -> np.ndarray:
    return quat.from_6d(matrix[:2, :3].ravel())


def _turn(degrees: np.ndarray, order: tuple[int, ...]) -> np.ndarray:
    first, second, third = quat.from_rotvec(np.diag(np.radians(degrees)))[list(order)]
    return quat.multiply(third, quat.multiply(second, first))


def _without_flips(angles: np.ndarray) -> np.ndarray:
    """Of the two sets of angles for each rotation, the one nearer to the frame before.

    Players interpolate the angles, so a change of set would spin the bone between two frames.
    """
    other = angles * (1, -1, 1) + 180

    def distance(before: np.ndarray) -> np.ndarray:
        return np.abs((angles[1:] - before[:-1] + 180) % 360 - 180).sum(1)

    is_flipped = np.logical_xor.accumulate(np.r_[False, distance(other) < distance(angles)])
    return np.unwrap(np.where(is_flipped[:, None], other, angles), period=360, axis=0)
