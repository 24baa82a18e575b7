"""A glTF or VRM character."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.avatar_face import AvatarFace
from cospeech.formats.avatar_skins import bind_pose, followed_nodes
from cospeech.formats.bone_map import BoneMap
from cospeech.formats.glb import Glb, read_glb
from cospeech.pose import rotations as quat
from cospeech.pose.bone_names import UNITY_THUMB, ancestors
from cospeech.pose.humanoid import HUMANOID, SIDES
from cospeech.pose.motion import Motion
from cospeech.pose.rig import BoneTurns, Rig, at_rest
from cospeech_client.wire import Skeleton

_PLAIN = 0.2  # the unevenness of a pose that is good enough to start from
_MOST_STRETCH = 1.25  # of a node's longest axis to its shortest

log = logging.getLogger(__name__)


class Avatar:
    """Its `rig` is in metres, with the nodes' scales taken into the offsets.

    For each of the rig's joints, `nodes` holds its node, and `units` the metres in one unit of that
    node's translation.
    """

    def __init__(self, glb: Glb, bone_map: BoneMap | None = None) -> None:
        self.glb = glb
        nodes, names = glb.document["nodes"], _bone_names(glb.document)
        self.node_names = [str(node.get("name", "")) for node in nodes]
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
        self._half_turns, scales = _without_mirrors(scales, parents)
        inherited = np.ones(len(parents))
        for joint, parent in enumerate(parents[1:], 1):
            inherited[joint] = inherited[parent] * scales[parent].mean()
        self.units = inherited.astype(np.float32)
        offsets = (self.translations * inherited[:, None]).astype(np.float32)
        joints = tuple(names.get(index, "") for index in self.nodes)
        rest = quat.multiply(quat.normalised(rotations), self._half_turns)
        self.rig = self._standing_rig(Skeleton(joints, tuple(parents), offsets), rest, bone_map)
        above = {j for bone in self.rig.bones.values() for j in ancestors(self.rig.skeleton, bone)}
        for joint in sorted(above):
            if (sizes := np.abs(scales[joint])).max() > _MOST_STRETCH * sizes.min():
                name = nodes[self.nodes[joint]].get("name")
                raise UserError(
                    f"the rig's {name!r} is stretched along one axis, which would skew its limbs; "
                    "apply its scale"
                )
        self.face = AvatarFace(glb.document, self.rig)

    def _standing_rig(self, skeleton: Skeleton, rest: np.ndarray, bone_map: BoneMap | None) -> Rig:
        """Its nodes may hold a frame of some animation, and then the bind pose is plainer."""
        joint_of = {node: joint for joint, node in enumerate(self.nodes)}
        numbers = _vrm_bones(self.glb.document)
        if bone_map:
            given = bone_map.numbers(self.node_names)
            numbers = {k: None if n in given.values() else n for k, n in numbers.items()} | given
        stated = {name: None if n is None else joint_of[n] for name, n in numbers.items()}
        skins = [{joint_of[node] for node in skin} for skin in followed_nodes(self.glb)]
        rigs, faults = [], []
        try:
            rigs.append(Rig(skeleton, rest, stated=stated, skins=skins))
            if rigs[0].unevenness() < _PLAIN:
                return rigs[0]
        except UserError as error:
            faults.append(error)
        if (bound := bind_pose(self.glb, joint_of, at_rest(skeleton, rest))) is not None:
            with suppress(UserError):
                rigs.append(Rig(skeleton, rest, stated=stated, skins=skins, neutral=bound))
        if not rigs:
            raise faults[0]
        return rigs[-1] if rigs[-1].unevenness() < rigs[0].unevenness() - 0.02 else rigs[0]

    def bone_turns(self) -> BoneTurns:
        """`Rig.bone_turns`, for the nodes' own rotations."""
        turns, bones = self.rig.bone_turns(), list(self.rig.bones.values())
        return turns._replace(after=quat.multiply(turns.after, self._half_turns[bones]))

    def rig_rotations(self, joint: int | list[int], rotations: np.ndarray) -> np.ndarray:
        """A node's rotations as the rig's, or the reverse. They differ only if it is mirrored."""
        return quat.multiply(rotations, self._half_turns[joint])

    def posed(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """`Rig.from_humanoid`, with the hips' translation as their node holds it."""
        rotations, hips = self.rig.from_humanoid(motion)
        rotations = self.rig_rotations(list(self.rig.bones.values()), rotations)
        return rotations, hips / self.units[self.rig.bones["hips"]]

    def tracks(self, motion: Motion) -> list[tuple[int, str, np.ndarray]]:
        """`Rig.moved`, as glTF animates it: a node, its property, and (frames, values) for that."""
        rotations, translations = self.rig.moved(motion)
        return [
            *((self.nodes[j], "translation", t / self.units[j]) for j, t in translations.items()),
            *((self.nodes[j], "rotation", self.rig_rotations(j, q)) for j, q in rotations.items()),
        ]


def read_avatar(path: Path, bone_map: BoneMap | None = None) -> Avatar:
    try:
        avatar = Avatar(read_glb(path), bone_map)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} has no readable skeleton ({error!r}); export it again") from error
    for warning in avatar.rig.warnings:
        log.warning("%s: %s", path, warning)
    return avatar


def _without_mirrors(scales: np.ndarray, parents: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each scale (joints, 3) as a rotation (joints, 4), then a scale whose axes share one sign.

    A mirror is half a turn and a scale of -1, which unlike a mirror can pass through rotations.
    """
    signs = np.where(scales < 0, -1, 1)
    signs[np.bincount(parents[1:], minlength=len(parents)) == 0] = 1  # A leaf mirrors no joint.
    kept = signs * signs.prod(1, keepdims=True) > 0  # the axes that the rotation leaves alone
    is_still = kept.all(1, keepdims=True)
    turns = np.c_[kept & ~is_still, is_still].astype(np.float32)
    return turns, np.abs(scales) * signs.prod(1, keepdims=True)


def _vrm_table(document: dict[str, Any]) -> dict[str, int]:
    """The node of each bone that a VRM file states, by that version's name for it."""
    extensions = document.get("extensions", {})
    if vrm := extensions.get("VRMC_vrm") or extensions.get("VRMC_vrm_animation"):
        return {name: bone["node"] for name, bone in vrm["humanoid"]["humanBones"].items()}
    bones = extensions["VRM"]["humanoid"]["humanBones"] if extensions.get("VRM") else []
    return {bone["bone"]: bone["node"] for bone in bones if bone["node"] >= 0}


def _vrm_bones(document: dict[str, Any]) -> dict[str, int | None]:
    """For a VRM file, the node of each humanoid joint. Those that it leaves out are absent."""
    if not (table := _vrm_table(document)):
        return {}
    is_old = any(name.endswith("ThumbIntermediate") for name in table)
    renamed = {s + ours: s + name for s in SIDES for ours, name in UNITY_THUMB.items() if is_old}
    return {name: table.get(renamed.get(name, name)) for name in HUMANOID.joints}


def _bone_names(document: dict[str, Any]) -> dict[int, str]:
    """By node. A VRM file states its bones; in other files, a mesh may share a bone's name."""
    return {node: name for name, node in _vrm_table(document).items()} or {
        index: str(node.get("name", ""))
        for index, node in enumerate(document["nodes"])
        if "mesh" not in node or node.get("children")
    }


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
