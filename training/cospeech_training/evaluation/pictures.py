"""Pictures of motion, because figures miss twisted arms."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from cospeech.pose import measures
from cospeech.pose.motion import Motion
from cospeech.viewer.render import render_frames
from cospeech_client.wire import FPS
from cospeech_training.data.accents import accents, speaking
from cospeech_training.evaluation.figures import Performance

_COLUMNS = 12
_WIDTH, _HEIGHT = 150, 180  # pixels of a cell


def contact_sheet(path: Path, motions: Sequence[Motion]) -> None:
    """A row of evenly spaced frames for each motion."""
    sheet = Image.new("RGB", (_COLUMNS * _WIDTH, len(motions) * _HEIGHT))
    for row, motion in enumerate(motions):
        frames = motion[np.linspace(0, len(motion) - 1, _COLUMNS).astype(int)]
        for column, cell in enumerate(render_frames(frames, (_WIDTH, _HEIGHT), 15, True)):
            sheet.paste(cell, (column * _WIDTH, row * _HEIGHT))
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
