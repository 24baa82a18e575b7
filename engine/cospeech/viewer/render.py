"""Draw the mannequin on the CPU, with no window or graphics driver."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image

from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE
from cospeech.pose.humanoid import JOINT
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE
from cospeech.viewer.mannequin import BACKGROUND, COLOURS, mannequin, skinning_transforms
from cospeech.viewer.mesh import Mesh, joined

_OVERSAMPLE = 2
# One 8-bit palette holds the shades of every colour, and the floor. Small features need few.
_BROAD = {COLOURS[name] for name in ("skin", "shirt", "trousers", "dark")}
_SHADES = {colour: 50 if colour in _BROAD else 13 for colour in COLOURS.values()}
_FIRST_SHADE = dict(zip(_SHADES, np.cumsum([0, *_SHADES.values()]), strict=False))
_FLOOR = sum(_SHADES.values())
_MID_FACE = np.append(T_POSE[JOINT["head"]] + (0, 0.07, 0.02), 1)  # what a close-up centres on
_CLOSE_UP_FLOOR = T_POSE[JOINT["chest"], 1]  # A close-up leaves out the body below this height.
_DISTANCE = 4.0  # metres from the camera to the figure
_PITCH = np.radians(6)
_KEY_LIGHT = quat.normalised(np.array([-0.45, 0.6, 0.66], np.float32))
_PALETTE = (
    np.concatenate(
        [np.outer(np.linspace(0.3, 1.04, count), colour) for colour, count in _SHADES.items()]
        + [np.outer([1, 0.86], BACKGROUND)]
    )
    .clip(0, 255)
    .astype(np.uint8)
)


def render_frames(
    motion: Motion,
    size: tuple[int, int] = (360, 480),
    yaw_degrees: float = 0,
    upper_body: bool = False,
    headroom: float = 0,
    close_up: bool = False,
) -> Iterator[Image.Image]:
    """An RGB picture of each frame. A positive yaw turns the figure towards its own left.

    The camera stands still, in front of the figure's mean place. `headroom` adds metres at the top.
    With `close_up`, it follows the head instead, which fills the picture.
    """
    if not len(motion):
        return
    mesh, first_shade, shade_count = _figure(close_up)
    width, height = (side * _OVERSAMPLE for side in size)
    hips_height = motion.root[:, 1].mean()  # lower when the figure sits
    centre_height, metres_high = (hips_height + 0.435, 1.3) if upper_body else (0.9, 2.15)
    centre_height, metres_high = centre_height + headroom / 2, metres_high + headroom
    if close_up:
        metres_high = 0.32
    centre = np.array([motion.root[:, 0].mean(), centre_height, motion.root[:, 2].mean()])
    view = quat.multiply(*quat.from_rotvec(np.diag([_PITCH, np.radians(yaw_degrees), 0])[:2]))
    to_view = quat.rotate(view, np.eye(3)).astype(np.float32)  # acts on rows
    lights = to_view @ np.c_[_KEY_LIGHT, (0, 0, 1)]  # they turn with the camera

    def project(points: np.ndarray) -> np.ndarray:
        x, y, z = ((points - centre) @ to_view).T
        nearness = _DISTANCE / np.maximum(_DISTANCE - z, _DISTANCE / 4)
        scale = nearness * height / metres_high
        return np.stack([width / 2 + x * scale, height / 2 - y * scale, nearness], 1)

    around = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    shadow = 0.4 * np.stack([np.sin(around), 0 * around, np.cos(around)], 1)
    fan = np.stack([np.zeros(30, int), np.arange(1, 31), np.arange(2, 32)], 1)
    faces = np.concatenate([mesh.faces, len(mesh.vertices) + fan])

    for first in range(0, len(motion), 64):
        part = motion[first : first + 64]
        values = part.channels.get(FACE, [None] * len(part))
        for transforms, root, face in zip(
            skinning_transforms(part), part.root, values, strict=True
        ):
            points, normals = mesh.posed(transforms, face)
            if close_up:
                centre[:] = _MID_FACE @ transforms[JOINT["head"]]
            key, fill = (normals @ lights).clip(0).T
            light = 0.2 + 0.55 * key + 0.27 * fill
            shades = first_shade + 1 + light.clip(0, 1) * (shade_count - 2)
            floor = project(shadow + root * (1, 0, 1)) * (1, 1, 0.1)  # behind everything
            corners = np.c_[
                np.concatenate([project(points), floor]), np.r_[shades, [_FLOOR + 1.5] * 32]
            ]
            image = Image.fromarray(_rasterise(corners, faces, width, height))
            image.putpalette(_PALETTE.tobytes())
            yield image.convert("RGB").reduce(_OVERSAMPLE)


@cache
def _figure(close_up: bool) -> tuple[Mesh, np.ndarray, np.ndarray]:
    """One mesh, with each vertex's first index in the palette and its number of shades."""
    meshes = mannequin()
    mesh = joined(list(meshes.values()))
    if close_up:
        shown = (mesh.vertices[mesh.faces, 1] > _CLOSE_UP_FLOOR).any(1)
        mesh = replace(mesh, faces=mesh.faces[shown])
    shades = [(_FIRST_SHADE[COLOURS[name]], _SHADES[COLOURS[name]]) for name in meshes]
    first, count = np.repeat(shades, [len(part.vertices) for part in meshes.values()], 0).T
    return mesh, first, count


def _rasterise(corners: np.ndarray, faces: np.ndarray, width: int, height: int) -> np.ndarray:
    """(height, width) palette indices, from corners of x, y, nearness and palette index."""
    a, b, c = corners[faces.T, :2]
    faces = faces[(b - a)[:, 0] * (c - a)[:, 1] < (b - a)[:, 1] * (c - a)[:, 0]]  # facing us
    faces = np.take_along_axis(faces, corners[faces, 1].argsort(1), 1)
    top, middle, bottom = np.moveaxis(corners.T.astype(np.float32)[:, faces], 2, 0)

    # Cut each triangle into rows, then each row into pixels.
    face, y = _whole_numbers_between(top[1], bottom[1], height)
    top, middle, bottom = (corner.take(face, 1) for corner in (top, middle, bottom))
    upper = y < middle[1]
    long = _on_edge(top, bottom, y)
    short = _on_edge(np.where(upper, top, middle), np.where(upper, middle, bottom), y)
    left, right = np.minimum(long[0], short[0]), np.maximum(long[0], short[0])
    row, x = _whole_numbers_between(left, right, width)
    share = (x - long[0].take(row)) / (short[0] - long[0]).take(row)
    nearness, shade = long[2:].take(row, 1) + share * (short - long)[2:].take(row, 1)

    # With depth in the high bits, the largest value at a pixel is the nearest surface's.
    pixels = np.full(width * height, _FLOOR, np.int32)
    values = (nearness * 2**20).astype(np.int32) << 8 | shade.astype(np.int32)
    np.maximum.at(pixels, (y.astype(np.intp) * width).take(row) + x.astype(np.intp), values)
    return pixels.astype(np.uint8).reshape(height, width)


def _on_edge(start: np.ndarray, end: np.ndarray, y: np.ndarray) -> np.ndarray:
    return start + (y - start[1]) / (end[1] - start[1]) * (end - start)


def _whole_numbers_between(
    low: np.ndarray, high: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Those in each range [low, high) that lie in [0, limit), after the index of their range."""
    first, end = (np.ceil(bound).clip(0, limit).astype(np.intp) for bound in (low, high))
    counts = end - first
    owner = np.repeat(np.arange(len(counts)), counts)
    numbers = np.arange(len(owner)) + np.repeat(end - counts.cumsum(), counts)
    return owner, numbers.astype(np.float32)
