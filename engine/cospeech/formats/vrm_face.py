"""What a VRM file, of version 0 or 1, states about its face."""

from dataclasses import dataclass
from typing import Any

# The presets that we move: the name in VRM 1, and in VRM 0 as Unity spells it.
VRM0_NAMES = {"aa": "A", "ih": "I", "ou": "U", "ee": "E", "oh": "O"}
VRM0_NAMES |= {"blink": "Blink", "blinkLeft": "Blink_L", "blinkRight": "Blink_R"}
VRM0_NAMES |= {"happy": "Joy", "sad": "Sorrow"}
VRM0_NAMES |= {f"look{way}": f"Look{way}" for way in ("Left", "Right", "Up", "Down")}

_EYE_RANGES = {"In": "HorizontalInner", "Out": "HorizontalOuter"}
_EYE_RANGES |= {"Up": "VerticalUp", "Down": "VerticalDown"}
_USUAL_EYE_DEGREES = 10.0


@dataclass(frozen=True)
class Expression:
    name: str
    binds: list[tuple[int, int, float]]  # a node, one of its morph targets, and that one's weight
    binary: bool = False  # It is either off or fully on.


@dataclass(frozen=True)
class VrmFace:
    expressions: list[Expression]  # those that change the mesh or a material, presets first
    eye_limits: dict[str, float]  # as `FaceBones` takes them
    looks_by_shapes: bool = False  # It asks that its eye bones stay still.


def vrm_face(document: dict[str, Any]) -> VrmFace | None:
    """None for a plain glTF file."""
    extensions = document.get("extensions", {})
    if vrm := extensions.get("VRMC_vrm"):
        return _version_1(vrm)
    if vrm := extensions.get("VRM"):
        return _version_0(vrm, document["nodes"])
    return None


def _version_1(vrm: dict[str, Any]) -> VrmFace:
    kinds = ("morphTargetBinds", "materialColorBinds", "textureTransformBinds")
    expressions = [
        Expression(
            name,
            [
                (bind["node"], bind["index"], float(bind["weight"]))
                for bind in entry.get(kinds[0], [])
            ],
            entry.get("isBinary", False),
        )
        for group in ("preset", "custom")
        for name, entry in vrm.get("expressions", {}).get(group, {}).items()
        if any(map(entry.get, kinds))
    ]
    look = vrm.get("lookAt", {})
    limits = _eye_limits(look, "rangeMap", "outputScale")
    return VrmFace(expressions, limits, look.get("type") == "expression")


def _version_0(vrm: dict[str, Any], nodes: list[dict[str, Any]]) -> VrmFace:
    presets = {name.lower(): name for name in VRM0_NAMES.values()}
    groups = vrm.get("blendShapeMaster", {}).get("blendShapeGroups", [])
    expressions = [
        Expression(
            presets.get(group.get("presetName")) or group.get("name", ""),
            [
                (index, bind["index"], bind.get("weight", 100) / 100)
                for bind in group.get("binds", [])
                for index, node in enumerate(nodes)
                if node.get("mesh") == bind["mesh"]
            ],
            group.get("isBinary", False),
        )
        for group in sorted(groups, key=lambda group: group.get("presetName") not in presets)
        if group.get("binds") or group.get("materialValues")
    ]
    look = vrm.get("firstPerson", {})
    limits = _eye_limits(look, "lookAt", "yRange")
    return VrmFace(expressions, limits, look.get("lookAtTypeName") == "BlendShape")


def _eye_limits(look: dict[str, Any], prefix: str, key: str) -> dict[str, float]:
    return {
        way: abs(look.get(prefix + name, {}).get(key, _USUAL_EYE_DEGREES))
        for way, name in _EYE_RANGES.items()
    }
