"""Draw the mannequin on the CPU, with no window or graphics driver."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion
from cospeech.viewer.mannequin import BACKGROUND, COLOURS, joined, mannequin, skinning_transforms

_OVERSAMPLE = 2
_SHADES = 50  # for each colour and for the floor, all in one 8-bit palette
_FLOOR = len(COLOURS) * _SHADES
_DISTANCE = 4.0  # metres from the camera to the figure
_PITCH = np.radians(6)
_KEY_LIGHT = quat.normalised(np.array([-0.45, 0.6, 0.66], np.float32))
_PALETTE = np.concatenate(
    [np.outer(np.linspace(0.3, 1.04, _SHADES), colour) for colour in COLOURS.values()]
    + [np.outer([1, 0.86], BACKGROUND)]
).astype(np.uint8)


def render_frames(
    motion: Motion,
    size: tuple[int, int] = (360, 480),
    yaw_degrees: float = 0,
    upper_body: bool = False,
    headroom: float = 0,
) -> Iterator[Image.Image]:
    """An RGB picture of each frame. A positive yaw turns the figure towards its own left.

    The camera stands still, in front of the figure's mean place. `headroom` adds metres at the top.
    """
    if not len(motion):
        return
    meshes = list(mannequin().values())
    mesh = joined(meshes)
    first_shade = np.repeat(np.arange(len(meshes)) * _SHADES, [len(m.vertices) for m in meshes])
    width, height = (side * _OVERSAMPLE for side in size)
    centre_height, metres_high = (1.33, 1.3) if upper_body else (0.9, 2.15)
    centre_height, metres_high = centre_height + headroom / 2, metres_high + headroom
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
        for transforms, root in zip(skinning_transforms(part), part.root, strict=True):
            points, normals = mesh.posed(transforms)
            key, fill = (normals @ lights).clip(0).T
            light = 0.2 + 0.55 * key + 0.27 * fill
            shades = first_shade + 1 + light.clip(0, 1) * (_SHADES - 2)
            floor = project(shadow + root * (1, 0, 1)) * (1, 1, 0.1)  # behind everything
            corners = np.c_[
                np.concatenate([project(points), floor]), np.r_[shades, [_FLOOR + 1.5] * 32]
            ]
            image = Image.fromarray(_rasterise(corners, faces, width, height))
            image.putpalette(_PALETTE.tobytes())
            yield image.convert("RGB").reduce(_OVERSAMPLE)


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
