"""Fill textured, lit triangles with NumPy.

Time goes into passes over arrays, so the arrays are short and the passes few:

- A pixel has two samples, on its diagonal. They smooth level and upright edges as well as four in a
  square do.
- Triangles are cut into upright spans of samples, since those of a standing figure tend to be tall.
- All that varies across a triangle is packed into one 64-bit number, so that one multiplication
  interpolates it.
"""

from itertools import pairwise

import numpy as np
from PIL import Image

from cospeech.viewer.atlas import LANES, SIDE

# The rows of `corners`. X and Y are in pixels, U and V in texels, and the others from 0 to 1.
X, Y, LIGHT, U, V, NEARNESS = range(6)
# The last four each have a field of the packed number: 12, 16, 16 and 19 bits, from the lowest up.
_FIELD_STARTS = np.array([1, 1 << 12, 1 << 28, 1 << 44], np.int64)
_TO_FIELDS = np.array([[1 << 12], [(1 << 16) / SIDE], [(1 << 16) / SIDE], [1 << 19]], np.float32)
_TEXEL_BITS = SIDE.bit_length() - 1
_FULL_LIGHT = 128
_BRIGHTEST = 0.96  # Rounding must not take the light up to 1, which would overflow its field.
_NEAR = 0x7FFF << 48  # A finished sample keeps this much nearness, above its colour.
_SHADOW = 0.15  # the share of light that it takes
_BATCH = 16_000  # samples at a time, whose arrays fit in the processor's cache

Ellipse = tuple[float, float, float, float]  # its middle and its two radii, in pixels

# Once a block of this size has been freed, glibc keeps freed memory for reuse. Otherwise it hands
# each frame's arrays back to the system, and a third of the time goes into page faults.
np.empty(24 << 20, np.uint8)


def draw(
    corners: np.ndarray,
    faces: np.ndarray,
    texels: np.ndarray,
    size: tuple[int, int],
    background: tuple[int, int, int],
    shadow: Ellipse,
) -> Image.Image:
    """From `corners` (6, points), and `faces` (3, triangles) of them, which may wind either way.

    `texels` is an `Atlas`'s. The shadow lies behind every triangle.
    """
    picture = Image.new("RGB", size, background)
    # Samples lie on whole numbers once columns are doubled, and each is sheared by half a pixel.
    corners = corners.copy()
    corners[X] = 2 * corners[X] - 0.5
    corners[Y] += corners[X] / 2 - 0.75
    corners[LIGHT] = np.minimum(corners[LIGHT], _BRIGHTEST)
    corners[LIGHT:] *= _TO_FIELDS
    face, columns, starts, counts = _spans(corners, faces, size)
    if not len(face):
        return picture
    is_new = np.diff(face, prepend=-1) > 0
    planes = _planes(corners, faces.take(face[is_new], 1))
    origins, across, down = planes.take(is_new.cumsum() - 1, 1)
    values = origins + columns * across + (starts + (columns >> 1)) * down

    # Only the box around the figure and its shadow is filled.
    xs, ys, shade = _shaded(shadow, size)
    left, top = xs.min(initial=columns.min() // 2), ys.min(initial=starts.min())
    width = xs.max(initial=columns.max() // 2) + 1 - left
    height = ys.max(initial=(starts + counts).max() - 1) + 1 - top
    colour = LANES @ background
    samples = np.full((width, 2, height), _FULL_LIGHT * colour)
    if shade.size:
        samples[xs[0] - left :, :, ys[0] - top :][: len(xs), :, : len(ys)] = shade[:, None] * colour
    places = (columns - 2 * left) * height + (starts - top)
    _fill(samples.ravel(), places, counts, values, down, texels)
    # Each lane of the sum is 256 times the pixel's value. Pillow reads the lanes' high bytes.
    sums = samples[:, 0] + samples[:, 1]
    box = Image.frombytes("RGB", (int(height), int(width)), sums.data, "raw", "RGBX;16L")
    picture.paste(box.transpose(Image.Transpose.TRANSPOSE), (int(left), int(top)))
    return picture


def _spans(corners: np.ndarray, faces: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
    """For each span, in the order of `faces`: its triangle, column, first row and length."""
    columns = np.ceil(corners[X]).clip(0, 2 * size[0]).astype(np.intp)
    # With a corner's X above its index in one number, minima and maxima sort a triangle's corners.
    keys = (corners[X].astype(float) * 65536).astype(np.int64) << 24 | np.arange(len(columns))
    keys = keys.take(faces)
    low, high = keys.min(0), keys.max(0)
    ordered = np.array([low, keys.sum(0) - low - high, high]) & 0xFFFFFF
    wide = np.flatnonzero(columns.take(ordered[0]) < columns.take(ordered[2]))
    ordered = ordered.take(wide, 1)
    (first, turn, end), xs, ys = (row.take(ordered) for row in (columns, corners[X], corners[Y]))

    # The long edge runs from the first corner to the last, and two short ones go by the middle one.
    # Neighbours work out the edge that they share from the same numbers, so no crack opens.
    froms, tos = [0, 0, 1], [2, 1, 2]
    xs, ys, slopes = xs[froms], ys[froms], (ys[tos] - ys[froms]) / (xs[tos] - xs[froms]).clip(1e-6)
    counts = end - first
    face = np.repeat(np.arange(len(wide)), counts)
    columns = np.arange(len(face)) + (end - counts.cumsum()).take(face)
    x, shear = columns.astype(np.float32), (columns >> 1).astype(np.float32)
    short = face + len(wide) * (1 + (columns >= turn.take(face)))
    one, other = (
        (np.ceil(ys.take(edge) + (x - xs.take(edge)) * slopes.take(edge)) - shear).clip(0, size[1])
        for edge in (face, short)
    )
    kept = np.flatnonzero(one != other)
    one, other = one.take(kept), other.take(kept)
    starts, lengths = np.minimum(one, other).astype(np.intp), np.abs(one - other).astype(np.intp)
    return [wide.take(face.take(kept)), columns.take(kept), starts, lengths]


def _planes(corners: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(3, triangles), packed: the value at X and Y of zero, and its steps along X and along Y.

    Fields may be negative or too large here. The sum at a sample inside the triangle is right all
    the same, since integers wrap around.
    """
    a, b, c = (corners.take(corner, 1) for corner in faces)
    b -= a
    c -= a
    area = b[X] * c[Y] - b[Y] * c[X]
    scale = area / (area * area + 1e-8)  # 1 / area, or 0 for a triangle that is seen edge on
    planes = np.empty((3, 4, len(area)), np.float32)
    planes[1] = b[LIGHT:] * (c[Y] * scale) - c[LIGHT:] * (b[Y] * scale)
    planes[2] = c[LIGHT:] * (b[X] * scale) - b[LIGHT:] * (c[X] * scale)
    # The rounding of the steps adds up with distance, so values are exact near the middle.
    x, y = middle = np.rint(a[:LIGHT] + (b[:LIGHT] + c[:LIGHT]) / 3)
    planes[0] = a[LIGHT:] + (x - a[X]) * planes[1] + (y - a[Y]) * planes[2]
    packed = np.einsum("f,pft->pt", _FIELD_STARTS, np.rint(planes).astype(np.int64))
    packed[0] -= (middle.astype(np.int64) * packed[1:]).sum(0)
    return packed


def _shaded(shadow: Ellipse, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shadow's columns and rows within the picture, and the light (columns, rows) there."""
    x, y, across, down = shadow
    xs = np.arange(max(int(x - across), 0), min(int(x + across) + 1, size[0]))
    ys = np.arange(max(int(y - down), 0), min(int(y + down) + 1, size[1]))
    inside = 1 - ((xs[:, None] + 0.5 - x) / across) ** 2 - ((ys + 0.5 - y) / down) ** 2
    return xs, ys, (_FULL_LIGHT * (1 - _SHADOW * (2 * inside).clip(0, 1))).astype(np.int64)


def _fill(
    samples: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
    steps: np.ndarray,
    texels: np.ndarray,
) -> None:
    """Each span has its first index in `samples`, its length, its packed first value and step."""
    ends = counts.cumsum()
    values = values - starts * steps  # where each span would be at index 0
    starts = starts + counts - ends
    cuts = np.searchsorted(ends, np.arange(0, ends[-1], _BATCH), "right")
    for first, last in pairwise([*cuts, len(ends)]):
        span = np.repeat(np.arange(first, last), counts[first:last])
        places = starts.take(span) + np.arange(ends[last - 1] - len(span), ends[last - 1])
        packed = steps.take(span) * places + values.take(span)
        column = packed >> 28 - _TEXEL_BITS & SIDE - 1
        row = packed >> 44 - 2 * _TEXEL_BITS & SIDE * (SIDE - 1)
        colours = texels.take(row | column, mode="clip")
        colours *= packed >> 5 & _FULL_LIGHT - 1
        # With nearness in the high bits, the largest number at a place is the nearest surface's.
        # A hole is negative, so it never is.
        np.maximum.at(samples, places, colours | packed & _NEAR)
