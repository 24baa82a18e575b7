"""The starter's tokens: control points of a causal quadratic B-spline, in a small pose space.

There is one token for every three frames. A frame depends on its own token and the two before, so
motion is smooth across any seam, and nothing waits for a later token.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.encoding import SEED_FRAMES
from cospeech.pose.humanoid import FINGERS, HUMANOID, JOINT
from cospeech.pose.motion import Motion

TOKEN_FRAMES = 3
LEAD_TOKENS = 2  # earlier tokens that a frame depends on
_PHASE = np.arange(1, TOKEN_FRAMES + 1, dtype=np.float32) / TOKEN_FRAMES
WEIGHTS = np.stack([(1 - _PHASE) ** 2 / 2, 0.5 + _PHASE - _PHASE**2, _PHASE**2 / 2], 1)
FINGER_COLUMNS = np.append(np.zeros(3, bool), np.isin(np.arange(len(JOINT)), FINGERS).repeat(6))


def flatten(motion: Motion) -> np.ndarray:
    """(frames, 3 + 6 * joints): the root, then 6D rotations. Rows can be blended linearly."""
    axes = quat.to_6d(motion.rotations).reshape(len(motion), -1)
    return np.concatenate([motion.root, axes], 1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class SplineCodec:
    mean: np.ndarray  # (flat,) standing at rest
    to_code: np.ndarray  # (flat, components)
    from_code: np.ndarray  # (components, flat)
    token_frames = TOKEN_FRAMES
    skeleton = HUMANOID

    @property
    def rest(self) -> np.ndarray:
        return np.zeros(len(self.from_code), np.float32)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) @ self.to_code

    def decode(
        self, tokens: np.ndarray, first: np.ndarray | int, count: int, native: bool = False
    ) -> Motion:
        tokens = tokens.reshape(-1, *tokens.shape[-2:])
        rows, weights = _neighbours(tuple(np.ravel(first).tolist()), count, tokens.shape[1])
        codes = weights @ tokens.reshape(-1, tokens.shape[2]).take(rows, 0)
        # A product for each frame is too small to wake BLAS's threads, which would spin against
        # the sampler's.
        rows = (codes @ self.from_code)[:, 0] + self.mean
        return Motion(quat.from_6d(rows[:, 3:].reshape(len(rows), -1, 6)), rows[:, :3].copy())

    def finger_values(self) -> np.ndarray:
        return np.abs(self.from_code[:, ~FINGER_COLUMNS]).max(1) == 0

    def arrays(self) -> dict[str, np.ndarray]:
        return vars(self)


@lru_cache(maxsize=256)
def _neighbours(firsts: tuple[int, ...], count: int, tokens: int) -> tuple[np.ndarray, np.ndarray]:
    """For each agent's frames in turn: its three tokens' rows, and their (1, 3) weights."""
    frames = SEED_FRAMES + np.array(firsts)[:, None] + np.arange(count)
    own_token, phase = np.divmod(frames, TOKEN_FRAMES)
    own_row = own_token + tokens * np.arange(len(firsts))[:, None]
    return own_row.reshape(-1, 1) + np.arange(-LEAD_TOKENS, 1), WEIGHTS[phase.reshape(-1, 1)]
