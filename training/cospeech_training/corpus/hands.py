"""The fingers' poses in the corpus: a shape for each beat, and each hand's own way with it."""

import numpy as np

from cospeech.gestures.hand_shapes import hand_shape
from cospeech.pose import rotations as quat

# Loose versions of the library's shapes, since the full ones would read as signs.
_SHAPES = [
    *[("open", 1), ("cup", 0.9), ("point", 0.42)],
    *[("spread", 0.7), ("open", 0.5), ("ring", 0.5)],
    *[("flat", 0.8), ("pick", 0.4), ("hook", 0.3)],
]


def _fingers(name: str) -> np.ndarray:
    return quat.to_rotvec(hand_shape(name))


def _finger_modes() -> np.ndarray:
    """(8, 15, 3) ways in which one hand differs from its shape, all equally large."""
    modes = np.zeros((8, 5, 3, 3))  # fingers from the thumb, their joints, and axes
    modes[0, 1, :, 2], modes[0, 2, :, 2] = (12, 12, 7), (3, 3, 2)  # A finger bends about Z.
    modes[1, 2, :, 2], modes[1, 3, :, 2] = (10, 11, 6), (8, 9, 5)
    modes[2, 3, :, 2], modes[2, 4, :, 2] = (6, 7, 4), (12, 13, 8)
    modes[3, 1:, 0, 2], modes[3, 1:, 1, 2] = -9, 6  # at the knuckles, or at the tips
    modes[4, 1:, 0, 1] = -7, -2, 4, 9  # spread
    modes[4, 0] = np.degrees(0.25 * (_fingers("spread") - _fingers("flat"))[:3])
    modes[5, 0] = (_fingers("pick") - _fingers("open"))[:3]  # the thumb comes round
    modes[6, 0, 1:] = (_fingers("fist") - _fingers("thumb"))[1:3]  # and bends
    modes[7, 1:, 2, 2], modes[7, 1:, 1, 2] = 8, (5, 2, -2, -5)  # the last joints
    flat = modes.reshape(8, 15, 3)
    return np.radians(19) * flat / np.linalg.norm(flat, axis=(1, 2), keepdims=True)


def finger_poses(
    shapes: np.ndarray, own_dice: np.ndarray, share: np.ndarray, size: float, swing: np.ndarray
) -> np.ndarray:
    """(keys, beats, 15, 3) rotation vectors of a left hand.

    For each beat, `shapes` picks one of nine, `own_dice` holds a die for each mode, and `share` is
    how much the hand takes part. `swing`, (keys, beats), is how far along its stroke the hand is.
    """
    relaxed, share = _fingers("relaxed"), share[:, None, None]
    shape = np.array([amount * (_fingers(name) - relaxed) for name, amount in _SHAPES])[shapes]
    own = np.tensordot(own_dice, _finger_modes(), 1)
    held = relaxed + size * (0.75 * share * shape + (0.7 + 0.3 * share) * own)
    # The fingers gather before a stroke, and open through it.
    poses = held + 0.7 * swing[..., None, None] * (_fingers("open") - _fingers("hook"))
    poses[..., 3:, 2] = np.minimum(poses[..., 3:, 2], np.radians(5))  # None bends back further.
    return poses
