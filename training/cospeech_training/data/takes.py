"""One recording, as the arrays that training reads."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from cospeech.pose.motion import Motion
from cospeech.pose.spline import LEAD_TOKENS, TOKEN_FRAMES, WEIGHTS, flatten


@dataclass(frozen=True, eq=False)
class Take:
    rows: np.ndarray  # (tokens, pose values), not yet normalised
    speech: np.ndarray  # (tokens, frames of a token, values)
    speaker: np.ndarray  # (speaker values,)
    has_fingers: bool = True


def paired(
    rows: np.ndarray,
    speech: np.ndarray,
    token_frames: int,
    speaker: np.ndarray,
    has_fingers: bool = True,
) -> Take:
    """Motion and (frames, values) of speech start together, and end with the shorter."""
    count = min(len(rows), len(speech) // token_frames)
    speech = speech[: count * token_frames].reshape(count, token_frames, speech.shape[1])
    return Take(rows[:count], speech, speaker, has_fingers)


def spline_rows(motion: Motion) -> np.ndarray:
    """The control points whose spline is nearest to the motion, one for each whole token."""
    count = len(motion) // TOKEN_FRAMES
    shape = (count, count + LEAD_TOKENS)
    basis: sparse.spmatrix = sum(
        sparse.kron(sparse.eye(*shape, k=lag), WEIGHTS[:, [lag]]) for lag in range(LEAD_TOKENS + 1)
    )
    bend = sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], shape)  # damps ringing between the points
    normal = sparse.csc_matrix(basis.T @ basis + 0.02 * bend.T @ bend)
    points = splu(normal).solve(basis.T @ flatten(motion[: count * TOKEN_FRAMES]))
    return points[LEAD_TOKENS:].astype(np.float32)
