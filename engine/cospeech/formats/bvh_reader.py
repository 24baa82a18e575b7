"""Read BVH files as they are: their own joints, axes, units and frame rate."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cospeech.errors import UserError
from cospeech.pose import rotations as quat
from cospeech_client.wire import Skeleton


@dataclass(frozen=True, eq=False)
class Bvh:
    skeleton: Skeleton
    end_sites: dict[int, np.ndarray]  # a leaf joint's tip, as an offset from it
    channels: list[list[str]]  # for each joint, such as ["Zrotation", "Xrotation", "Yrotation"]
    values: np.ndarray  # (frames, channels)
    frame_time: float  # seconds

    def local_transforms(self) -> tuple[np.ndarray, np.ndarray]:
        """Rotations (frames, joints, 4) and translations (frames, joints, 3)."""
        rotations = np.tile(quat.IDENTITY, (len(self.values), len(self.channels), 1))
        translations = np.tile(self.skeleton.offsets, (len(self.values), 1, 1))
        columns = iter(self.values.T)
        for joint, names in enumerate(self.channels):
            for name in names:
                axis, column = "xyz".index(name[0].lower()), next(columns)
                if name.lower().endswith("position"):
                    translations[:, joint, axis] = column
                else:
                    turn = quat.from_rotvec(np.outer(np.radians(column), np.eye(3)[axis]))
                    rotations[:, joint] = quat.multiply(rotations[:, joint], turn)
        return rotations, translations


@dataclass
class _Node:
    name: str | None  # None for an end site
    parent: int
    offset: list[float] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)


def read_bvh(path: Path) -> Bvh:
    try:
        return _parse(path.read_text(encoding="utf-8-sig"))
    except (ValueError, IndexError, StopIteration) as error:
        raise UserError(f"{path} is not a whole BVH file ({error}); export it again") from error


def _parse(text: str) -> Bvh:
    lines = (line.split() for line in text.splitlines() if line.strip())
    joints: list[_Node] = []
    ends: list[_Node] = []
    open_joints = [-1]
    for keyword, *rest in lines:
        match keyword.upper():
            case "ROOT" | "JOINT":
                joints.append(node := _Node(" ".join(rest).rstrip(" {"), open_joints[-1]))
                open_joints.append(len(joints) - 1)
            case "END":
                ends.append(node := _Node(None, open_joints[-1]))
                open_joints.append(-1)
            case "OFFSET" if joints:
                node.offset = [float(value) for value in rest]
            case "CHANNELS" if joints:
                node.channels = rest[1:]
            case "}":
                open_joints.pop()
            case "MOTION":
                break
    if not joints:
        raise ValueError("it has no ROOT")
    next(lines)  # The rows are counted instead: edited files often state a wrong count.
    frame_time = float(next(lines)[-1])
    if frame_time <= 0:
        raise ValueError("its frame time is not above 0")
    rows = list(lines)
    width = sum(len(joint.channels) for joint in joints)
    skeleton = Skeleton(
        tuple(str(joint.name) for joint in joints),
        tuple(joint.parent for joint in joints),
        np.array([joint.offset for joint in joints], np.float32),
    )
    return Bvh(
        skeleton,
        {end.parent: np.array(end.offset, np.float32) for end in ends},
        [joint.channels for joint in joints],
        np.array(rows, np.float32).reshape(len(rows), width),
        frame_time,
    )
