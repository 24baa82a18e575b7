"""Everything that a client needs to pose an avatar by arithmetic alone. See docs/web.md.

The face's and the hips' constants are read off the code that writes animation files, by giving it
one input at a time. So a client and a file cannot drift apart.
"""

from typing import Any

import numpy as np

from cospeech.formats.avatar import Avatar
from cospeech.formats.avatar_body import measure_avatar
from cospeech.formats.face_fit import Controls, controls_of
from cospeech.formats.face_rules import face_rules
from cospeech.formats.vrm_face import VRM0_NAMES
from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion

_NO_MOUTH = "The avatar has no mouth shapes and no jaw bone, so its lips will stay still."


def avatar_plan(avatar: Avatar) -> dict[str, Any]:
    """Plain values, ready for msgpack. Nodes are indices into the file's own list."""
    rig = avatar.rig
    return {
        "axes": rig.axes.tolist(),
        "scale": rig.scale,
        "bones": _bones(avatar),
        "hips": _hips(avatar),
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
    turns = avatar.rig.bone_turns()
    return [
        {
            "name": name,
            "node": avatar.nodes[bone],
            "joint": int(turns.joints[row]),
            "anchor": int(turns.anchors[row]),
            "before": turns.before[row].tolist(),
            "after": turns.after[row].tolist(),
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
    rig, controls = avatar.rig, _one_at_a_time(1)
    to_own_axes = quat.multiply(quat.inverse(rig.rest.world_rotations()[0]), rig.axes)
    bones = []
    for joint, rotations in avatar.face.bones.rotations(avatar.face.fit.bones, controls).items():
        rest = rig.rest.rotations[0, joint]
        down, left = quat.rotate(to_own_axes[joint], np.eye(3)[:2])
        radians = quat.to_rotvec(quat.multiply(quat.inverse(rest), rotations)) @ np.c_[left, down]
        turns = zip(controls, radians, strict=True)
        bones.append(
            {
                "node": avatar.nodes[joint],
                "rest": rest.tolist(),
                "left": left.tolist(),
                "down": down.tolist(),
                "turns": {name: turn.tolist() for name, turn in turns if abs(turn).max() > 1e-5},
            }
        )
    return bones


def _expressions(avatar: Avatar) -> dict[str, str]:
    """The control for each of a VRM's expressions, which may also move materials and textures."""
    if not avatar.face.vrm:
        return {}
    is_version_0 = "VRMC_vrm" not in avatar.glb.document["extensions"]
    newer = {old: new for new, old in VRM0_NAMES.items() if is_version_0}
    return {
        newer.get(name, name): control for name, control in avatar.face.fit_by_name()[0].items()
    }
