"""The mouth's shapes in speech (visemes), as ARKit values. They are the 15 that Oculus named."""

import numpy as np

from cospeech.pose.face import FACE_NAMES, SHAPE

# A name with no side, such as `mouthPress`, sets both the left shape and the right.
# `mouthClose` shuts the lips over an open jaw, so it is never more than `jawOpen`.
_SHAPES: dict[str, dict[str, float]] = {
    "sil": {},
    "PP": {
        "jawOpen": 0.03,
        "mouthClose": 0.03,
        "mouthPress": 0.35,
        "mouthRollLower": 0.25,
        "mouthRollUpper": 0.25,
    },
    "FF": {"jawOpen": 0.07, "mouthRollLower": 0.6, "mouthUpperUp": 0.25, "mouthDimple": 0.15},
    "TH": {"jawOpen": 0.18, "mouthUpperUp": 0.15, "mouthLowerDown": 0.15},
    "DD": {"jawOpen": 0.13, "mouthUpperUp": 0.1, "mouthLowerDown": 0.2, "mouthStretch": 0.08},
    "kk": {"jawOpen": 0.22, "mouthUpperUp": 0.05, "mouthLowerDown": 0.15, "mouthStretch": 0.05},
    "CH": {"jawOpen": 0.08, "mouthFunnel": 0.45, "mouthUpperUp": 0.2, "mouthLowerDown": 0.2},
    "SS": {"jawOpen": 0.05, "mouthUpperUp": 0.15, "mouthLowerDown": 0.35, "mouthStretch": 0.2},
    "nn": {"jawOpen": 0.17, "mouthUpperUp": 0.05, "mouthLowerDown": 0.15},
    "RR": {"jawOpen": 0.15, "mouthFunnel": 0.25, "mouthPucker": 0.2, "mouthLowerDown": 0.1},
    "aa": {"jawOpen": 0.55, "mouthUpperUp": 0.1, "mouthLowerDown": 0.25},
    "E": {"jawOpen": 0.34, "mouthUpperUp": 0.12, "mouthLowerDown": 0.3, "mouthStretch": 0.2},
    "I": {"jawOpen": 0.17, "mouthUpperUp": 0.15, "mouthLowerDown": 0.35, "mouthStretch": 0.35},
    "O": {"jawOpen": 0.36, "mouthFunnel": 0.45, "mouthPucker": 0.35},
    "U": {"jawOpen": 0.14, "mouthFunnel": 0.3, "mouthPucker": 0.8},
}


def face_values(shape: dict[str, float]) -> np.ndarray:
    values = np.zeros(len(FACE_NAMES), np.float32)
    for name, value in shape.items():
        for side in [name] if name in SHAPE else [name + "Left", name + "Right"]:
            values[SHAPE[side]] = value
    return values


VISEMES = tuple(_SHAPES)
VISEME_SHAPES = np.array([face_values(shape) for shape in _SHAPES.values()])  # (15, 52)
