"""Everything that a client needs to pose an avatar by arithmetic alone. See docs/web.md.

The face's and the hips' constants are read off the code that writes animation files, by giving it
one input at a time. So a client and a file cannot drift apart.
"""

from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from cospeech.formats.avatar import Avatar, node_transform
from cospeech.formats.avatar_body import measure_avatar
from cospeech.formats.face_fit import Controls, controls_of
from cospeech.formats.face_rules import Turns, face_rules
from cospeech.formats.vrm_face import VRM0_NAMES
from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig, at_rest

_NO_MOUTH = "The avatar has no mouth shapes and no jaw bone, so its lips will stay still."


def avatar_plan(avatar: Avatar) -> dict[str, Any]:
    """Plain values, ready for msgpack. Nodes are indices into the file's own list."""
    rig, worlds = avatar.rig, _world_matrices(avatar)
    return {
        "origin": _origin(rig, worlds).tolist(),
        "axes": rig.axes.tolist(),
        "scale": rig.scale,
        "bones": _bones(avatar),
        "hips": _hips(avatar),
        "carried": _carried(avatar, worlds),
        "face": {
            "formulas": face_rules()["formulas"],
            "morphs": _morphs(avatar),
            "bones": _face_bones(avatar),
            "expressions": _expressions(avatar),
        },
        "measures": measure_avatar(avatar).fields(),
        "warnings": [*rig.warnings, *([] if avatar.face.fit.talks else [_NO_MOUTH])],
    }


def _bones(avatar: Avatar) -> list[dict[str, Any]]:
    turns = avatar.bone_turns()
    return [
        {
            "name": name,
            "node": avatar.nodes[bone],
            "joint": int(turns.joints[row]),
            "anchor": int(turns.anchors[row]),
            "before": turns.before[row].tolist(),
            "after": turns.after[row].tolist(),
            "scale": _transform(avatar, bone)[2].tolist(),
        }
        for row, (name, bone) in enumerate(avatar.rig.bones.items())
    ]


def _hips(avatar: Avatar) -> dict[str, Any]:
    """The node's translation is `origin + root @ axes`."""
    roots = np.eye(4, 3, -1, np.float32)  # the origin, then a metre along each axis
    still = np.tile(quat.IDENTITY, (len(roots), len(HUMANOID.joints), 1))
    origin, *others = avatar.posed(Motion(still, roots))[1]
    node = avatar.nodes[avatar.rig.bones["hips"]]
    return {"node": node, "origin": origin.tolist(), "axes": (others - origin).tolist()}


def _world_matrices(avatar: Avatar) -> list[np.ndarray]:
    """(4, 4) for each of the rig's joints, as its node has it in the humanoid's T pose."""
    posed = {(node, path): values[0] for node, path, values in avatar.tracks(at_rest(HUMANOID))}
    worlds = [np.eye(4)]
    for joint, node in enumerate(avatar.nodes[1:], 1):
        translation, rotation, scale = _transform(avatar, joint)
        local = np.eye(4)
        local[:3, :3] = quat.rotate(posed.get((node, "rotation"), rotation), np.diag(scale)).T
        local[:3, 3] = posed.get((node, "translation"), translation)
        worlds.append(worlds[avatar.rig.skeleton.parents[joint]] @ local)
    return worlds


def _origin(rig: Rig, worlds: list[np.ndarray]) -> np.ndarray:
    """The floor between the feet. Some files have their character stand far from their own."""
    hips = worlds[rig.bones["hips"]][:3, 3]
    up = quat.rotate(rig.axes, np.eye(3)[1])
    return hips - (hips @ up) * up


def _carried(avatar: Avatar, worlds: list[np.ndarray]) -> list[dict[str, Any]]:
    """The nodes that hang outside their part of the body, each after those that it depends on."""
    rig, parents = avatar.rig, avatar.rig.skeleton.parents
    needs = {j: [parent, rig.carriers.get(j, 0)] for j, parent in enumerate(parents) if j}
    try:
        order = [j for j in TopologicalSorter(needs).static_order() if j in rig.carriers]
    except CycleError:  # A bone hangs below one that it carries. Each frame then refines the last.
        order = sorted(rig.carriers)
    return [
        {
            "node": avatar.nodes[joint],
            "carrier": avatar.nodes[rig.carriers[joint]],
            "matrix": np.linalg.solve(worlds[rig.carriers[joint]], worlds[joint])
            .T.ravel()
            .tolist(),
            "turns": joint not in rig.bones.values(),
        }
        for joint in order
    ]


def _transform(avatar: Avatar, joint: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return node_transform(avatar.glb.document["nodes"][avatar.nodes[joint]])


def _one_at_a_time(value: float) -> Controls:
    """In frame `i`, control `i` has this value and the others are 0."""
    names = list(controls_of(np.zeros((1, len(FACE_NAMES)))))
    return dict(zip(names, value * np.eye(len(names), dtype=np.float32), strict=True))


def _morphs(avatar: Avatar) -> list[dict[str, Any]]:
    controls = _one_at_a_time(1)
    names, slightly = list(controls), avatar.face.weights(_one_at_a_time(0.25))
    morphs = []
    for node, weights in avatar.face.weights(controls).items():
        rest = weights[names.index("one")]  # That control moves no shape.
        for target in np.flatnonzero((weights != rest).any(0)).tolist():
            shares = (weights[:, target] - rest[target]) / (1 - rest[target])
            terms = [
                {
                    "control": names[row],
                    "weight": float(shares[row]),
                    "binary": bool(slightly[node][row, target] == rest[target]),
                }
                for row in np.flatnonzero(shares)
            ]
            morphs.append(
                {"node": node, "target": target, "rest": float(rest[target]), "terms": terms}
            )
    return morphs


def _face_bones(avatar: Avatar) -> list[dict[str, Any]]:
    return [_face_bone(avatar, role, turns) for role, turns in avatar.face.fit.bones.items()]


def _face_bone(avatar: Avatar, role: str, turns: Turns) -> dict[str, Any]:
    joint, controls = avatar.face.bones.joints[role], _one_at_a_time(1)

    def rotations(turns: Turns) -> dict[str, np.ndarray]:
        """The node's rotation for each control."""
        rows = avatar.face.bones.rotations({role: turns}, controls)[joint]
        return dict(zip(controls, avatar.rig_rotations(joint, rows), strict=True))

    def from_rest(rotation: np.ndarray) -> np.ndarray:
        return quat.to_rotvec(quat.multiply(quat.inverse(rest), rotation))

    rest, turned = rotations({"one": (0, 0)})["one"], rotations(turns)
    radian = np.degrees(1)
    left, down = (from_rest(rotations({"one": way})["one"]) for way in ((radian, 0), (0, radian)))
    return {
        "node": avatar.nodes[joint],
        "rest": rest.tolist(),
        "left": left.tolist(),
        "down": down.tolist(),
        "turns": {name: (from_rest(turned[name]) @ np.c_[left, down]).tolist() for name in turns},
    }


def _expressions(avatar: Avatar) -> dict[str, str]:
    """The control for each of a VRM's expressions, which may also move materials and textures."""
    if not avatar.face.vrm:
        return {}
    is_version_0 = "VRMC_vrm" not in avatar.glb.document["extensions"]
    newer = {old: new for new, old in VRM0_NAMES.items() if is_version_0}
    return {
        newer.get(name, name): control for name, control in avatar.face.fit_by_name()[0].items()
    }
