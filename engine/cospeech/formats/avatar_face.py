"""The face of a glTF or VRM character: its morph targets, expressions, jaw and eyes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.face_bones import FaceBones
from cospeech.formats.face_fit import Controls, FaceFit, fit_face
from cospeech.formats.vrm_face import Expression, vrm_face
from cospeech.pose.rig import Rig


@dataclass(frozen=True, eq=False)
class _MorphedNode:
    index: int
    defaults: np.ndarray  # (targets,) weights at rest
    shapes: list[Expression]  # with their binds on this node; of two that match, the first is used
    moving: list[bool]  # for each target, whether it moves any vertex

    def moves(self, shape: int) -> bool:
        return any(self.moving[target] for _, target, _ in self.shapes[shape].binds)


class AvatarFace:
    """Damaged face data is an error only once the face is asked for."""

    def __init__(self, document: dict[str, Any], rig: Rig) -> None:
        self._fault: Exception | None = None
        try:
            self.vrm = vrm_face(document)
            expressions = self.vrm.expressions if self.vrm else []
            self._nodes = [
                _morphed(index, document, expressions)
                for index, node in enumerate(document["nodes"])
                if "mesh" in node
                and document["meshes"][node["mesh"]]["primitives"][0].get("targets")
            ]
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            self.vrm, self._nodes, self._fault = None, [], error
        self.bones = FaceBones(rig, self.vrm.eye_limits if self.vrm else {})
        self._usable_bones = set(self.bones.joints)
        if self.vrm and self.vrm.looks_by_shapes:
            self._usable_bones &= {"jaw"}

    def _check(self) -> None:
        if self._fault:
            raise UserError(
                f"the avatar's face data is damaged ({self._fault!r}); export it again, "
                "or do without the face (--no-face)"
            )

    @cached_property
    def fit(self) -> FaceFit:
        """For animating the file itself."""
        self._check()
        names = [[shape.name for shape in node.shapes] for node in self._nodes]
        return fit_face(names, self._usable_bones, lambda at, shape: self._nodes[at].moves(shape))

    def fit_by_name(self, offered: Iterable[str] | None = None) -> tuple[dict[str, str], FaceFit]:
        """For an app that shows the avatar: the control for each name that the app would take.

        Apps address a VRM by its expressions alone, and another file by its morph targets.
        `offered` holds other names to choose from.
        """
        self._check()
        shapes = [s for node in self._nodes for at, s in enumerate(node.shapes) if node.moves(at)]
        names = list(offered or (s.name for s in (self.vrm.expressions if self.vrm else shapes)))
        fit = fit_face([names], self._usable_bones)
        return {names[index]: control for control, index in fit.shapes[0].items()}, fit

    def weights(self, controls: Controls) -> dict[int, np.ndarray]:
        """(frames, targets) for each node that has a target that moves."""
        tracks = {}
        for node, shapes in zip(self._nodes, self.fit.shapes, strict=True):
            amounts: dict[int, np.ndarray] = {}
            for control, index in shapes.items():
                shape, values = node.shapes[index], controls[control]
                values = values.round() if shape.binary else values
                for _, target, weight in shape.binds if values.any() else ():
                    amounts[target] = amounts.get(target, 0) + weight * values
            if amounts:
                track = tracks[node.index] = np.tile(node.defaults, (len(controls["one"]), 1))
                for target, amount in amounts.items():
                    # A half-shut lid stays so at rest, and still just closes in a blink.
                    track[:, target] += (1 - node.defaults[target]) * np.minimum(amount, 1)
        return tracks


def _morphed(index: int, document: dict[str, Any], expressions: list[Expression]) -> _MorphedNode:
    node = document["nodes"][index]
    mesh = document["meshes"][node["mesh"]]
    primitive = mesh["primitives"][0]
    count = len(primitive["targets"])
    defaults = np.zeros(count, np.float32)
    stated = (node.get("weights") or mesh.get("weights", []))[:count]
    defaults[: len(stated)] = stated
    shapes = [
        Expression(each.name, binds, each.binary)
        for each in expressions
        if (binds := [bind for bind in each.binds if bind[0] == index and 0 <= bind[1] < count])
    ]
    # glTF has no place for these names. Most tools put them on the mesh, and old UniVRM below it.
    extras = [
        extra for owner in (mesh, primitive) if isinstance(extra := owner.get("extras"), dict)
    ]
    names: list[str] = next(filter(None, (extra.get("targetNames") for extra in extras)), [])[
        :count
    ]
    # Shortest first, so that jawOpen wins over a corrective such as fix_jawOpen.
    for target, name in sorted(enumerate(map(str, names)), key=lambda pair: len(pair[1])):
        shapes.append(Expression(name, [(index, target, 1.0)]))
    moving = [False] * count
    for each in mesh["primitives"]:
        for target, attributes in enumerate(each.get("targets", [])[:count]):
            if "POSITION" in attributes:  # Its bounds can be read even if its data is compressed.
                offsets = document["accessors"][attributes["POSITION"]]
                moving[target] |= any([*offsets.get("min", [1]), *offsets.get("max", [1])])
    return _MorphedNode(index, defaults, shapes, moving)
