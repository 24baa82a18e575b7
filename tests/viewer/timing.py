"""Measure sound against motion in the page, with none of the page's own clocks.

The sound at the output is found in the file by correlation. The morph weights that WebGL was given
are found among the poses that came over ZeroMQ. Each tells how far the speech has got.
"""

import json

import numpy as np
import psutil
import pytest
import soxr
from scipy.signal import correlate

from cospeech.pose.face import SHAPE
from cospeech_client.wire import FPS
from service.harness import RATE, until
from viewer.browsing import DESKTOP, mannequin_glb


def lead_of_motion(tab, stream, audio, play):
    """The median seconds by which the face is ahead. `play` starts `audio`, and gives its frame."""
    usual_gap = tab.page.evaluate("probes.pictureGap")
    tab.page.set_viewport_size({"width": 240, "height": 320})  # Small pictures are quick.
    tab.page.evaluate("probes.pictureGap = 150; probes.picture()")
    # A machine that is too busy to make sound or to draw gives no steady measure, and tries again.
    # How far apart the two are plays no part in that choice.
    for _ in range(5):
        leads = _leads(tab, stream, audio, play())
        if steady := len(leads) >= 8 and np.ptp(np.percentile(leads, [25, 75])) < 0.03:
            break
    tab.page.evaluate(f"probes.pictureGap = {usual_gap}")
    tab.page.set_viewport_size(DESKTOP)
    print("Motion is ahead of sound by (ms):", np.sort(1000 * leads).round())
    if not steady and psutil.getloadavg()[0] > psutil.cpu_count():
        pytest.skip("the machine is too busy to measure sound against motion")
    assert steady
    return np.median(leads)


def _leads(tab, stream, audio, first_frame):
    tab.page.evaluate("probes.faces = []")
    until(lambda: stream.poses and stream.poses[-1].frame >= first_frame)
    heard, starts = [], []  # moments, and when the file began going by the sound at each
    while stream.poses[-1].frame < first_frame + FPS * len(audio) / RATE:
        samples, rate, heard_at = tab.sound()
        if samples[: rate // 10].any() and samples[-rate // 10 :].any():
            piece = soxr.resample(samples, rate, RATE)
            end = correlate(audio, piece, "valid").argmax() + len(piece)
            heard.append(heard_at)
            starts.append(heard_at - end / RATE)
    drawn = np.array(tab.page.evaluate("probes.faces"))
    if not heard or not len(drawn):
        return np.zeros(0)
    drawn = drawn[np.unique(drawn[:, 1:], axis=0, return_index=True)[1]]  # once for each picture

    document = json.JSONDecoder().raw_decode(mannequin_glb()[20:].decode("latin-1"))[0]
    shapes = [SHAPE[name] for name in document["meshes"][-1]["extras"]["targetNames"]]
    by_frame = {pose.frame: pose.face[shapes] for pose in list(stream.poses)}  # the latest of each
    faces = np.array([by_frame[first_frame + at] for at in range(FPS * len(audio) // RATE)])
    frames = np.arange(0, len(faces) - 1, 0.05)
    between = np.stack([np.interp(frames, range(len(faces)), shape) for shape in faces.T], 1)
    leads = []
    for drawn_at, *face in drawn:
        # A shut mouth looks the same at many moments.
        if heard[0] < drawn_at < heard[-1] and face[shapes.index(SHAPE["jawOpen"])] > 0.05:
            shown = frames[np.abs(between - face).sum(1).argmin()] / FPS
            leads.append(shown - (drawn_at - np.interp(drawn_at, heard, starts)))
    return np.array(leads)
