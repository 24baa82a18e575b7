"""The few controls that a face plans with, and how they become its 52 values."""

import math

import numpy as np

from cospeech.face.expressions import EXPRESSIONS
from cospeech.pose.face import FACE_NAMES, SHAPE

EYE_DEGREES = 30.0  # that an eye is turned when one of its `eyeLook` shapes is 1
BLINK, SPEAKING, CHUCKLE, REST, ATTENTIVE, ACCENT, QUESTION, THINKING = range(8)
SACCADE, GLANCE = slice(8, 10), slice(10, 12)  # each is degrees left and up
GESTURE = slice(12, 12 + len(EXPRESSIONS))  # a weight for each expression, in the table's order
START = np.eye(GESTURE.stop, dtype=np.float32)[REST]

_LID_FOLLOWS = 0.2  # of `eyeLookDown` goes to `eyeBlink`, and of `eyeLookUp` to `eyeWide`
_FURTHEST_LOOK = 0.9  # Eyes at the very end of their range look strained.
_SINE_OF_FULL_LOOK = math.sin(math.radians(EYE_DEGREES))


def _shapes(*prefixes: str) -> np.ndarray:
    """(52,) 1 for each shape whose name starts with one of these."""
    return np.array([name.startswith(prefixes) for name in FACE_NAMES], np.float32)


def _mixing() -> np.ndarray:
    """(controls, 55): what each adds to the shapes, to looking left and up, and to letting go."""
    rows = np.zeros((len(START), len(SHAPE) + 3), np.float32)
    for row, expression in zip(rows[GESTURE], EXPRESSIONS.values(), strict=True):
        row[:-3] = expression.values
        if expression.eyes is not None:
            row[-3:] = *np.divide(expression.eyes, EYE_DEGREES), 1
    own = ("rest", "attentive", "accent", "question", "thinking")
    rows[REST : THINKING + 1, :-3] = [EXPRESSIONS[name].values for name in own]
    rows[CHUCKLE, :-3] = _shapes("jawOpen") + 0.7 * _shapes("mouthUpperUp")
    rows[SACCADE, -3:-1] = rows[GLANCE, -3:-1] = np.eye(2) / EYE_DEGREES
    return rows


_MIXING = _mixing()
# (4, 52) for looking left, up, right and down.
_LOOKS = np.array(
    [
        _shapes("eyeLookOutLeft", "eyeLookInRight"),
        _shapes("eyeLookUp") + _LID_FOLLOWS * _shapes("eyeWide"),
        _shapes("eyeLookInLeft", "eyeLookOutRight"),
        _shapes("eyeLookDown") + _LID_FOLLOWS * _shapes("eyeBlink"),
    ]
)
_BOTH_WAYS = np.float32([[1, 0, -1, 0], [0, 1, 0, -1]])

# The mouth belongs to speech. Its corners may go on smiling or frowning, unless the lips are round.
# Any other shape of an expression goes while the agent speaks, and while its lips press together.
_CORNERS = _shapes("mouthSmile", "mouthFrown", "mouthDimple")
_REST_OF_MOUTH = _shapes("mouth", "jaw") - _CORNERS
_ROUND = 1.1 * _shapes("mouthPucker", "mouthFunnel")
_CLOSED = 3 * _shapes("mouthPress", "mouthRollLower")
# (52, 52) and (controls, 52): how much each shape of the lips, and each control, mutes each shape.
_MUTED_BY_LIPS = np.outer(_ROUND, _CORNERS) + np.outer(2 * _ROUND + _CLOSED, _REST_OF_MOUTH)
_MUTED_BY_CONTROLS = np.zeros((len(START), len(SHAPE)), np.float32)
_MUTED_BY_CONTROLS[SPEAKING] = _REST_OF_MOUTH
# A blink takes the lids over, so that they meet exactly.
_MUTED_BY_CONTROLS[BLINK] = _shapes("eyeBlink", "eyeWide", "eyeSquint", "eyeLookUp")
_LIDS = slice(SHAPE["eyeBlinkLeft"], SHAPE["eyeBlinkRight"] + 1)


def add_to_face(face: np.ndarray, controls: np.ndarray, listener: np.ndarray) -> np.ndarray:
    """Each has a row for each frame: the lips' values, the controls, and a unit vector.

    That vector points at the listener, in the head's own axes.
    """
    mixed = controls @ _MIXING
    holding = np.maximum(1 - mixed[:, -1:], 0)
    look = listener[:, :2] * holding / _SINE_OF_FULL_LOOK + mixed[:, -3:-1]
    added = np.minimum(np.maximum(look @ _BOTH_WAYS, 0), _FURTHEST_LOOK) @ _LOOKS + mixed[:, :-3]
    added *= np.maximum(1 - face @ _MUTED_BY_LIPS - controls @ _MUTED_BY_CONTROLS, 0)
    added[:, _LIDS] += controls[:, BLINK, None]
    return np.minimum(np.maximum(face + added, 0), 1)
