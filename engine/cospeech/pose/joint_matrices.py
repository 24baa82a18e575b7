"""The paper's tokens: one a frame, on the data's own skeleton.

Each joint has 12 values: its position channels in centimetres, then its rotation matrix by rows.
They are normalised, and followed by their first and second backward differences.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.encoding import SEED_FRAMES
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig
from cospeech_client.wire import Skeleton

JOINT_VALUES = 12
_SMOOTHING_FRAMES = 15  # the authors' Savitzky-Golay filter, of order 2
_FINGERS = ("thumb", "index", "middle", "ring", "pinky", "little")


def joint_rows(rotations: np.ndarray, translations: np.ndarray) -> np.ndarray:
    """(frames, joints, 4) and (frames, joints, 3) -> (frames, joints * 12)"""
    columns = quat.rotate(rotations[:, :, None], np.eye(3, dtype=np.float32))
    matrices = columns.swapaxes(2, 3).reshape(*rotations.shape[:2], 9)
    return np.concatenate([translations, matrices], -1, dtype="f").reshape(len(rotations), -1)


def joint_transforms(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `joint_rows`."""
    joints = rows.reshape(len(rows), -1, JOINT_VALUES)
    return quat.from_6d(joints[..., [3, 6, 9, 4, 7, 10]]), joints[..., :3]


@dataclass(frozen=True, eq=False)
class JointCodec:
    mean: np.ndarray  # (joints * 12,)
    std: np.ndarray  # never 0
    parents: np.ndarray
    names: np.ndarray  # UTF-8, a line each
    token_frames = 1

    @classmethod
    def on(cls, skeleton: Skeleton, mean: np.ndarray, std: np.ndarray) -> "JointCodec":
        names = np.frombuffer("\n".join(skeleton.joints).encode(), np.uint8)
        floored = np.maximum(std, 1e-4).astype(np.float32)  # many columns are constant
        return cls(mean.astype(np.float32), floored, np.array(skeleton.parents), names)

    @cached_property
    def skeleton(self) -> Skeleton:
        offsets = self.mean.reshape(-1, JOINT_VALUES)[:, :3]
        joints = tuple(self.names.tobytes().decode().split("\n"))
        return Skeleton(joints, tuple(self.parents.tolist()), offsets)

    @cached_property
    def rig(self) -> Rig:
        """Its hinges are those of the data's mean pose, so they are the same for every frame."""
        return Rig(self.skeleton).hinged(*joint_transforms(self.mean[None]))

    @property
    def rest(self) -> np.ndarray:
        return np.zeros(3 * len(self.mean), np.float32)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        values = (rows - self.mean) / self.std
        first = np.diff(values, axis=0, prepend=values[:1])
        return np.concatenate([values, first, np.diff(first, axis=0, prepend=first[:1])], 1)

    def decode(
        self, tokens: np.ndarray, first: np.ndarray | int, count: int, native: bool = False
    ) -> Motion:
        tokens = tokens.reshape(-1, *tokens.shape[-2:])[..., : len(self.mean)]
        frames = SEED_FRAMES + np.reshape(first, (-1, 1)) + np.arange(count)
        smoothing = _smoothing(tokens.shape[1])[frames]  # (agents, frames, tokens)
        values = np.einsum("aft,atv->afv", smoothing, tokens).reshape(frames.size, -1)
        rotations, translations = joint_transforms(values * self.std + self.mean)
        if native:
            return Motion(rotations, self._root(rotations, translations), self.skeleton)
        return self.rig.to_humanoid(rotations, translations)

    def _root(self, rotations: np.ndarray, translations: np.ndarray) -> np.ndarray:
        """A motion has positions only for its root, so that takes the sway of hips below it."""
        root, above, joint = translations[:, 0], rotations[:, 0], 0
        while len(below := np.flatnonzero(self.parents == joint)) == 1:  # down to the hips
            joint = below[0]
            root = root + quat.rotate(above, translations[:, joint] - self.skeleton.offsets[joint])
            above = quat.multiply(above, rotations[:, joint])
        return root

    def finger_values(self) -> np.ndarray:
        fingers = [any(part in name.lower() for part in _FINGERS) for name in self.skeleton.joints]
        return np.tile(np.repeat(fingers, JOINT_VALUES), 3)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"mean": self.mean, "std": self.std, "parents": self.parents, "names": self.names}


@cache
def _smoothing(frames: int) -> np.ndarray:
    """(frames, frames): each row fits a parabola to the nearest frames, and reads it off."""
    basis = np.vander(np.arange(_SMOOTHING_FRAMES), 3)
    fitted = basis @ np.linalg.pinv(basis)
    matrix = np.zeros((frames, frames), np.float32)
    for frame in range(frames):
        start = min(max(frame - _SMOOTHING_FRAMES // 2, 0), frames - _SMOOTHING_FRAMES)
        matrix[frame, start : start + _SMOOTHING_FRAMES] = fitted[frame - start]
    return matrix
