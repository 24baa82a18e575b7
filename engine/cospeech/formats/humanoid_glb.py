"""Motion on the humanoid itself, as VRM Animation or as a GLB of the mannequin."""

from functools import cache
from typing import Any

import numpy as np

from cospeech.formats.avatar import add_animation
from cospeech.formats.glb import Glb
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE
from cospeech.pose.vrm_rig import plain_vrm_rig
from cospeech.viewer.mannequin import COLOURS, mannequin

_VERTICES, _INDICES = 34962, 34963  # buffer view targets


@cache
def _vrm_rest() -> np.ndarray:
    vrm = plain_vrm_rig()
    return vrm.to_humanoid(vrm.rest.rotations, vrm.skeleton.offsets[None]).rotations[0]


def vrm_animation(motion: Motion) -> Glb:
    glb = _animated_humanoid(motion)
    # Players measure each rotation from its node's rest, which has to be VRM's T pose.
    for node, rotation in zip(glb.document["nodes"], _vrm_rest(), strict=True):
        node["rotation"] = rotation.clip(-1, 1).tolist()
    bones = {name: {"node": joint} for name, joint in JOINT.items()}
    extension = {"VRMC_vrm_animation": {"specVersion": "1.0", "humanoid": {"humanBones": bones}}}
    glb.document |= {"extensionsUsed": list(extension), "extensions": extension}
    return glb


def animated_mannequin(motion: Motion) -> Glb:
    glb = _animated_humanoid(motion)
    primitives = []
    for name, mesh in mannequin().items():
        joints, weights = (np.pad(rows, [(0, 0), (0, 2)]) for rows in (mesh.joints, mesh.weights))
        attributes = {
            "POSITION": mesh.vertices,
            "NORMAL": mesh.normals,
            "JOINTS_0": np.where(weights > 0, joints, 0).astype(np.uint8),
            "WEIGHTS_0": weights,
        }
        linear_colour = [(value / 255) ** 2.2 for value in COLOURS[name]]
        surface = {"baseColorFactor": [*linear_colour, 1], "metallicFactor": 0}
        primitives.append(
            {
                "attributes": {
                    key: glb.add_accessor(values, key == "POSITION", target=_VERTICES)
                    for key, values in attributes.items()
                },
                "indices": glb.add_accessor(mesh.faces.ravel().astype(np.uint32), target=_INDICES),
                "material": glb.add("materials", {"name": name, "pbrMetallicRoughness": surface}),
            }
        )
    unbind = np.tile(np.eye(4, dtype=np.float32), (len(JOINT), 1, 1))
    unbind[:, 3, :3] = -T_POSE  # matrices are stored by columns
    skin = {"joints": list(JOINT.values()), "inverseBindMatrices": glb.add_accessor(unbind)}
    node = {
        "name": "mannequin",
        "mesh": glb.add("meshes", {"primitives": primitives}),
        "skin": glb.add("skins", skin),
    }
    glb.document["scenes"][0]["nodes"].append(glb.add("nodes", node))
    return glb


def _animated_humanoid(motion: Motion) -> Glb:
    nodes: list[dict[str, Any]] = [
        {"name": name, "translation": HUMANOID.offsets[joint].tolist()}
        for name, joint in JOINT.items()
    ]
    for joint, parent in enumerate(HUMANOID.parents[1:], 1):
        nodes[parent].setdefault("children", []).append(joint)
    asset = {"version": "2.0", "generator": "cospeech"}
    glb = Glb({"asset": asset, "scene": 0, "scenes": [{"nodes": [0]}], "nodes": nodes})
    add_animation(glb, list(JOINT.values()), motion.rotations, motion.root)
    return glb
