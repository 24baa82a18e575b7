"""Motion as the control points of a causal quadratic B-spline.

The denoiser writes one control point, a *token*, for every three frames. A frame depends on its own
token and the two before, so motion is smooth across any seam, and nothing waits for a later token.
"""

import numpy as np

TOKEN_FRAMES = 3
LEAD_TOKENS = 2  # earlier tokens that a frame depends on
_PHASE = np.arange(1, TOKEN_FRAMES + 1, dtype=np.float32) / TOKEN_FRAMES
WEIGHTS = np.stack([(1 - _PHASE) ** 2 / 2, 0.5 + _PHASE - _PHASE**2, _PHASE**2 / 2], 1)


def frames_of(tokens: np.ndarray) -> np.ndarray:
    """(LEAD_TOKENS + n, values) -> (n * TOKEN_FRAMES, values)"""
    neighbours = np.stack([tokens[:-2], tokens[1:-1], tokens[2:]], 1)
    return (WEIGHTS @ neighbours).reshape(-1, tokens.shape[1])
