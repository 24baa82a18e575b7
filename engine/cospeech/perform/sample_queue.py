"""Audio that waits in blocks, and is taken in other lengths."""

from collections import deque

import numpy as np


def pop_samples(blocks: deque[np.ndarray], count: int) -> np.ndarray:
    """Take the first `count` samples, which must be there."""
    parts = []
    while count:
        block = blocks.popleft()
        if len(block) > count:
            blocks.appendleft(block[count:])
        parts.append(block[:count])
        count -= len(parts[-1])
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, "f"), *parts])
