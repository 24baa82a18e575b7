"""The real motion that the corpus is cut from: strokes, idling and emblems."""

import tarfile
import tempfile
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from cospeech.pose import measures
from cospeech.speech.words import WORD_FRAMES
from cospeech_training.corpus import body
from cospeech_training.data.motion_files import read_motion
from cospeech_training.evaluation import kinematics

# 2_scott_0_3_3 is kept for evaluation.
PAIRED_TAKES = {
    "beat2/2_scott_0_1_1.npz": "natural",
    "beat2/2_scott_0_2_2.npz": "natural",
    "beat/4_lawrence_0_6_6.bvh": "lively",
}
_TALK = [
    "rocketbox/f_gestic_presentation_left_01",
    "rocketbox/f_gestic_presentation_right_01",
    "rocketbox/m_gestic_presentation_left_01",
    "cmu/18_08",
    "cmu/19_08",
]
_IDLE = [
    "rocketbox/m_idle_neutral_02",  # its mean is the rest pose
    "rocketbox/m_idle_neutral_01",
    "rocketbox/m_idle_breathe_02",
    "rocketbox/m_idle_breathe_03",
    "rocketbox/f_idle_neutral_01",
    "rocketbox/f_idle_neutral_02",
    "rocketbox/f_idle_breathe_03",
]
_LISTENING = "rocketbox/f_gestic_listen_neutral_01"  # used without its arms, which fidget
_RIGHT_ARM = [row for row in body.rows_named("right") if row not in body.rows_named("Leg", "Foot")]
_BOTH_ARMS = body.SHOULDERS + body.ARMS + body.HANDS + body.FINGERS
# Gesture: clip, first and last frame, gain, and the joints that it takes over.
_EMBLEMS = {
    "wave": ("rocketbox/f_wave_02", 142, 198, 0.84, _RIGHT_ARM + body.HEAD),
    "nod": ("rocketbox/f_gestic_listen_accept_02", 0, 54, 1.35, body.HEAD + body.TRUNK),
    "shake": ("rocketbox/f_gestic_listen_deny_02", 3, 66, 1.15, body.HEAD + body.TRUNK),
    "shrug": ("rocketbox/m_gestic_shrug_02", 26, 80, 1.15, _BOTH_ARMS + body.HEAD),
    "laugh": ("rocketbox/f_gestic_laugh_extreme", 10, 64, 1, body.HEAD + body.TRUNK),
}


@dataclass(frozen=True, eq=False)
class Stroke:
    """Motion from one pause of the arms to the next."""

    source: str
    poses: np.ndarray
    wrists: np.ndarray  # (2, 3) metres from the hips at its end, left first

    @cached_property
    def progress(self) -> np.ndarray:
        """(frames,) the arms' mean turn so far, radians."""
        steps = np.linalg.norm(np.diff(self.poses[:, body.ARMS], axis=0), axis=-1).mean(1)
        return np.append(0, np.cumsum(steps + 1e-3))


@dataclass(frozen=True, eq=False)
class Emblem:
    poses: np.ndarray  # WORD_FRAMES of them
    rows: list[int]


@dataclass(frozen=True, eq=False)
class Library:
    rest: np.ndarray  # one pose
    talk: dict[str, np.ndarray]  # whole takes, on our posture
    strokes: list[Stroke]
    idling: list[np.ndarray]  # offsets from the rest pose
    emblems: dict[str, Emblem]


def load_library(data: Path) -> Library:
    names = [
        *PAIRED_TAKES,
        *_TALK,
        *_IDLE,
        _LISTENING,
        *(emblem[0] for emblem in _EMBLEMS.values()),
    ]
    with tempfile.TemporaryDirectory() as folder, tarfile.open(data / "mocap.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        clips = {
            name: _read(data / name if name in PAIRED_TAKES else Path(folder, f"mocap/{name}.bvh"))
            for name in names
        }
    rest = clips[_IDLE[0]].mean(0)
    rest[0, [0, 2]] = 0
    fingers = np.concatenate([clips[name] for name in PAIRED_TAKES if name.startswith("beat2")])
    talk = {}
    for name in [*PAIRED_TAKES, *_TALK]:
        talk[name] = poses = body.on_our_posture(clips[name], rest)
        if poses[:, body.FINGERS].std(0).max() < 1e-3:  # not captured
            poses[:, body.FINGERS] = fingers[-len(poses) :, body.FINGERS]
    strokes = [
        stroke
        for name, poses in talk.items()
        for side in (poses, rest + body.mirrored(poses) - _lopsidedness(rest))
        for stroke in cut_strokes(name, side)
    ]
    idling = [clips[name] - clips[name].mean(0) for name in [*_IDLE, _LISTENING]]
    idling[-1][:, _BOTH_ARMS] = 0
    emblems = {}
    for gesture, (name, first, last, gain, rows) in _EMBLEMS.items():
        poses = body.sampled(clips[name], np.linspace(first, last, WORD_FRAMES))
        emblems[gesture] = Emblem(rest + gain * (poses - clips[name][0]), rows)
    return Library(rest, talk, strokes, idling, emblems)


def _read(path: Path) -> np.ndarray:
    motion = read_motion(path).motion
    # The median takes out one-frame pops.
    return gaussian_filter1d(median_filter(body.from_motion(motion), (3, 1, 1)), 0.6, axis=0)


def _lopsidedness(rest: np.ndarray) -> np.ndarray:
    """What to take from a mirrored pose, after adding `rest`, for the trunk to stand as before."""
    offset = body.mirrored(rest[None])[0]
    limbs = body.ARMS + body.HANDS + body.FINGERS
    offset[limbs] = rest[limbs]
    return offset


def cut_strokes(source: str, poses: np.ndarray) -> list[Stroke]:
    motion = body.to_motion(poses)
    positions = motion.positions()
    wrists = positions[:, measures.WRISTS] - positions[:, :1]
    # Leave out reaching overhead or behind, which would read as a wave or as pointing at a slide.
    usable = (wrists[..., 1].max(1) < 0.58) & (wrists[..., 2].min(1) > -0.1)
    usable &= (np.abs(wrists[..., 0]).max(1) < 0.62) & (kinematics.hand_clearance(motion) > 1.15)
    usable &= np.abs(poses[:, body.HEAD, 1].sum(1)) < np.radians(22)
    ends = kinematics.stroke_ends(motion)
    spans = [*pairwise(ends), *zip(ends, ends[2:], strict=False)]
    return [
        Stroke(source, poses[first : last + 1], wrists[last])
        for first, last in spans
        if last - first <= 36 and usable[first : last + 1].all()
    ]
