"""The few controls that a face plans with, and how they become its 52 values.

A live step is mostly the overhead of NumPy's calls, so all that is linear is folded into matrices.
"""

import math

import numpy as np

from cospeech.face.expressions import EXPRESSIONS
from cospeech.pose.face import EYE_DEGREES, FACE_NAMES

BLINK, SPEAKING, CHUCKLE, REST, ATTENTIVE, ACCENT, QUESTION, THINKING = range(8)  # REST is always 1
SACCADE, GLANCE = slice(8, 10), slice(10, 12)  # each is degrees left and up
# A weight for each expression, in the table's order, and then how far the eyes go with the head.
GESTURE = slice(12, 13 + len(EXPRESSIONS))
START = np.eye(GESTURE.stop, dtype=np.float32)[REST]

_LID_FOLLOWS = 0.2  # of `eyeLookDown` goes to `eyeBlink`, and of `eyeLookUp` to `eyeWide`
_FURTHEST_LOOK = np.float32(0.9)  # Eyes at the very end of their range look strained.
_ZERO, _ONE = np.float32(0), np.float32(1)


def _shapes(*prefixes: str) -> np.ndarray:
    """(52,) 1 for each shape whose name starts with one of these."""
    return np.array([name.startswith(prefixes) for name in FACE_NAMES], np.float32)


# A look is four values: left, up, right and down. These make one from a direction's X and Y.
_BOTH_WAYS = np.array([[1, 0, -1, 0], [0, 1, 0, -1]], np.float32)
_VECTOR_TO_LOOK = np.eye(3, 2, dtype=np.float32) @ _BOTH_WAYS / math.sin(math.radians(EYE_DEGREES))
_LOOK_TO_SHAPES = np.array(
    [
        _shapes("eyeLookOutLeft", "eyeLookInRight"),
        _shapes("eyeLookUp") + _LID_FOLLOWS * _shapes("eyeWide"),
        _shapes("eyeLookInLeft", "eyeLookOutRight"),
        _shapes("eyeLookDown") + _LID_FOLLOWS * _shapes("eyeBlink"),
    ]
)

# The mouth belongs to speech. Its corners may go on smiling or frowning, unless the lips are round.
# Any other shape of an expression goes while the agent speaks, and while its lips press together.
_CORNERS = _shapes("mouthSmile", "mouthFrown", "mouthDimple")
_REST_OF_MOUTH = _shapes("mouth", "jaw") - _CORNERS
_ROUND = 1.1 * _shapes("mouthPucker", "mouthFunnel")
_CLOSED = 3 * _shapes("mouthPress", "mouthRollLower")
# (52, 52) how much each shape of the lips takes from each shape of an expression.
_MUTED_BY_LIPS = np.outer(_ROUND, _CORNERS) + np.outer(2 * _ROUND + _CLOSED, _REST_OF_MOUTH)


def _matrices() -> tuple[np.ndarray, ...]:
    """Each has a row for each control."""
    shapes, kept, lids = np.zeros((3, len(START), len(FACE_NAMES)), np.float32)
    own = ("rest", "attentive", "accent", "question", "thinking")
    shapes[REST : THINKING + 1] = [EXPRESSIONS[name].values for name in own]
    shapes[GESTURE][:-1] = [expression.values for expression in EXPRESSIONS.values()]
    shapes[CHUCKLE] = _shapes("jawOpen") + 0.7 * _shapes("mouthUpperUp")

    kept[REST], kept[SPEAKING] = 1, -_REST_OF_MOUTH
    # A blink takes the lids over, so that they meet exactly.
    kept[BLINK] = -_shapes("eyeBlink", "eyeWide", "eyeSquint", "eyeLookUp")
    lids[BLINK] = _shapes("eyeBlink")

    degrees = np.zeros((len(START), 2), np.float32)
    degrees[SACCADE] = degrees[GLANCE] = np.eye(2)
    degrees[GESTURE][:-1] = [expression.eyes or (0, 0) for expression in EXPRESSIONS.values()]
    holding = np.zeros((len(START), 4), np.float32)
    holding[REST], holding[-1] = 1, -1
    return shapes, kept, lids, degrees @ _BOTH_WAYS / EYE_DEGREES, holding


_TO_SHAPES, _TO_SHARE_KEPT, _TO_LIDS, _TO_LOOK, _TO_SHARE_HOLDING = _matrices()


def add_to_face(lips: np.ndarray, controls: np.ndarray, listener: np.ndarray) -> np.ndarray:
    """Each has a row for each frame. `listener` is a unit vector in the head's own axes."""
    look = listener.dot(_VECTOR_TO_LOOK) * controls.dot(_TO_SHARE_HOLDING) + controls.dot(_TO_LOOK)
    face = np.minimum(np.maximum(look, _ZERO), _FURTHEST_LOOK).dot(_LOOK_TO_SHAPES)
    face += controls.dot(_TO_SHAPES)
    face *= np.maximum(controls.dot(_TO_SHARE_KEPT) - lips.dot(_MUTED_BY_LIPS), _ZERO)
    face += controls.dot(_TO_LIDS)
    face += lips
    return np.minimum(face, _ONE, out=face)
