"""Draw the mannequin or an avatar on the CPU, with no window or graphics driver."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion
from cospeech.viewer.figure import Figure, mannequin_figure
from cospeech.viewer.mannequin import BACKGROUND
from cospeech.viewer.raster import LIGHT, NEARNESS, U, V, X, Y, draw

# Lengths here are metres for a figure as tall as the mannequin, and scale with any other's height.
_HEIGHT = 1.788
_DISTANCE = 4.0  # from the camera to the figure
_DEPTH = 1.5  # How far in front of the figure's place, and behind it, near things hide far ones.
_SHADOW_RADIUS = 0.4
_PITCH = np.radians(6)
# A key light from the upper left, and a fill from the camera. They turn with the camera.
_LIGHTS = quat.normalised(np.array([[-0.45, 0.6, 0.66], [0, 0, 1]], np.float32))
_STRENGTHS = np.array([0.41, 0.2], np.float32)
_AMBIENT = 0.44


def render_frames(
    motion: Motion,
    size: tuple[int, int] = (360, 480),
    yaw_degrees: float = 0,
    upper_body: bool = False,
    headroom: float = 0,
    close_up: bool = False,
    figure: Figure | None = None,
) -> Iterator[Image.Image]:
    """An RGB picture of each frame. A positive yaw turns the figure towards its own left.

    The camera stands still, in front of the figure's mean place. `headroom` adds metres at the top.
    With `close_up`, it follows the head instead, which fills the picture. The figure is the
    mannequin unless another is given.
    """
    if len(motion):
        figure = figure or mannequin_figure()
        camera = Camera(figure, motion, size, yaw_degrees, upper_body, headroom, close_up)
        yield from (camera.picture(*pose) for pose in figure.poses(motion))


class Camera:
    """One view of a motion. Several can share the figure's poses. See `render_frames`."""

    def __init__(
        self,
        figure: Figure,
        motion: Motion,
        size: tuple[int, int],
        yaw_degrees: float = 0,
        upper_body: bool = False,
        headroom: float = 0,
        close_up: bool = False,
    ) -> None:
        self._figure, self._size = figure, size
        self._floor, top = float(figure.rest[1].min()), float(figure.rest[1].max())
        self._unit = unit = (top - self._floor) / _HEIGHT
        self._hips = np.append(figure.joints[figure.hips], 1)
        some = motion[:: max(len(motion) // 32, 1)]
        self._centre = (self._hips @ figure.moves(some)[:, figure.hips]).mean(0)
        low, high = self._floor - 0.175 * unit, top + 0.187 * unit
        if upper_body:  # The hips are lower when the figure sits.
            low = self._centre[1] - 0.215 * unit
            high = self._centre[1] + top - self._hips[1] + 0.192 * unit
        high += headroom * unit
        self._centre[1], span = (low + high) / 2, high - low
        self._face = None
        if close_up:
            head = max(top - figure.joints[figure.head, 1], 0.1 * unit)
            whole_head = figure.joints[figure.head] + (0, 0.35 * head, 0.1 * head), 1.6 * head
            middle, span = figure.face or whole_head
            self._face = np.append(middle, 1)
        self._scale = size[1] / span  # pixels a metre
        view = quat.multiply(*quat.from_rotvec(np.diag([_PITCH, np.radians(yaw_degrees), 0])[:2]))
        self._to_view = quat.to_matrices(view).T.astype(np.float32)  # acts on columns
        # (3, 4): to the picture's right, left, front and back, along the floor
        right = self._to_view[0]
        front = np.cross(right, (0, 1, 0))
        self._compass = np.array([right, -right, front, -front]).T
        self._lights = _LIGHTS @ self._to_view
        atlas = figure.atlas(self._scale)
        self._texels = atlas.texels
        # Two-sided triangles that are seen from behind use a second copy of their corners.
        self._corners = np.zeros((6, 1 + figure.two_sided.any(), atlas.uv.shape[1]), np.float32)
        self._corners[[U, V]] = atlas.uv[:, None]

    def picture(self, vertices: np.ndarray, normals: np.ndarray, moves: np.ndarray) -> Image.Image:
        """From one of `Figure.poses`."""
        figure, corners = self._figure, self._corners
        if self._face is not None:
            self._centre = self._face @ moves[figure.head]
        x, y, corners[NEARNESS] = self._projected(vertices)
        corners[X], corners[Y] = x, y
        facing = self._lights @ normals
        for light, sign in zip(corners[LIGHT], (1, -1), strict=False):
            dark = 1 - _AMBIENT - _STRENGTHS @ np.maximum(sign * facing, 0)
            light[:] = 1 - figure.shading * dark

        faces, two_sided = figure.faces, figure.two_sided
        # A triangle is out of sight if all its corners are beyond the same side of the picture.
        sides = [x < 0, x > self._size[0], y < 0, y > self._size[1]]
        beyond = sum(side.view(np.uint8) << bit for bit, side in enumerate(sides))
        if np.any(beyond):
            seen = np.flatnonzero(np.bitwise_and.reduce(np.take(beyond, faces)) == 0)
            faces, two_sided = faces.take(seen, 1), two_sided.take(seen)
        (xa, xb, xc), (ya, yb, yc) = x.take(faces), y.take(faces)
        away = (xb - xa) * (yc - ya) >= (yb - ya) * (xc - xa)
        kept = np.flatnonzero(~away | two_sided)
        faces = faces.take(kept, 1) + len(x) * away.take(kept)
        return draw(
            corners.reshape(6, -1), faces, self._texels, self._size, BACKGROUND, self._shadow(moves)
        )

    def _shadow(self, moves: np.ndarray) -> tuple[float, float, float, float]:
        """The middle of the shadow on the floor, and its two radii, in pixels."""
        place = self._hips @ moves[self._figure.hips]
        place[1] = self._floor
        rim = place[:, None] + _SHADOW_RADIUS * self._unit * self._compass
        x, y, _ = self._projected(rim)
        (right, left, _, _), (_, _, front, back) = x.tolist(), y.tolist()
        return (left + right) / 2, (front + back) / 2, (right - left) / 2, abs(front - back) / 2

    def _projected(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From (3, points): pixels across and down, and nearness from 0 to 1."""
        x, y, z = self._to_view @ (points - self._centre.astype(np.float32)[:, None])
        z /= self._unit
        scale = float(self._scale * _DISTANCE) / np.maximum(_DISTANCE - z, _DISTANCE / 4)
        nearness = (0.5 + z / (2 * _DEPTH)).clip(0.01, 0.99)
        return self._size[0] / 2 + x * scale, self._size[1] / 2 - y * scale, nearness
