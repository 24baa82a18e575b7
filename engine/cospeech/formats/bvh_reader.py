"""Read BVH files as they are: their own joints, axes, units and frame rate."""

import io
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.bone_map import BoneMap
from cospeech.formats.bvh_stance import standing_rig
from cospeech.formats.inputs import opened_input
from cospeech.pose import rotations as quat
from cospeech.pose.rig import Rig
from cospeech_client.wire import Skeleton

MAX_BYTES = 1_000_000_000
_SAMPLED_FRAMES = 150  # that show how a rig stands and bends
_CHANNELS = {axis + kind for axis in "xyz" for kind in ("position", "rotation")}

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Bvh:
    skeleton: Skeleton
    end_sites: dict[int, np.ndarray]  # a leaf joint's tip, as an offset from it
    channels: list[list[str]]  # for each joint, such as ["Zrotation", "Xrotation", "Yrotation"]
    values: np.ndarray  # (frames, channels)
    frame_time: float  # seconds
    stated: Mapping[str, int | None] = field(default_factory=dict)  # bones that need no finding
    path: Path | None = None  # of the file that it was read from

    @cached_property
    def rig(self) -> Rig:
        """For taking motion from. Its elbows and knees bend as its frames show."""
        return self._standing.hinged(*self._some_frames) if len(self.values) else self._standing

    @cached_property
    def target_rig(self) -> Rig:
        """For putting motion on. Its warnings are logged, once."""
        for warning in self._standing.warnings if self.path else ():
            log.warning("%s: %s", self.path, warning)
        return self._standing

    @cached_property
    def _standing(self) -> Rig:
        return standing_rig(self.skeleton, self.end_sites, self.stated, *self._some_frames)

    @cached_property
    def _some_frames(self) -> tuple[np.ndarray, np.ndarray]:
        step = len(self.values) // _SAMPLED_FRAMES + 1
        return replace(self, values=self.values[::step]).local_transforms()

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


def read_bvh(path: Path, bone_map: BoneMap | None = None) -> Bvh:
    try:
        with opened_input(path, MAX_BYTES) as file:
            bvh = _parse(line for line in io.TextIOWrapper(file, "utf-8-sig") if line.strip())
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, IndexError) as error:
        cause = str(error).partition(";")[0]  # NumPy's advice is for programmers
        raise UserError(f"{path} is not a whole BVH file ({cause}); export it again") from error
    return replace(bvh, stated=bone_map.numbers(bvh.skeleton.joints) if bone_map else {}, path=path)


def _parse(lines: Iterator[str]) -> Bvh:
    joints: list[_Node] = []
    ends: list[_Node] = []
    open_joints = [-1]
    for keyword, *rest in map(str.split, lines):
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
                if unknown := {name.lower() for name in node.channels} - _CHANNELS:
                    raise ValueError(f"it has the unknown channel {min(unknown)!r}")
            case "}":
                open_joints.pop()
            case "MOTION":
                break
    if (roots := sum(joint.parent < 0 for joint in joints)) != 1:
        raise ValueError(f"it has {roots} ROOT joints, not one")
    if open_joints != [-1]:
        raise ValueError("its braces do not pair up")
    # The rows are counted, because edited files often state a wrong count.
    headers = (line for line in lines if not line.strip().lower().startswith("frames"))
    label, _, seconds = next(headers, "Frame Time: 1").partition(":")  # a bare skeleton has none
    if "time" not in label.lower() or not 1e-4 <= float(seconds) <= 1:
        raise ValueError("it has no Frame Time of 0.0001 to 1 seconds")
    width = sum(len(joint.channels) for joint in joints)
    values = np.zeros((0, width), np.float32)
    if first_row := next(lines, None):
        values = np.loadtxt(chain([first_row], lines), np.float32, ndmin=2)
    if values.shape[1] != width:
        raise ValueError(f"its rows have {values.shape[1]} values for {width} channels")
    if any(len(node.offset) != 3 for node in joints + ends):
        raise ValueError("an OFFSET is missing, or is not 3 numbers")
    if not np.isfinite(values).all() or not np.isfinite([n.offset for n in joints + ends]).all():
        raise ValueError("a value is not a number")
    skeleton = Skeleton(
        tuple(str(joint.name) for joint in joints),
        tuple(joint.parent for joint in joints),
        np.array([joint.offset for joint in joints], np.float32),
    )
    end_sites = {end.parent: np.array(end.offset, np.float32) for end in ends}
    return Bvh(skeleton, end_sites, [joint.channels for joint in joints], values, float(seconds))
