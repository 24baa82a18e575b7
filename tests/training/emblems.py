"""Recognise a wave, nod, head shake, shrug or laugh from the body's geometry alone."""

import numpy as np
from scipy.signal import find_peaks

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT, joints_named
from cospeech.pose.measures import WRISTS
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS


def emblems_in(motion: Motion) -> set[str]:
    positions = motion.positions()
    heights = positions[..., 1] - positions[:, :1, 1]
    neck_and_head = motion.rotations[:, joints_named("neck", "head")]
    pitch, yaw, _ = np.degrees(quat.to_rotvec(neck_and_head).sum(1)).T  # pitch is down
    left, right = np.degrees(quat.to_rotvec(motion.rotations[:, joints_named("Shoulder")]))[
        ..., 2
    ].T
    seen = {
        "wave": (heights[:, WRISTS].max(1) > heights[:, JOINT["head"]]).sum() >= FPS // 3,
        "nod": _swings(pitch, 13) >= 3,
        "shake": _swings(yaw, 16) >= 3,
        "shrug": (np.minimum(left, -right) > 8).sum() >= FPS // 3,
        "laugh": (pitch < -22).sum() >= FPS // 5,  # the head thrown back
    }
    return {name for name, is_seen in seen.items() if is_seen}


def _swings(angle: np.ndarray, degrees: float) -> int:
    """The most reversals of at least that size within 1.2 seconds."""
    turns = np.sort(np.concatenate([find_peaks(s * angle, prominence=degrees)[0] for s in (1, -1)]))
    return int(np.max(np.searchsorted(turns, turns + 1.2 * FPS) - np.arange(len(turns)), initial=0))
