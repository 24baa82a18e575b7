"""Fill textured, lit triangles with NumPy.

Time goes into passes over the samples, so there are few of both. A pixel has two samples, on its
diagonal, which smooth level and upright edges as well as four in a square do. And all that varies
across a triangle is packed into one 64-bit number, so that one multiplication interpolates it.
"""

from itertools import pairwise

import numpy as np
from PIL import Image

from cospeech.viewer.atlas import LANES, SIDE

# The rows of `corners`. U and V are in texels, and light and nearness run from 0 to 1.
X, Y, LIGHT, U, V, NEARNESS = range(6)
# Each of the last four has a field of the packed number, from the lowest bits up.
_BITS = np.array([12, 16, 16, 20], np.uint64)
_SHIFTS = (_BITS.cumsum() - _BITS)[:, None]
_LARGEST = (2.0**_BITS - 1).astype(np.float32)[:, None]
_TO_FIELDS = _LARGEST / np.array([[1], [SIDE], [SIDE], [1]], np.float32)
_TEXEL_BITS = SIDE.bit_length() - 1
_NEAR = np.uint64(0xFFFF << 48)  # A finished sample keeps this much nearness, above its colour.
_BATCH = 20_000  # samples at a time, whose arrays fit in the processor's cache


def draw(
    corners: np.ndarray,
    faces: np.ndarray,
    texels: np.ndarray,
    size: tuple[int, int],
    background: tuple[int, int, int],
    shadow: tuple[float, float, float, float],
) -> Image.Image:
    """From `corners` (6, points), with X and Y in pixels, and `faces` (3, triangles) of them.

    `texels` is an `Atlas`'s. Triangles may wind either way. `shadow` is an ellipse behind them:
    its middle and its two radii.
    """
    picture = Image.new("RGB", size, background)
    # Samples lie on whole numbers once rows are doubled, and each is sheared by half a pixel.
    corners = corners.copy()
    corners[Y] = 2 * corners[Y] - 0.5
    corners[X] += corners[Y] / 2 - 0.25
    corners[LIGHT:] *= _TO_FIELDS
    rows, starts, counts, values, slopes = _spans(corners, faces, size)
    if not len(rows):
        return picture
    # Only the box around the figure is filled.
    x, y, across, down = shadow
    xs, ys = (
        np.arange(max(int(at - r), 0), min(int(at + r) + 1, side))
        for at, r, side in zip((x, y), (across, down), size, strict=True)
    )
    left, top = int(xs.min(initial=starts.min())), int(ys.min(initial=rows.min() // 2))
    width = int(xs.max(initial=(starts + counts).max() - 1)) + 1 - left
    height = int(ys.max(initial=rows.max() // 2)) + 1 - top
    colour = LANES @ np.array(background, np.uint64)
    samples = np.full(2 * height * width, 128 * colour)
    inside = 1 - ((xs + 0.5 - x) / across) ** 2 - ((ys[:, None] + 0.5 - y) / down) ** 2
    light = (128 - 22 * (2 * inside).clip(0, 1)).round().astype(np.uint64)
    samples.reshape(height, 2, width)[ys[:, None] - top, :, xs - left] = (light * colour)[..., None]
    _fill(samples, (rows - 2 * top) * width + starts - left, counts, values, slopes, texels)
    samples = samples.reshape(height, 2, width)
    # Each lane of the sum is 256 times the pixel's value. Pillow reads the lanes' high bytes.
    sums = samples[:, 0] + samples[:, 1]
    picture.paste(Image.frombytes("RGB", (width, height), sums, "raw", "RGBX;16L"), (left, top))
    return picture


def _spans(corners: np.ndarray, faces: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
    """Cut triangles into rows of samples.

    For each: its row, its first column, its length, and its packed first value and step.
    """
    ys = corners[Y].take(faces)
    first = np.ceil(ys.min(0)).clip(0, 2 * size[1])
    heights = np.ceil(ys.max(0)).clip(0, 2 * size[1]) - first
    tall = np.flatnonzero(heights)
    (a, b, c), (ya, yb, yc) = faces.take(tall, 1), ys.take(tall, 1)
    # Sort the corners from the top down. This is much quicker than argsort on such short rows.
    a_over_b, a_over_c, b_over_c = ya <= yb, ya <= yc, yb <= yc
    top = c + (a - c) * (a_over_b & a_over_c) + (b - c) * (b_over_c & ~a_over_b)
    bottom = a + (c - a) * (a_over_c & b_over_c) + (b - a) * (a_over_b & ~b_over_c)
    origin, middle, end = (corners.take(at, 1) for at in (top, a + b + c - top - bottom, bottom))
    with np.errstate(divide="ignore", invalid="ignore"):  # Level edges are never used.
        down = (end - origin) / (end[Y] - origin[Y])  # along the long edge, for each row
        across = middle - origin - (middle[Y] - origin[Y]) * down
        across = np.nan_to_num(across[LIGHT:] / across[X], copy=False).clip(-_LARGEST, _LARGEST)
        upper, lower = ((q[X] - p[X]) / (q[Y] - p[Y]) for p, q in ((origin, middle), (middle, end)))

    counts = heights.take(tall).astype(np.intp)
    face = np.repeat(np.arange(len(counts)), counts)
    rows = (
        np.arange(len(face)) + (first.take(tall).astype(np.intp) + counts - counts.cumsum())[face]
    )
    y = rows.astype(np.float32)
    below_top, below_middle = y - origin[Y].take(face), y - middle[Y].take(face)
    long = origin[X].take(face) + below_top * down[X].take(face)
    short = np.r_[upper, lower].take(face + len(counts) * (below_middle >= 0))
    short = middle[X].take(face) + below_middle * short
    shear = (rows >> 1).astype(np.float32)
    starts = (np.ceil(np.minimum(long, short)) - shear).clip(0, size[0])
    lengths = (np.ceil(np.maximum(long, short)) - shear).clip(0, size[0]) - starts

    kept = np.flatnonzero(lengths > 0)
    face, sideways = face.take(kept), (starts + shear - long).take(kept)
    values = origin[LIGHT:].take(face, 1) + below_top.take(kept) * down[LIGHT:].take(face, 1)
    values += sideways * across.take(face, 1)
    # Steps are rounded towards zero, so that no field overshoots and spills into the next.
    packed = _packed(values.clip(0, _LARGEST)), _packed(across).take(face)
    return [rows.take(kept), *(v.take(kept).astype(np.intp) for v in (starts, lengths)), *packed]


def _packed(fields: np.ndarray) -> np.ndarray:
    """Negative numbers wrap around, so adding their packed form still subtracts them."""
    return (fields.astype(np.int64).view(np.uint64) << _SHIFTS).sum(0)


def _fill(
    samples: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    texels: np.ndarray,
) -> None:
    ends = counts.cumsum()
    values = values - starts.view(np.uint64) * slopes  # where each span would be at sample 0
    starts = starts + counts - ends
    cuts = [*np.searchsorted(ends, np.arange(0, ends[-1], _BATCH), "right"), len(ends)]
    for first, last in pairwise(cuts):
        span = np.repeat(np.arange(first, last), counts[first:last])
        places = starts.take(span) + np.arange(ends[last - 1] - len(span), ends[last - 1])
        packed = slopes.take(span) * places.view(np.uint64) + values.take(span)
        column = packed >> np.uint64(28 - _TEXEL_BITS) & np.uint64(SIDE - 1)
        row = packed >> np.uint64(44 - 2 * _TEXEL_BITS) & np.uint64(SIDE * (SIDE - 1))
        colours = texels.take((row | column).view(np.int64), mode="clip")
        light = (packed >> np.uint64(5) & np.uint64(127)) + np.uint64(1)
        # With nearness in the high bits, the largest number at a place is the nearest surface's.
        np.maximum.at(samples, places, (colours * light | packed & _NEAR) * (colours > 0))
