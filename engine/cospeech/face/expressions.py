"""The named expressions in expressions.toml, and which gesture each goes with."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cospeech.face.lips_shapes import face_values


class Expression(NamedTuple):
    values: np.ndarray  # (52,) added to the face
    gestures: list[str]
    eyes: list[float] | None  # degrees left and up; None if they stay on the listener
    chuckle: float  # the widest `jawOpen` of a laugh


def _expression(
    gestures: list[str] | None = None,
    eyes: list[float] | None = None,
    chuckle: float = 0,
    **shapes: Any,
) -> Expression:
    return Expression(face_values(shapes), gestures or [], eyes, chuckle)


_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
EXPRESSIONS = {name: _expression(**table) for name, table in _TABLES.items()}
FOR_GESTURE = {gesture: name for name, each in EXPRESSIONS.items() for gesture in each.gestures}
