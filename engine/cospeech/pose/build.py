"""A body's build: its measures, as the arrays that the arms are fitted with."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose import skin
from cospeech.pose.body import Body
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.motion import chain_passes
from cospeech.pose.rig import T_POSE
from cospeech.pose.skin import MANNEQUIN, Skin

# The skin is also a few overlapping convex solids. Each is the hull of some rings of one part,
# from the first to the last, and one joint carries it.
_SOLIDS = [
    ("hips", skin.TRUNK, 0, 3),
    ("spine", skin.TRUNK, 2, 5),
    ("chest", skin.TRUNK, 4, 7),
    ("chest", skin.TRUNK, 6, 9),
    ("upperChest", skin.TRUNK, 8, 11),
    ("head", skin.HEAD, 0, 3),
    ("head", skin.HEAD, 2, 6),
    *(
        (side + "UpperLeg", thigh, first, first + 3)
        for side, thigh in zip(SIDES, skin.THIGHS, strict=True)
        for first in (0, 2)
    ),
]
SOLID_JOINTS = np.array([JOINT[solid[0]] for solid in _SOLIDS])
# A solid tapers on for a few rings inside its neighbours. With flat ends, the shortest way out of
# it would often be up or down, which leads into the next solid.
_TAPER_RINGS, _TAPER = 3, 0.6
_FELT = np.arange(-skin.AROUND // 4, skin.AROUND // 4 + 1)  # Hands touch only the front and sides.
_PARENTS = np.array(HUMANOID.parents)


def _normals() -> np.ndarray:
    """(normals, 3) of the planes that bound each solid. Most of a body's faces are near upright."""
    rows = [(0, 24), (11, 24), (26, 16), (48, 12), (70, 6), (90, 1)]  # degrees up, and how many
    rows += [(-degrees, count) for degrees, count in rows[1:]]
    up = np.radians([degrees for degrees, count in rows for _ in range(count)])
    turn = np.concatenate([np.linspace(0, 2 * np.pi, count, endpoint=False) for _, count in rows])
    return np.stack([np.cos(up) * np.sin(turn), np.sin(up), np.cos(up) * np.cos(turn)], -1)


NORMALS = _normals().astype(np.float32)


class Build(NamedTuple):
    """Places are in metres from their own joint, in the T pose. `stacked` adds a first axis."""

    carriers: np.ndarray  # (joints,) each joint itself, or its nearest parent that the avatar has
    offsets: np.ndarray  # (joints, 3) from the parent
    rings: np.ndarray  # (rings, AROUND, 3)
    balls: np.ndarray  # (2, balls, 3)
    radii: np.ndarray  # (2, balls)
    planes: np.ndarray  # (solids, normals) how far each solid reaches along each of `NORMALS`
    boxes: np.ndarray  # (solids, 2, 3) the middle and the half size of each solid's bounding box


class Posed(NamedTuple):
    """A build in some poses. Arrays start with (agents, frames), and places are from the hips."""

    axes: np.ndarray  # (..., joints, 3, 3) as rows
    joints: np.ndarray  # (..., joints, 3)
    balls: np.ndarray  # (..., 2, balls, 3)
    felt: np.ndarray  # (..., points, 3) the points of the rings that a hand may touch


def build_of(body: Body) -> Build:
    """Raises UserError if the measures are not a humanoid's."""
    carriers = np.arange(len(JOINT))
    for name, joint in JOINT.items():
        if name not in body.joints:
            carriers[joint] = carriers[HUMANOID.parents[joint]]
    return _build(carriers, *body.laid_out())


@cache
def mannequin_build() -> Build:
    return stacked([_build(np.arange(len(JOINT)), T_POSE, MANNEQUIN)])


def stacked(builds: Sequence[Build]) -> Build:
    return Build(*(np.array(parts) for parts in zip(*builds, strict=True)))


def _build(carriers: np.ndarray, joints: np.ndarray, measured: Skin) -> Build:
    offsets = joints - joints[_PARENTS]
    offsets[0] = 0
    middles = measured.rings.mean(1, keepdims=True)
    planes, boxes = [], []
    for name, part, first, last in _SOLIDS:
        numbers = np.arange(max(first - _TAPER_RINGS, 0), min(last + _TAPER_RINGS + 1, len(part)))
        sizes = np.where((first <= numbers) & (numbers <= last), 1, _TAPER)[:, None, None]
        rings = part.start + numbers
        points = middles[rings] + sizes * (measured.rings[rings] - middles[rings])
        points = points.reshape(-1, 3) - joints[JOINT[name]]
        planes.append((points @ NORMALS.T).max(0))
        boxes.append([(points.max(0) + points.min(0)) / 2, np.ptp(points, axis=0) / 2])
    rings = measured.rings - joints[skin.RING_JOINTS, None]
    arrays = offsets, rings, measured.balls - joints[skin.BALL_JOINTS], measured.radii
    return Build(carriers, *(np.array(each, np.float32) for each in (*arrays, planes, boxes)))


def _chains() -> np.ndarray:
    """(joints, joints) ones along each joint's chain from the hips."""
    chains = np.eye(len(JOINT), dtype=np.float32)
    for joint, parent in enumerate(HUMANOID.parents[1:], 1):
        chains[joint] += chains[parent]
    return chains


_CHAINS = _chains()


def world_axes(rotations: np.ndarray) -> np.ndarray:
    """(agents, frames, joints, 3, 3), from the humanoid's local rotations."""
    axes = quat.to_matrices(rotations).astype(np.float32)
    for joints, above in chain_passes(tuple(HUMANOID.parents)):
        axes[:, :, joints] = axes.take(joints, 2) @ axes.take(above, 2)
    return axes


def posed(axes: np.ndarray, builds: Build) -> Posed:
    """`axes` holds those of each joint's carrier, and `builds` is `stacked`."""
    agents, frames = axes.shape[:2]
    # With each joint's frames side by side, (agents, joints, 3, frames * 3), one product turns its
    # points in all of them.
    wide = axes.transpose(0, 2, 3, 1, 4).reshape(agents, -1, 3, frames * 3)
    joints = _CHAINS @ (builds.offsets[:, :, None] @ wide.take(_PARENTS, 1))[:, :, 0]
    balls = (builds.balls[..., None, :] @ wide.take(skin.BALL_JOINTS, 1))[..., 0, :]
    balls += joints.take(skin.BALL_JOINTS, 1)
    felt = builds.rings.take(_FELT, 2) @ wide.take(skin.RING_JOINTS, 1)
    felt += joints.take(skin.RING_JOINTS, 1)[:, :, None]

    def by_frame(places: np.ndarray, *shape: int) -> np.ndarray:
        swapped = places.reshape(agents, -1, frames, 3).swapaxes(1, 2)
        return swapped.copy().reshape(agents, frames, *shape, -1, 3)

    return Posed(axes, by_frame(joints), by_frame(balls, len(SIDES)), by_frame(felt))
