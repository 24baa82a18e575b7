"""The rasteriser, against barycentric coordinates worked out for every sample."""

import numpy as np
import pytest

from cospeech.viewer.atlas import LANES, SIDE
from cospeech.viewer.raster import draw

SIZE = (48, 40)
WHITE = (255, 255, 255)
NO_SHADOW = (-100, -100, 1, 1)
COLOURS = np.random.default_rng(0).integers(0, 256, (SIDE, 3))


def drawn(corners, faces):
    corners = np.asarray(corners, np.float32)
    return np.asarray(draw(corners, faces, COLOURS @ LANES, SIZE, WHITE, NO_SHADOW), float)


@pytest.mark.parametrize("seed", range(4))
def test_crossing_triangles_hide_each_other_and_are_lit_smoothly(seed):
    rng, count = np.random.default_rng(seed), 12
    x, y = rng.uniform(-15, 60, (2, 3, count))
    light, nearness = rng.uniform(0.4, 0.95, (2, 3, count))
    u = np.broadcast_to(np.arange(count) + 0.5, x.shape)
    corners = np.reshape([x, y, light, u, 0 * u + 0.5, nearness], (6, -1))
    found = drawn(corners, np.arange(3 * count).reshape(3, -1))
    rows, columns = np.indices(SIZE[::-1])
    wanted = np.zeros_like(found)
    for across, down in ((0.25, 0.75), (0.75, 0.25)):
        points = np.stack([columns + across, rows + down, 1 + 0 * rows], -1)
        shares = np.einsum(
            "tcp,ijp->ijct", np.linalg.inv(np.array([x.T, y.T, 1 + 0 * x.T]).swapaxes(0, 1)), points
        )
        depth = np.where((shares > 0).all(2), (shares * nearness).sum(2), -1)
        front = depth.argmax(2)
        lit = (shares * light).sum(2)[rows, columns, front, None] * COLOURS[front]
        wanted += np.where(depth.max(2)[..., None] > 0, lit, WHITE) / 2
    assert (np.abs(found - wanted).max(2) > 4).mean() < 0.003


def test_a_fine_mesh_has_no_cracks():
    y, x = (
        np.indices((70, 80)) * 0.75 - 3 + np.random.default_rng(0).uniform(-0.2, 0.2, (2, 70, 80))
    )
    x[::2], y[::2] = (np.round(4 * each[::2]) / 4 for each in (x, y))  # Some lie right on samples.
    grid = np.arange(x.size).reshape(x.shape)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    faces = np.hstack([np.reshape([a, b, c], (3, -1)), np.reshape([a, c, d], (3, -1))])
    pixels = drawn([x.ravel(), y.ravel(), *np.full((4, x.size), 0.5)], faces)
    assert np.abs(pixels - COLOURS[0] / 2).max() <= 1
