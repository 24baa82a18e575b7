"""Pictures of motion, because figures miss twisted arms."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from cospeech.pose import measures
from cospeech.pose.motion import Motion
from cospeech.viewer.render import render_frames
from cospeech_client.wire import FPS
from cospeech_training.data.accents import accents, speaking
from cospeech_training.evaluation.figures import Performance

_WIDTH, _HEIGHT = 170, 170  # pixels of a cell
_GAP, _LABEL_HEIGHT = 12, 22  # pixels between strips, and above each


def contact_sheet(
    path: Path,
    motions: Sequence[Motion],
    labels: Sequence[str] = (),
    frames: int = 12,
    across: int = 1,
) -> None:
    """A strip of evenly spaced frames for each motion, with `across` strips in a row."""
    width, height = frames * _WIDTH + _GAP, _HEIGHT + (_LABEL_HEIGHT if labels else 0)
    size = across * width - _GAP, math.ceil(len(motions) / across) * height
    sheet = Image.new("RGB", size, "white")
    for number, motion in enumerate(motions):
        left, top = number % across * width, number // across * height
        if labels:
            ImageDraw.Draw(sheet).text((left + 4, top + 2), labels[number], "black", font_size=15)
        shown = motion[np.linspace(0, len(motion) - 1, frames).astype(int)]
        for column, cell in enumerate(render_frames(shown, (_WIDTH, _HEIGHT), 15, True)):
            sheet.paste(cell, (left + column * _WIDTH, top + height - _HEIGHT))
    sheet.save(path)


def plot_speeds(path: Path, performances: Sequence[Performance]) -> None:
    """Arm speed over the phrases (shaded) and accents (lines) of the speech."""
    figure = Figure((14, 2 * len(performances)), layout="tight")
    panels = figure.subplots(len(performances), squeeze=False)[:, 0]
    for panel, (levels, motion) in zip(panels, performances, strict=True):
        seconds, speed = np.arange(len(motion)) / FPS, measures.speed(motion)
        panel.fill_between(seconds, speed.max() * speaking(levels), color="0.92")
        panel.vlines(accents(levels) / FPS, 0, speed.max(), "tab:orange", linewidth=0.8)
        panel.plot(seconds, speed)
        panel.set_ylabel("arms, deg/s")
    panels[-1].set_xlabel("seconds")
    figure.savefig(path)
