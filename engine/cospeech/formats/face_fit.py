"""Apply the rules in face_rules.py: which of an avatar's shapes and bones move, and how far."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cospeech.formats.face_rules import Turns, face_rules
from cospeech.pose.face import FACE_NAMES

Controls = Mapping[str, np.ndarray]  # each is (frames,), from 0 to 1
_ZERO, _ONE = np.float32(0), np.float32(1)


@dataclass(frozen=True)
class FaceFit:
    shapes: list[dict[str, int]]  # for each mesh, the index of the shape that each control moves
    bones: dict[str, Turns]
    talks: bool  # whether there is any way to show the mouth


def fit_face(
    meshes: Sequence[Sequence[str]],
    bones: Collection[str],
    moves: Callable[[int, int], bool] = lambda mesh, shape: True,
) -> FaceFit:
    """`meshes` holds the names of each mesh's shapes. Of two that match, the first is used.

    `moves` says if a shape does anything. Some avatars fill up ARKit's set with empty shapes.
    """
    rules = face_rules()
    matches = [_matches(names) for names in meshes]
    present = set(bones)
    for mesh, found in enumerate(matches):
        present |= {control for control, shape in found.items() if moves(mesh, shape)}
    shapes: list[dict[str, int]] = [{} for _ in meshes]
    turns: dict[str, Turns] = {}
    allowed = [[way for way in part if present >= set(way["needs"])] for part in rules["parts"]]
    for best, *others in filter(None, allowed):
        turns |= best["bones"]
        for found, moved in zip(matches, shapes, strict=True):
            way = best
            # A beard or teeth with none of the face's shapes may follow it with simpler ones.
            if not best["bones"] and found.keys().isdisjoint(best["shapes"]):
                way = next((way for way in others if found.keys() >= set(way["needs"])), best)
            moved |= {control: found[control] for control in way["shapes"] if control in found}
    return FaceFit(shapes, turns, talks=bool(allowed[0]))


def controls_of(face: np.ndarray) -> Controls:
    """From ARKit values, (frames, 52)."""
    return dict(zip(control_names(), control_values(face), strict=True))


@cache
def control_names() -> tuple[str, ...]:
    return (*FACE_NAMES, "one", *(name for name, _ in face_rules()["formulas"]))


def control_values(face: np.ndarray) -> np.ndarray:
    """(controls, frames) in the order of `control_names`, from ARKit values, (frames, 52)."""
    values = np.ones((len(control_names()), len(face)), np.float32)
    values[: len(FACE_NAMES)] = face.T
    for rows, weights in _formula_stages():
        values[rows] = np.minimum(np.maximum(weights.dot(values), _ZERO), _ONE)
    return values


@cache
def _formula_stages() -> list[tuple[np.ndarray, np.ndarray]]:
    """The formulas in groups that use only earlier groups: their rows, and their weights."""
    names = control_names()
    weights, depths = np.zeros((len(names), len(names)), np.float32), np.zeros(len(names), int)
    for name, formula in face_rules()["formulas"]:
        row, used = names.index(name), [names.index(each) for each in formula]
        weights[row, used], depths[row] = list(formula.values()), 1 + depths[used].max()
    stages = (np.flatnonzero(depths == depth) for depth in range(1, depths.max() + 1))
    return [(rows, weights[rows]) for rows in stages]


def turned(turns: Turns, controls: Controls) -> np.ndarray:
    """(frames, 4) in the humanoid's axes: a turn down, and then to the left."""
    return down_then_left(degrees_turned(turns, controls))


def degrees_turned(turns: Turns, controls: Controls) -> np.ndarray:
    """(frames, 2) to the left and down."""
    return np.array([controls[name] for name in turns]).T.dot(list(turns.values()))


def down_then_left(degrees: np.ndarray) -> np.ndarray:
    """(..., 4) rotations, from (..., 2) degrees to the left and down."""
    halves = np.radians(degrees.T) / 2
    (sin_left, sin_down), (cos_left, cos_down) = np.sin(halves), np.cos(halves)
    parts = cos_left * sin_down, sin_left * cos_down, -sin_left * sin_down, cos_left * cos_down
    return np.array(parts, np.float32).T.copy()


def _matches(names: Sequence[str]) -> dict[str, int]:
    """For each control that has a shape among `names`, that shape's index."""
    rules = face_rules()

    def plain(name: str) -> str:
        return re.sub(rules["ignored"], "", name.lower())

    indices = {plain(name): index for index, name in reversed(list(enumerate(names)))}
    found = {}
    for control in (name for part in rules["parts"] for way in part for name in way["shapes"]):
        spellings = map(plain, [control, *rules["spellings"].get(control, [])])
        if places := [indices[each] for each in spellings if each in indices]:
            found[control] = min(places)
    return found
