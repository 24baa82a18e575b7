"""The mannequin's head: an egg, with eyes, brows and a mouth laid on it in thin layers.

Each feature is drawn as seen from the front, in millimetres from the head joint, and then wrapped
onto the egg. It is drawn for 53 faces at once: the neutral one, and each of ARKit's shapes alone
at 1. Their differences from the neutral one are the morph targets.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE_NAMES
from cospeech.pose.humanoid import JOINT
from cospeech.pose.rig import T_POSE
from cospeech.viewer.mesh import Mesh

# Each shape's value in the 53 faces, as (53, 1), so that it scales a row of points.
_VALUE = dict(zip(FACE_NAMES, np.eye(len(FACE_NAMES) + 1)[1:, :, None], strict=True))
_CHIN, _WIDEST, _CROWN = -40, 92, 186  # heights
_RADIUS, _DEPTH = 81, 1.12  # half of the egg's width, and its depth for each unit of width
_MOUTH, _EYES, _BROWS = 20, 79, 103  # heights
_EYE_SPACING = 33  # from the middle of the face
_JAW_STRETCH = 1 + 0.34 * _VALUE["jawOpen"]  # of all that is below the mouth
# The directions of the egg's columns, in radians from the front to the left. They are closest
# together at the front, so that the features lie close to its flat triangles.
_TURNS = np.linspace(-np.pi, np.pi, 29) - 0.4 * np.sin(np.linspace(-np.pi, np.pi, 29))

Curve = tuple[ArrayLike, ArrayLike, ArrayLike]  # x, y and the height above the skin, of each point
Part = tuple[str, Mesh]  # with the name of its colour


def head_parts() -> list[Part]:
    return [("face", _egg()), ("dark", _hair()), *_mouth(), *_eye("Left"), *_eye("Right")]


def _section(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Half of the egg's width at a height, and the Z of its middle. The jaw is shut."""
    reach = np.where(y < _WIDEST, _WIDEST - _CHIN, _CROWN - _WIDEST)
    radius = _RADIUS * np.sqrt((1 - ((y - _WIDEST) / reach) ** 2).clip(0))
    return radius, 12 + 28 * (np.minimum(y - _WIDEST, 0) / reach) ** 2


def _normals(points: np.ndarray) -> np.ndarray:
    """Of the egg, at (..., 3) points on it. Features share them, so no seam shows in the shade."""

    def outside(points: np.ndarray) -> np.ndarray:
        radius, middle = _section(points[..., 1])
        return points[..., 0] ** 2 + ((points[..., 2] - middle) / _DEPTH) ** 2 - radius**2

    slopes = [outside(points + step) - outside(points - step) for step in 0.01 * np.eye(3)]
    return quat.normalised(np.stack(slopes, -1))


def _on_egg(y: np.ndarray) -> np.ndarray:
    """(rows, columns, 3) points at (rows, 1 or columns) heights, in each of `_TURNS`."""
    radius, middle = _section(y)
    x, z = radius * np.sin(_TURNS), middle + _DEPTH * radius * np.cos(_TURNS)
    return np.stack(np.broadcast_arrays(x, y, z), -1)


def _egg() -> Mesh:
    y = _CHIN + (_CROWN - _CHIN) * (1 + np.cos(np.linspace(0.7, np.pi, 16)))[:, None] / 2
    shut = _on_egg(y)
    points = np.tile(shut, (len(_JAW_STRETCH), 1, 1, 1))
    points[..., 1] += np.minimum(y - _MOUTH, 0) * (_JAW_STRETCH[..., None] - 1)
    return _grid(points, _normals(shut))


def _hair() -> Mesh:
    """A cap over the egg's open top, whose last row tucks in at the hairline."""
    degrees = [-180, -125, -92, -72, -52, -15, 25, 52, 72, 92, 125, 180]
    heights = [32, 46, 88, 88, 124, 137, 147, 136, 88, 88, 46, 32]
    hairline = np.interp(np.degrees(_TURNS), degrees, heights)
    rows = np.array([0, 0.03, 0.12, 0.27, 0.47, 0.7, 0.92, 1])[:, None]
    points = _on_egg(_CROWN + rows * (hairline - _CROWN))
    normals = _normals(points)
    points += normals * np.where(rows < 1, 15 - 8 * rows, -2)[..., None]
    return _grid(np.tile(points, (len(_JAW_STRETCH), 1, 1, 1)), normals)


def _sheet(*curves: Curve) -> Mesh:
    """The surface through curves on the face.

    Seen from the front, either they run to the right and each is below the last, or they run
    clockwise and each is inside the last.
    """
    rows = [np.broadcast_arrays(*curve, _JAW_STRETCH) for curve in curves]
    x, y, lift, stretch = np.stack(rows, 2)  # each (53, curves, points)
    shut_y = y + np.minimum(y - _MOUTH, 0) * (1 / stretch - 1)
    radius, middle = _section(shut_y)
    z = middle + _DEPTH * np.sqrt(radius**2 - x**2)
    normals = _normals(np.stack([x[0], y[0], z[0]], -1))
    return _grid(np.stack([x, y, z + lift], -1), normals)


def _grid(points: np.ndarray, normals: np.ndarray) -> Mesh:
    """From (53, rows, columns, 3) millimetres, and the neutral face's normals."""
    index = np.arange(normals.size // 3).reshape(normals.shape[:2])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    faces = np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)
    neutral, *shaped = points.reshape(len(points), -1, 3) / 1000
    offsets = zip(FACE_NAMES, shaped - neutral, strict=True)
    return Mesh(
        T_POSE[JOINT["head"]] + neutral,
        normals.reshape(-1, 3),
        np.tile((JOINT["head"], 0), (index.size, 1)),
        np.tile((1.0, 0.0), (index.size, 1)),
        faces,
        {name: offset for name, offset in offsets if np.abs(offset).max() > 1e-6},
    )


def _mouth() -> Iterator[Part]:
    angle = np.linspace(-np.pi / 2, np.pi / 2, 15)
    across, arch = np.sin(angle), np.cos(angle)  # -1 to 1 between the corners; 1 in the middle
    leftness = (1 + np.sin(across * np.pi / 2)) / 2

    def paired(name: str) -> np.ndarray:
        return leftness * _VALUE[f"mouth{name}Left"] + (1 - leftness) * _VALUE[f"mouth{name}Right"]

    smile, frown, stretch, dimple, press = map(
        paired, ("Smile", "Frown", "Stretch", "Dimple", "Press")
    )
    pucker, funnel, roll_upper, roll_lower = (
        _VALUE["mouth" + name] for name in ("Pucker", "Funnel", "RollUpper", "RollLower")
    )
    jaw, upper_up, lower_down = _VALUE["jawOpen"], paired("UpperUp"), paired("LowerDown")
    parted = jaw - _VALUE["mouthClose"]  # ARKit's mouthClose shuts the lips over an open jaw.
    pout = pucker + 0.6 * funnel

    half_width = 24 + 9 * smile + 8 * stretch + 4 * dimple + 2 * press - 13 * pout - 2 * jaw
    x = across * half_width + 8 * (_VALUE["mouthLeft"] - _VALUE["mouthRight"])
    corners = 2 + 15 * smile + 2 * dimple - 13 * frown - 2 * stretch - 1.5 * pout
    shrug = 3 * _VALUE["mouthShrugLower"] + 2 * _VALUE["mouthShrugUpper"]
    line = _MOUTH + across**2 * corners - 3 * smile + 2 * frown + arch * shrug - 10 * jaw
    top = line + arch * (0.6 + 11 * parted + 7 * upper_up + 5 * funnel + pucker)
    bottom = line - arch * (0.6 + 21 * parted + 8 * lower_down + 5 * funnel + pucker)
    upper_lip = arch * (4.5 + 4 * pout - 3 * roll_upper - 1.5 * press - smile)
    lower_lip = arch * (6 + 4 * pout - 4.5 * roll_lower - 2 * press - smile)
    # The upper teeth cover a lower lip that rolls in alone, as it does for f and v.
    upper_teeth = arch * (8 * parted + 7 * upper_up + 5 * roll_lower - 10 * roll_upper - 3 * pout)
    lower_teeth = arch * (6 * lower_down + 2 * stretch - 3 * pout - 0.5)
    tongue = arch**3 * (10 * parted + 6 * lower_down - 2 * pout - 1)
    outer_x, out = x + across * (1.5 + 5 * pout), 6 * pout

    yield "mouth", _sheet(*[(x, y, 2 + out) for y in (top + 1, (top + bottom) / 2, bottom - 1)])
    yield "lips", _sheet((x, bottom + tongue, 2.6 + out), (x, bottom, 2.6 + out))
    yield "white", _sheet((x, bottom + lower_teeth, 3 + out), (x, bottom, 3 + out))
    yield "lips", _sheet((x, bottom, 3.4 + out), (outer_x, bottom - lower_lip, 1.5))
    yield "white", _sheet((x, top, 3.8 + out), (x, top - upper_teeth, 3.8 + out))
    yield "lips", _sheet((outer_x, top + upper_lip, 1.5), (x, top, 4.2 + out))


def _eye(side: str) -> Iterator[Part]:
    """The lids are a ring of skin over the white and the iris, and its hole is what shows."""
    blink, squint, wide, down, up, inward, outward = (
        _VALUE[f"eye{name}{side}"]
        for name in ("Blink", "Squint", "Wide", "LookDown", "LookUp", "LookIn", "LookOut")
    )
    sign = 1 if side == "Left" else -1
    centre = sign * _EYE_SPACING
    angle = np.linspace(np.pi, -np.pi, 21)  # clockwise, with the upper half first
    cos, sin = np.cos(angle), np.sin(angle)

    def disc(x: np.ndarray | float, y: np.ndarray | float, radius: float, lift: float) -> Mesh:
        return _sheet((x + radius * cos, y + radius * sin, lift), (x + 0 * cos, y, lift))

    iris_x, iris_y = centre + sign * 8.5 * (outward - inward), _EYES + 0.5 + 7 * (up - down)
    yield "white", disc(centre, _EYES, 17, 1.2)
    yield "iris", disc(iris_x, iris_y, 9.6, 2)
    yield "features", disc(iris_x, iris_y, 5.8, 2.4)
    yield "white", disc(iris_x - 2.8, iris_y + 3, 1.8, 2.8)  # a glint

    upper = 9.3 + 4.5 * wide + 1.8 * up - 2.5 * down - 2 * squint - 15.4 * blink
    lower = 9 + wide + down - 5 * squint - 3.5 * _VALUE["cheekSquint" + side] - 3.7 * blink
    x, y = centre + 15 * cos, _EYES + sin * np.where(sin > 0, upper, lower)
    rim = [(centre + r * cos, _EYES + r * sin, lift) for r, lift in ((26, -0.5), (20, 3.4))]
    yield "face", _sheet(*rim, (x, y, 3.6))
    x, y, arch = x[:11], y[:, :11], sin[:11]
    yield "features", _sheet((x + cos[:11], y + 0.8 + 1.4 * arch, 4.2), (x, y - 0.6, 4.2))  # lashes

    across = np.linspace(-1, 1, 9)
    outer = (1 + sign * across) / 2  # 0 by the nose, and 1 at the temple
    frown, raised = _VALUE["browDown" + side], _VALUE["browOuterUp" + side]
    x = centre + sign * (1 - 3 * frown) + 15 * across
    y = _BROWS + 3 * (1 - across**2) - outer + (5 + 9 * outer) * raised - (10 - 8 * outer) * frown
    y = y + 14 * (1 - outer) ** 1.5 * _VALUE["browInnerUp"]
    thickness = (2.6 - outer) * (1 - 0.6 * across**6)
    yield "features", _sheet((x, y + thickness, 3), (x, y - thickness, 4))
