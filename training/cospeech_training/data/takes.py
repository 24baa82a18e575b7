"""One recording, as the arrays that training reads."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from cospeech.pose.encoding import flatten
from cospeech.pose.motion import Motion
from cospeech.pose.spline import LEAD_TOKENS, TOKEN_FRAMES, WEIGHTS
from cospeech.speech.features import extract_features
from cospeech.speech.words import Word, WordTable, WordTrack


@dataclass(frozen=True, eq=False)
class Take:
    tokens: np.ndarray  # (tokens, pose values), not yet normalised
    speech: np.ndarray  # (frames, features and word values)
    speaker: np.ndarray  # (speaker values,)


def starter_take(
    motion: Motion, audio: np.ndarray, words: list[Word], table: WordTable, speaker: np.ndarray
) -> Take:
    features = extract_features(audio)
    frames = min(len(motion), len(features)) // TOKEN_FRAMES * TOKEN_FRAMES
    track = WordTrack(table)
    track.add(words)
    speech = np.concatenate([features[:frames], track.vectors(0, frames)], 1)
    return Take(fit_tokens(flatten(motion[:frames])), speech, speaker)


def fit_tokens(rows: np.ndarray) -> np.ndarray:
    """The control points whose spline is nearest to (frames, values), one for each token."""
    count = len(rows) // TOKEN_FRAMES
    shape = (count, count + LEAD_TOKENS)
    basis = sum(
        sparse.kron(sparse.eye(*shape, k=lag), WEIGHTS[:, [lag]]) for lag in range(LEAD_TOKENS + 1)
    )
    bend = sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], shape)  # damps ringing between the points
    normal = sparse.csc_matrix(basis.T @ basis + 0.02 * bend.T @ bend)
    return splu(normal).solve(basis.T @ rows)[LEAD_TOKENS:].astype(np.float32)
