"""Between poses and the short vectors that the denoiser works on."""

from dataclasses import dataclass

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion


def flatten(motion: Motion) -> np.ndarray:
    """(frames, 3 + 6 * joints): the root, then 6D rotations. Rows can be blended linearly."""
    axes = quat.to_6d(motion.rotations).reshape(len(motion), -1)
    return np.concatenate([motion.root, axes], 1, dtype=np.float32)


def unflatten(rows: np.ndarray, previous: np.ndarray = quat.IDENTITY) -> Motion:
    """`previous` is the frame before, whose quaternion signs carry on."""
    rotations = quat.from_6d(rows[:, 3:].reshape(len(rows), -1, 6))
    return Motion(quat.without_sign_flips(rotations, previous), rows[:, :3])


@dataclass(frozen=True, eq=False)
class PoseSpace:
    """The normalisation: principal components of flattened poses."""

    mean: np.ndarray  # (flat,)
    to_code: np.ndarray  # (flat, components)
    from_code: np.ndarray  # (components, flat)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) @ self.to_code

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return codes @ self.from_code + self.mean
