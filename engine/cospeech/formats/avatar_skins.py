"""What a glTF file's skins tell of its skeleton: which joints matter, and their bind pose."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.glb import Glb
from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion
from cospeech.pose.rig import turned_to

_UNREADABLE = (LookupError, TypeError, ValueError, UserError)
# The 24 ways to turn axes onto axes, starting with no turn.
_AXES = np.r_[np.eye(3), -np.eye(3)]
_SQUARE_TURNS = quat.from_6d(np.array([[*x, *y] for x, y in product(_AXES, _AXES) if not x @ y]))


def followed_nodes(glb: Glb) -> list[set[int]]:
    """For each skin, the nodes that have weights in it; and each rigid mesh's own node."""
    skins: dict[int, set[int]] = {}
    rigid = []
    for index, node in enumerate(glb.document["nodes"]):
        if "mesh" in node and "skin" in node:
            joints = glb.document["skins"][node["skin"]]["joints"]
            try:
                slots = _weighted_slots(glb, glb.document["meshes"][node["mesh"]])
                joints = [joints[slot] for slot in slots]
            except _UNREADABLE:
                pass  # Compressed weights are not worth decoding, so all its joints count.
            skins.setdefault(node["skin"], set()).update(joints)
        elif "mesh" in node:
            rigid.append({index})
    return [*skins.values(), *rigid]


def _weighted_slots(glb: Glb, mesh: dict[str, Any]) -> set[int]:
    slots: set[int] = set()
    for attributes in (primitive["attributes"] for primitive in mesh["primitives"]):
        for name in (name for name in attributes if name.startswith("JOINTS_")):
            weights = glb.accessor(attributes[name.replace("JOINTS", "WEIGHTS")])
            if not weights.any():
                raise ValueError("its weights lie elsewhere")
            used = glb.accessor(attributes[name])[weights > 0].astype(np.uint16)
            slots.update(np.flatnonzero(np.bincount(used)).tolist())
    return slots


def bind_pose(glb: Glb, joint_of: Mapping[int, int], rest: Motion) -> np.ndarray | None:
    """Local rotations (joints, 4) in the pose that the largest skin was bound in, if it is known.

    A mesh may have axes of its own, so the pose is turned by quarter turns to stand as `rest` does.
    """
    try:
        skin = max(glb.document["skins"], key=lambda skin: len(skin["joints"]))
        joints = [joint_of[node] for node in skin["joints"]]
        unbind = glb.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(joints), :3, :3]
        axes = np.linalg.inv(unbind)
    except _UNREADABLE:
        return None
    axes *= np.sign(np.linalg.det(axes))[:, None, None]
    bound = quat.from_6d(axes[:, :2].reshape(-1, 6))
    # The joints nearest to the root are the least posed.
    first = np.argsort(joints)[:8]
    turns = quat.multiply(rest.world_rotations()[0, joints][first], quat.inverse(bound[first]))
    fits = np.abs(turns @ _SQUARE_TURNS.T).mean(0)
    if quat.rotate(_SQUARE_TURNS[fits.argmax()], np.eye(3)[1])[1] > 0.5 and fits[0] > 0.5:
        fits[0] = np.inf  # A pose may face aside.
    wanted = dict(zip(joints, quat.multiply(_SQUARE_TURNS[fits.argmax()], bound), strict=True))
    return turned_to(rest, wanted).rotations[0]
