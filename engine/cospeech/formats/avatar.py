"""A glTF or VRM character."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.avatar_face import AvatarFace
from cospeech.formats.bone_map import BoneMap
from cospeech.formats.glb import Glb, read_glb
from cospeech.pose import rotations as quat
from cospeech.pose.bone_names import ancestors
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig
from cospeech_client.wire import Skeleton

log = logging.getLogger(__name__)


class Avatar:
    """Its `rig` is in metres, with the nodes' scales taken into the offsets.

    For each of the rig's joints, `nodes` holds its node, and `units` the metres in one unit of that
    node's translation.
    """

    def __init__(self, glb: Glb, bone_map: BoneMap | None = None) -> None:
        self.glb = glb
        nodes, names = glb.document["nodes"], _bone_names(glb.document)
        children = {child for node in nodes for child in node.get("children", [])}
        # Joint 0 stands for the scene, so that the skeleton has one root.
        self.nodes = [-1, *(index for index in range(len(nodes)) if index not in children)]
        parents = [-1] + [0] * (len(self.nodes) - 1)
        for joint, index in enumerate(self.nodes):
            if joint > len(nodes):
                raise ValueError("its nodes are not a tree")
            below = nodes[index].get("children", []) if joint else []
            self.nodes += below
            parents += [joint] * len(below)
        transforms = [node_transform(nodes[index] if index >= 0 else {}) for index in self.nodes]
        self.translations, rotations, scales = map(np.array, zip(*transforms, strict=True))
        inherited = np.ones(len(parents))
        for joint, parent in enumerate(parents[1:], 1):
            inherited[joint] = inherited[parent] * scales[parent].mean()
        offsets = (self.translations * inherited[:, None]).astype(np.float32)
        joints = tuple(names.get(index, "") for index in self.nodes)
        numbers = bone_map.numbers([node.get("name", "") for node in nodes]) if bone_map else {}
        stated = {name: None if n is None else self.nodes.index(n) for name, n in numbers.items()}
        skeleton = Skeleton(joints, tuple(parents), offsets)
        self.rig = Rig(skeleton, quat.normalised(rotations), stated=stated)
        self.units = inherited.astype(np.float32)
        for joint in {j for b in self.rig.bones.values() for j in ancestors(self.rig.skeleton, b)}:
            if not scales[joint].min() > 0.98 * np.abs(scales[joint]).max():
                name = nodes[self.nodes[joint]].get("name")
                raise UserError(f"the rig's {name!r} is stretched or mirrored; apply its scale")
        self.face = AvatarFace(glb.document, self.rig)

    def posed(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """`Rig.from_humanoid`, with the hips' translation as their node holds it."""
        rotations, hips = self.rig.from_humanoid(motion)
        return rotations, hips / self.units[self.rig.bones["hips"]]

    def tracks(self, motion: Motion) -> list[tuple[int, str, np.ndarray]]:
        """`Rig.moved`, as glTF animates it: a node, its property, and (frames, values) for that."""
        rotations, translations = self.rig.moved(motion)
        return [
            *((self.nodes[j], "translation", t / self.units[j]) for j, t in translations.items()),
            *((self.nodes[j], "rotation", turns) for j, turns in rotations.items()),
        ]


def read_avatar(path: Path, bone_map: BoneMap | None = None) -> Avatar:
    try:
        avatar = Avatar(read_glb(path), bone_map)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"{path} has no readable skeleton or face ({error!r}); export it again"
        ) from error
    for warning in avatar.rig.warnings:
        log.warning("%s: %s", path, warning)
    return avatar


def _bone_names(document: dict[str, Any]) -> dict[int, str]:
    """By node. A VRM file states its bones; in other files, a mesh may share a bone's name."""
    extensions, nodes = document.get("extensions", {}), document["nodes"]
    if vrm := extensions.get("VRMC_vrm") or extensions.get("VRMC_vrm_animation"):
        return {bone["node"]: name for name, bone in vrm["humanoid"]["humanBones"].items()}
    if vrm := extensions.get("VRM"):
        return {bone["node"]: bone["bone"] for bone in vrm["humanoid"]["humanBones"]}
    return {index: node.get("name", "") for index, node in enumerate(nodes) if "mesh" not in node}


def node_transform(node: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Translation, rotation and scale."""
    if "matrix" not in node:
        return (
            np.array(node.get("translation", (0, 0, 0)), float),
            np.array(node.get("rotation", quat.IDENTITY), float),
            np.array(node.get("scale", (1, 1, 1)), float),
        )
    columns = np.array(node["matrix"], float).reshape(4, 4)[:, :3]
    scale = np.linalg.norm(columns[:3], axis=1) * (1, 1, np.sign(np.linalg.det(columns[:3])))
    return columns[3], quat.from_6d(columns[:2].ravel()), scale
