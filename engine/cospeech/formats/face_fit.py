"""Apply the rules in face_rules.py: which of an avatar's shapes and bones move, and how far."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cospeech.formats.face_rules import Turns, face_rules
from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE_NAMES

Controls = Mapping[str, np.ndarray]  # each is (frames,), from 0 to 1
_X, _Y, _ = np.eye(3)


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
    controls = dict(zip(FACE_NAMES, np.ascontiguousarray(face.T, np.float32), strict=True))
    controls["one"] = np.ones(len(face), np.float32)
    for name, formula in face_rules()["formulas"]:
        weights = np.array(list(formula.values()), np.float32)
        controls[name] = (weights @ [controls[each] for each in formula]).clip(0, 1)
    return controls


def turned(turns: Turns, controls: Controls) -> np.ndarray:
    """(frames, 4) in the humanoid's axes: a turn down, and then to the left."""
    yaw, pitch = np.radians(list(turns.values())).T @ [controls[name] for name in turns]
    left, down = (quat.from_rotvec(np.outer(*turn)) for turn in ((yaw, _Y), (pitch, _X)))
    return quat.multiply(left, down).astype(np.float32)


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
