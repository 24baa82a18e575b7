"""What every backend offers."""

import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np

from cospeech.model import bundle as files
from cospeech.pose.encoding import SEED_FRAMES
from cospeech.speech.hearing import WINDOW_FRAMES

Feed = Mapping[str, np.ndarray]


class Backend(Protocol):
    """Runs one graph: all of the student's steps, or one step of the teacher."""

    name: str

    def run(self, feed: Feed) -> np.ndarray: ...


def float_graph(bundle: files.Bundle, distilled: bool) -> str:
    if distilled:
        return str(bundle.checked(files.STUDENT_GRAPH))
    bundle.checked(files.TEACHER_WEIGHTS)
    return str(bundle.checked(files.TEACHER_GRAPH))


def shapes(feed: Feed) -> tuple[tuple[int, ...], ...]:
    """A CUDA graph holds for one set of shapes, so they are its key."""
    return tuple(feed[name].shape for name in sorted(feed))


def output_shape(feed: Feed) -> tuple[int, int, int]:
    batch, seed_tokens, values = feed["seed"].shape
    clean = feed["noisy"].shape[1] if "noisy" in feed else 0
    return batch, clean + feed["speech"].shape[1] - seed_tokens, values


def planned_frames(bundle: files.Bundle, frames: int) -> int:
    """`frames` rounded up to whole tokens. A model with no live mode always plans a window."""
    if "live" not in bundle.manifest.modes:
        return WINDOW_FRAMES
    return bundle.codec.token_frames * math.ceil(frames / bundle.codec.token_frames)


def example_feed(
    bundle: files.Bundle, distilled: bool, batch: int = 1, frames: int = WINDOW_FRAMES
) -> dict[str, np.ndarray]:
    """Random inputs of the right shapes, for checks and timings."""
    widths, rng = bundle.manifest.widths, np.random.default_rng(batch)
    seed, new = (count // bundle.codec.token_frames for count in (SEED_FRAMES, frames))

    def draw(tokens: int, kind: str) -> np.ndarray:
        return rng.standard_normal((batch, tokens, widths[kind]), np.float32)

    noise = draw(bundle.manifest.noised_seed + new, "motion")
    return {
        **({"noise": noise} if distilled else {"noisy": noise, "step": np.full(batch, 500)}),
        "seed": draw(seed, "motion") / 5,
        "speech": draw(seed + new, "speech") / 3,
        "speaker": np.eye(widths["speaker"], dtype="f")[np.arange(batch) % len(bundle.speakers)],
    }


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
