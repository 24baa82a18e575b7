"""The layout of the model's conditions, shared by the engine and training."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from cospeech.errors import UserError

INTENSITY_RANGE = (0.0, 2.0)

Style = str | Mapping[str, float] | None  # a name, "a=0.7,b=0.3", weights by name, or the default


def speech_tokens(rows: np.ndarray, heard: int | np.ndarray, token_frames: int) -> np.ndarray:
    """(..., frames, values) -> (..., tokens, token_frames * (values + 1)).

    Frames from `heard` on have not arrived: they are zeroed, and a last value of 1 marks the rest.
    """
    known = (np.arange(rows.shape[-2]) < np.asarray(heard)[..., None])[..., None]
    flagged = np.concatenate([rows * known, known], -1, dtype=np.float32)
    return flagged.reshape(*rows.shape[:-2], rows.shape[-2] // token_frames, -1)


def speaker_vector(speakers: Sequence[str], style: Style, intensity: float = 1.0) -> np.ndarray:
    """(speakers + 1,): each speaker's share of the blend, then the intensity less 1."""
    low, high = INTENSITY_RANGE
    if not low <= intensity <= high:
        raise UserError(f"intensity {intensity} is out of range; choose {low:g} to {high:g}")
    blend = _parse_blend(style or speakers[0]) if not isinstance(style, Mapping) else style
    for name in blend:
        if name not in speakers:
            raise UserError(f"there is no speaker {name!r}; choose from {', '.join(speakers)}")
    total = sum(blend.values())
    if not 0 < total < math.inf or min(blend.values()) < 0:
        raise UserError(f"cannot blend {style!r}; give weights of 0 or more, and not all 0")
    return np.array([*(blend.get(name, 0) / total for name in speakers), intensity - 1], np.float32)


def _parse_blend(text: str) -> dict[str, float]:
    pairs = [part.partition("=") for part in text.split(",")]
    try:
        return {name.strip(): float(weight or 1) for name, _, weight in pairs}
    except ValueError as error:
        raise UserError(f"cannot read the blend {text!r}; write it as a=0.7,b=0.3") from error
