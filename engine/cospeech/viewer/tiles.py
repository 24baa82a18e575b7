"""Lay pictures out in a labelled grid."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from cospeech.viewer.mannequin import BACKGROUND, COLOURS


def tiled(
    pictures: Sequence[Image.Image], columns: int, labels: Sequence[str] = (), font_size: int = 20
) -> Image.Image:
    """The pictures, all of one size, row by row. Each label goes at the top of its picture."""
    width, height = pictures[0].size
    rows = math.ceil(len(pictures) / columns)
    sheet = Image.new("RGB", (columns * width, rows * height), BACKGROUND)
    corners = [(at % columns * width, at // columns * height) for at in range(len(pictures))]
    for picture, corner in zip(pictures, corners, strict=True):
        sheet.paste(picture, corner)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(font_size)
    for top in range(height, sheet.height, height):  # A rule shows whose label is whose.
        draw.rectangle((0, top - 10, sheet.width, top - 1), "white")
    for label, (left, top) in zip(labels, corners, strict=False):
        draw.text((left + width / 2, top + 12), label, COLOURS["dark"], font, "ma")
    return sheet
