"""Gather a figure's colours and textures into one image, so that one look-up serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

SIDE = 2048  # texels across the atlas, and the most down it
# A texel is one number, with 16 bits for each of red, green and blue. That leaves room to multiply
# all three by the light at once. A negative number is a hole.
LANES = np.array([1, 1 << 16, 1 << 32], np.int64)
_HOLE = -1 << 55
_MARGIN = 1  # texels around each patch, so that rounding never shows its neighbour
_TEXELS_PER_PIXEL = 1.2


@dataclass(frozen=True, eq=False)
class Paint:
    """What a mesh's surface looks like."""

    colour: Sequence[float]  # red, green, blue and opacity, 0 to 1; it multiplies the texture
    texture: Image.Image | None = None  # RGBA
    uv: np.ndarray | None = None  # (vertices, 2) on the texture; 0 to 1 from its top left
    wrap: tuple[str, str] = ("repeat", "repeat")  # or "mirror" or "clamp", across and down
    cutoff: float = 0  # What is less opaque than this is a hole.
    two_sided: bool = False
    shading: float = 1  # how much the light darkens it; a drawn style has its shadows painted in


@dataclass(frozen=True, eq=False)
class Atlas:
    texels: np.ndarray  # (rows * SIDE,)
    uv: np.ndarray  # (2, vertices of all the meshes) in texels


def build_atlas(
    paints: Sequence[Paint],
    triangles: Sequence[np.ndarray],
    counts: Sequence[int],
    areas: Sequence[float],
) -> Atlas:
    """For meshes with these faces, numbers of vertices, and surfaces in square pixels.

    Each texture is shrunk to about the size at which it is seen, or else it would sparkle.
    """
    boxes, wanted = [], []
    for paint, faces, area in zip(paints, triangles, areas, strict=True):
        box, size = np.array([[0.0, 0], [1, 1]]), np.ones(2)
        if paint.texture and paint.uv is not None:
            a, b, c = used = paint.uv[faces.T]
            # Whole texels, since some textures are palettes with a texel for each colour.
            box = np.floor([used.min((0, 1)), used.max((0, 1))] * np.array(paint.texture.size))
            box = (box + np.array([[0], [1]])) / paint.texture.size
            uv_area = (
                np.abs((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]).sum() / 2
            )
            texel_area = max(uv_area * np.prod(paint.texture.size), 1e-9)
            shrink = min(_TEXELS_PER_PIXEL * np.sqrt(area / texel_area), 1)
            size = np.minimum((box[1] - box[0]) * paint.texture.size * shrink, SIDE / 2)
        boxes.append(box)
        wanted.append(size)
    sizes = np.round(wanted).clip(1).astype(int)
    while ((places := _shelved(sizes + 2 * _MARGIN)) + sizes)[:, 1].max() > SIDE - 2 * _MARGIN:
        sizes = (sizes * 0.85).clip(1).astype(int)

    texels = np.zeros(((places + sizes)[:, 1].max() + 2 * _MARGIN, SIDE), np.int64)
    uvs = []
    for paint, count, box, size, place in zip(paints, counts, boxes, sizes, places, strict=True):
        patch = np.pad(_patch(paint, box, size), _MARGIN, "edge")
        texels[place[1] :, place[0] :][: len(patch), : patch.shape[1]] = patch
        share = (
            np.full((count, 2), 0.5)
            if paint.uv is None
            else (paint.uv - box[0]) / np.ptp(box, axis=0)
        )
        uvs.append(place + _MARGIN + share.clip(0, 1) * size)
    return Atlas(texels.ravel(), np.concatenate(uvs).T.astype(np.float32))


def _shelved(sizes: np.ndarray) -> np.ndarray:
    """The top left corner of each (width, height), laid in rows with the tallest first."""
    places, left, top, bottom = np.zeros_like(sizes), 0, 0, 0
    for at in np.argsort(-sizes[:, 1], kind="stable"):
        if left + sizes[at, 0] > SIDE:
            left, top = 0, bottom
        places[at] = left, top
        left, bottom = left + sizes[at, 0], max(bottom, top + sizes[at, 1])
    return places


def _patch(paint: Paint, box: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(height, width) texels that cover the box of texture coordinates."""
    pixels = np.full((1, 1, 4), 255, np.uint8)
    if paint.texture:
        whole = (
            np.round(np.minimum(size / (box[1] - box[0]), paint.texture.size)).clip(1).astype(int)
        )
        # Pillow weighs colours by their opacity, which is wrong where opacity is to be ignored.
        source = paint.texture if paint.cutoff else paint.texture.convert("RGB")
        small = source.resize(whole.tolist(), Image.Resampling.BILINEAR, reducing_gap=2)
        picks = []
        for (low, high), count, length, wrap in zip(box.T, size, whole, paint.wrap, strict=True):
            at = low + (np.arange(count) + 0.5) / count * (high - low)
            at = {"repeat": at % 1, "mirror": 1 - np.abs(at % 2 - 1), "clamp": at}[wrap]
            picks.append((at * length).clip(0, length - 1).astype(int))
        pixels = np.asarray(small.convert("RGBA")).take(picks[1], 0).take(picks[0], 1)
    tinted = (pixels * np.clip(paint.colour, 0, 1).astype(np.float32) + 0.5).astype(np.uint16)
    is_solid = tinted[..., 3] >= 255 * paint.cutoff
    tinted[..., 3] = 0
    return np.where(is_solid, tinted.view(np.int64)[..., 0], _HOLE)
