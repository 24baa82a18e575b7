"""The figure that the browser viewer, the videos and the GLB files all show."""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import FINGERS, HUMANOID, JOINT, SIDES
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE
from cospeech.viewer.head import head_parts
from cospeech.viewer.mesh import Mesh, joined, vertex_normals

_SKIN, _DARK = (236, 196, 160), (58, 48, 48)
COLOURS = {
    "skin": _SKIN,
    "shirt": (52, 140, 178),
    "trousers": (78, 88, 112),
    "dark": _DARK,
    # The rest are the head's, and only their meshes have morph targets.
    "face": _SKIN,
    "features": _DARK,  # brows, lashes and pupils
    "white": (255, 255, 252),
    "iris": (112, 78, 54),
    "lips": (204, 118, 108),
    "mouth": (72, 28, 34),
}
BACKGROUND = (238, 241, 245)


def skinning_transforms(motion: Motion) -> np.ndarray:
    """(frames, joints, 4, 3): each takes a row `x y z 1` from the T pose to the frame's pose."""
    transforms = np.tile(np.eye(4, dtype=np.float32), (len(motion), len(JOINT), 1, 1))
    turns = transforms[..., :3, :3] = quat.rotate(motion.rotations[:, :, None], np.eye(3))
    transforms[..., 3, :3] = T_POSE - np.einsum("ji,fjik->fjk", T_POSE, turns)  # about each joint
    transforms[:, 0, 3, :3] += motion.root - T_POSE[0]
    for joint, parent in enumerate(HUMANOID.parents[1:], 1):
        transforms[:, joint] @= transforms[:, parent]
    return transforms[..., :3]


@cache
def mannequin() -> dict[str, Mesh]:
    """One mesh for each of `COLOURS`."""
    parts = _trunk() + head_parts() + [part for side in SIDES for part in _limbs(side)]
    return {name: joined([mesh for colour, mesh in parts if colour == name]) for name in COLOURS}


def _trunk() -> list[tuple[str, Mesh]]:
    torso = _shape("hips", (0, 110, 2), (0, 500, -12), [164, 150, 154, 172, 188, 196], 0.61, 0.7)
    spine = [JOINT[name] for name in ("hips", "spine", "chest", "upperChest")]
    place = np.interp(torso.vertices[:, 1], T_POSE[spine, 1] + 0.05, range(4))
    below = np.minimum(place.astype(int), 2)
    torso.joints[:] = np.take(spine, below[:, None] + (0, 1))
    torso.weights[:] = np.c_[1 - (place - below), place - below]
    return [
        ("shirt", torso),
        ("trousers", _shape("hips", (0, 5, -2), (0, 100, 0), [172, 154], 0.56, 0.5)),
        ("skin", _shape("neck", (0, -35, -5), (0, 70, 10), [54, 48])),
        ("skin", _shape("head", (0, 51, 103), (0, 64, 100), [10, 7])),  # nose
    ]


def _limbs(side: str) -> list[tuple[str, Mesh]]:
    def shape(joint: str, start: ArrayLike, end: ArrayLike, *sizes: ArrayLike) -> Mesh:
        mirror = np.array([1 if side == "left" else -1, 1, 1])
        joint = joint if joint in JOINT else side + joint
        return _shape(joint, mirror * start, mirror * end, *sizes)

    def to(joint: str) -> np.ndarray:
        return 1000 * HUMANOID.offsets[JOINT["left" + joint]]

    origin = (0, 0, 0)
    parts = [
        ("skin", shape("head", (78, 60, 12), (83, 75, 8), [8, 9], 1.6)),  # ear
        ("shirt", shape("Shoulder", (-25, 8, 0), to("UpperArm"), [62, 55])),
        ("shirt", shape("UpperArm", origin, to("LowerArm"), [56, 54, 48, 42])),
        ("skin", shape("LowerArm", origin, to("Hand"), [38, 41, 33, 25], 1.05)),
        ("skin", shape("Hand", (14, -2, -3), (82, -3, -8), [17, 17, 14], 2.9, 1.2)),
        ("trousers", shape("UpperLeg", (-4, -15, 0), to("LowerLeg"), [86, 82, 70, 58])),
        ("trousers", shape("LowerLeg", origin, to("Foot"), [54, 56, 47, 39])),
        ("dark", shape("Foot", (-3, -54, -12), (34, -74, 134), [47, 43, 28], 1.2)),
        ("dark", shape("Toes", (0, 25, 0), (8, 20, 35), [28, 23], 1.3)),
    ]
    fingers = [HUMANOID.joints[joint][4:] for joint in FINGERS[: len(FINGERS) // 2]]
    for first in range(0, len(fingers), 3):
        names = fingers[first : first + 3]
        radii = [17, 12, 10.5, 9] if "Thumb" in names[0] else [10.5, 9.5, 8.8, 8]
        ends = [to(names[1]), to(names[2]), 0.75 * to(names[2])]
        for name, end, pair in zip(names, ends, pairwise(radii), strict=True):
            parts.append(("skin", shape(name, origin, end, pair)))
    return parts


def _shape(
    joint: str,
    start: ArrayLike,
    end: ArrayLike,
    radii: ArrayLike,
    depth: ArrayLike = 1,
    cap: ArrayLike = 1,
) -> Mesh:
    """A rounded tube that moves with `joint`, in millimetres from it.

    `radii` are evenly spaced along it. `depth` stretches its section, along Z for a tube that lies
    in the XY plane, and `cap` stretches its two domes.
    """
    start, end, radii = (np.asarray(value) / 1000 for value in (start, end, radii))
    sides = 8 if radii.max() < 0.015 else 16 if radii.max() < 0.07 else 24
    dome = np.linspace(0, np.pi / 2, sides // 4 + 1)[1:]
    length = np.linalg.norm(end - start)
    rise, shrink = np.sin(dome) * cap, np.cos(dome)
    along = np.r_[
        -radii[0] * rise[::-1], np.linspace(0, length, len(radii)), length + radii[-1] * rise
    ]
    radius = np.r_[radii[0] * shrink[::-1], radii, radii[-1] * shrink]

    axis = (end - start) / length
    deep = np.array([1.0, 0, 0]) if abs(axis[2]) > 0.9 else np.array([0, 0, 1.0])
    wide = quat.normalised(np.cross(axis, deep))
    deep = np.cross(wide, axis)
    angle = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None]
    section = np.cos(angle) * deep * depth + np.sin(angle) * wide
    rings = along[:, None, None] * axis + radius[:, None, None] * section
    vertices = (T_POSE[JOINT[joint]] + start + rings).reshape(-1, 3)

    grid = np.arange(len(vertices)).reshape(-1, sides)
    beside = np.roll(grid, -1, 1)
    # The rings at the two poles have no width, which leaves half their triangles out.
    faces = np.concatenate(
        [
            np.stack([grid[1:-1], beside[1:-1], beside[2:]], -1),
            np.stack([grid[:-2], beside[1:-1], grid[1:-1]], -1),
        ]
    ).reshape(-1, 3)
    normals = vertex_normals(vertices, faces)
    normals[grid[0]], normals[grid[-1]] = -axis, axis
    joints, weights = (np.tile(row, (len(vertices), 1)) for row in ((JOINT[joint], 0), (1.0, 0.0)))
    return Mesh(vertices, quat.normalised(normals), joints, weights, faces)
