"""Between poses and *tokens*, the vectors that the denoiser writes."""

from typing import Protocol

import numpy as np

from cospeech.pose.motion import Motion
from cospeech_client.wire import Skeleton

SEED_FRAMES = 30


class Codec(Protocol):
    @property
    def token_frames(self) -> int:
        """Frames that one token stands for."""

    @property
    def skeleton(self) -> Skeleton:
        """The one that the model was trained on."""

    @property
    def rest(self) -> np.ndarray:
        """The token of standing still, which seeds a stream's first step."""

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """Normalise a take's (tokens, pose values)."""

    def decode(
        self, tokens: np.ndarray, first: np.ndarray | int, count: int, native: bool = False
    ) -> Motion:
        """`count` frames, starting `first` frames after the seed.

        `tokens` is (tokens, values): the seed's, then the new ones. With a leading axis of agents
        on it and on `first`, the result holds each agent's frames in turn. They are on the
        humanoid, or with `native` on `skeleton`.
        """

    def finger_values(self) -> np.ndarray:
        """(token values,) True where a value moves only fingers."""

    def arrays(self) -> dict[str, np.ndarray]:
        """What a bundle stores. The constructor takes them back."""
