"""The real motion that the corpus draws on: strokes, the small motion of talking, and idling."""

import tarfile
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.signal import find_peaks

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech_client.wire import FPS
from cospeech_training.corpus import body
from cospeech_training.data.motion_files import read_motion

ARCHIVES = ("mocap.tar.xz", "mocap-more.tar.xz")
_TALK_WITH_FINGERS = [
    "mocap/rocketbox/f_gestic_presentation_left_01",
    "mocap/rocketbox/f_gestic_presentation_right_01",
    "mocap/rocketbox/m_gestic_presentation_left_01",
]
_STANDING_TALK = [*_TALK_WITH_FINGERS, "mocap/cmu/18_08", "mocap/cmu/19_08"]
# The speakers walk or hold a prop, so only single strokes are taken from these.
_OTHER_TALK = [
    *(f"mocap/cmu/{take}" for take in ("18_10", "18_11", "19_10", "19_11", "80_14", "80_48")),
    *(f"mocap-more/cmu/138_{take}" for take in range(26, 54)),
    "mocap-more/rocketbox/f_trolley_talk",
    "mocap-more/rocketbox/f_umbrella_talk_01",
    "mocap-more/rocketbox/m_crouch_gestic",
]
_IDLE = [
    f"mocap/rocketbox/{take}"
    for take in (
        *("m_idle_neutral_01", "m_idle_neutral_02", "m_idle_breathe_02", "m_idle_breathe_03"),
        *("f_idle_neutral_01", "f_idle_neutral_02", "f_idle_breathe_03"),
    )
]
# How large the small motion of each part is made: the RMS of a joint's turn, in degrees.
_TEXTURE_DEGREES = [
    (body.TRUNK, 0.4),
    (body.HEAD, 1.1),
    (body.SHOULDERS, 0.6),
    (body.ARMS, 1.1),
    (body.HANDS, 2.2),
    (body.FINGERS, 2.0),
]


class Strokes(NamedTuple):
    """Moves of a left wrist from one pause to the next, in the chest's axes: (strokes, 3)."""

    direction: np.ndarray  # from its start to its end, of length 1
    bow: np.ndarray  # of its middle from the straight line, as a share of its length
    flick: np.ndarray  # the hand's turn at the wrist, in radians for each metre of the stroke


@dataclass(frozen=True, eq=False)
class Library:
    strokes: Strokes
    textures: list[np.ndarray]  # talking with its slow motion taken out, as offsets from a pose
    idling: list[np.ndarray]  # offsets from the rest pose


def load_library(data: Path) -> Library:
    with tempfile.TemporaryDirectory() as folder:
        for name in ARCHIVES:
            with tarfile.open(data / name) as archive:
                archive.extractall(folder, filter="data")
        names = _STANDING_TALK + _OTHER_TALK + _IDLE
        clips = {name: _read(Path(folder, f"{name}.bvh")) for name in names}
    talk = [clips[name] for name in _STANDING_TALK + _OTHER_TALK]
    strokes = [
        stroke
        for poses in talk
        for side in (poses, body.mirrored(poses))
        for stroke in cut_strokes(side)
    ]
    fingers = np.concatenate([clips[name][:, body.FINGERS] for name in _TALK_WITH_FINGERS])
    textures = []
    for name in _STANDING_TALK:
        poses = clips[name].copy()
        if name not in _TALK_WITH_FINGERS:
            poses[:, body.FINGERS] = fingers[: len(poses)]
        textures.append(texture(poses))
    idling = [clips[name] - clips[name].mean(0) for name in _IDLE]
    return Library(Strokes(*np.swapaxes(strokes, 0, 1)), textures, idling)


def _read(path: Path) -> np.ndarray:
    poses = body.from_motion(read_motion(path).centred())
    # The median takes out one-frame pops.
    return gaussian_filter1d(median_filter(poses, (3, 1, 1)), 0.6, axis=0)


def cut_strokes(poses: np.ndarray) -> list[np.ndarray]:
    """The left arm's strokes, each as its direction, bow and flick.

    Only short moves in front of the body count. That leaves out mime and the swing of walking.
    """
    motion = body.to_motion(poses)
    positions, to_chest = motion.positions(), quat.inverse(motion.world_rotations())
    reach = positions[:, JOINT["leftHand"]] - positions[:, JOINT["leftUpperArm"]]
    reach = quat.rotate(to_chest[:, JOINT["upperChest"]], reach)
    in_front = (reach[:, 2] > 0.1) & (reach[:, 1] > -0.46) & (reach[:, 1] < 0.12)
    speed = gaussian_filter1d(FPS * np.linalg.norm(np.gradient(reach, axis=0), axis=1), 1)
    hand, strokes = poses[:, 1 + JOINT["leftHand"]], []
    for first, last in pairwise(find_peaks(-speed, prominence=0.06, distance=4)[0]):
        move = reach[last] - reach[first]
        length = np.linalg.norm(move)
        if last - first <= 22 and 0.04 < length < 0.4 and in_front[first : last + 1].all():
            bow = (reach[(first + last) // 2] - reach[first]) / length
            bow -= (bow @ move) * move / length**2
            flick = (hand[last] - hand[first]) / max(length, 0.12)
            if np.linalg.norm(bow) < 0.4:
                strokes.append(np.array([move / length, bow, flick.clip(-2, 2)]))
    return strokes


def texture(poses: np.ndarray) -> np.ndarray:
    """The motion that is quicker than a gesture's, evened out and made small."""
    quick = gaussian_filter1d(poses, 2, axis=0) - gaussian_filter1d(poses, 0.5 * FPS, axis=0)
    offsets = np.zeros_like(poses)
    for rows, degrees in _TEXTURE_DEGREES:
        power = np.square(quick[:, rows]).sum(-1).mean(1)
        size = np.sqrt(gaussian_filter1d(power, 0.7 * FPS) + 0.1 * power.mean() + 1e-12)
        offsets[:, rows] = quick[:, rows] * (np.radians(degrees) / size)[:, None, None]
    return offsets
