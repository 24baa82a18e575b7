"""A glTF or VRM character, and animation for it."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.avatar_face import AvatarFace
from cospeech.formats.face_fit import controls_of
from cospeech.formats.glb import Glb, read_glb
from cospeech.pose import rotations as quat
from cospeech.pose.bone_names import ancestors
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig
from cospeech_client.wire import FPS, Skeleton

Track = tuple[int, str, np.ndarray]  # a node, its property, and (frames, values) for that


class Avatar:
    """Its `rig` is in metres, with the nodes' scales taken into the offsets.

    For each of the rig's joints, `nodes` holds its node, and `units` the metres in one unit of that
    node's translation.
    """

    def __init__(self, glb: Glb) -> None:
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
        transforms = [_transform(nodes[index] if index >= 0 else {}) for index in self.nodes]
        self.translations, rotations, scales = map(np.array, zip(*transforms, strict=True))
        inherited = np.ones(len(parents))
        for joint, parent in enumerate(parents[1:], 1):
            inherited[joint] = inherited[parent] * scales[parent].mean()
        offsets = (self.translations * inherited[:, None]).astype(np.float32)
        joints = tuple(names.get(index, "") for index in self.nodes)
        self.rig = Rig(Skeleton(joints, tuple(parents), offsets), quat.normalised(rotations))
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

    def animated(self, motion: Motion) -> Glb:
        """A copy of the file, with the motion as its first animation."""
        glb = Glb(copy.deepcopy(self.glb.document), list(self.glb.blocks))
        indices = [self.nodes[bone] for bone in self.rig.bones.values()]
        tracks = body_tracks(indices, *self.posed(motion))
        if FACE in motion.channels:
            tracks += self._face_tracks(motion.channels[FACE])
        for node in (glb.document["nodes"][index] for index, *_ in tracks):
            if "matrix" in node:  # which an animated node may not have
                parts = (part.tolist() for part in _transform(node))
                node.update(zip(("translation", "rotation", "scale"), parts, strict=True))
                del node["matrix"]
        add_animation(glb, tracks)
        return glb

    def _face_tracks(self, face: np.ndarray) -> list[Track]:
        controls = controls_of(face)
        rotations = self.face.bones.rotations(self.face.fit.bones, controls)
        tracks = [(self.nodes[joint], "rotation", turns) for joint, turns in rotations.items()]
        return tracks + [(node, "weights", w) for node, w in self.face.weights(controls).items()]


def read_avatar(path: Path) -> Avatar:
    try:
        return Avatar(read_glb(path))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"{path} has no readable skeleton or face ({error!r}); export it again"
        ) from error


def body_tracks(nodes: list[int], rotations: np.ndarray, hips: np.ndarray) -> list[Track]:
    """From rotations (frames, nodes, 4), and the first node's translation (frames, 3)."""
    turns = [(node, "rotation", rotations[:, slot]) for slot, node in enumerate(nodes)]
    return [(nodes[0], "translation", hips), *turns]


def add_animation(glb: Glb, tracks: Sequence[Track]) -> None:
    times = glb.add_accessor(np.arange(len(tracks[0][2]), dtype=np.float32) / FPS, bounds=True)
    samplers, channels = [], []
    weights: dict[bytes, int] = {}  # A face, its teeth and its lashes often share one accessor.
    for index, (node, path, values) in enumerate(tracks):
        values = values.astype(np.float32, copy=False)
        if path != "weights":
            output = glb.add_accessor(values)
        elif (output := weights.get(key := values.tobytes(), -1)) < 0:
            output = weights[key] = glb.add_accessor(values.ravel())
        samplers.append({"input": times, "output": output})
        channels.append({"sampler": index, "target": {"node": node, "path": path}})
    animation = {"name": "gesture", "samplers": samplers, "channels": channels}
    glb.document.setdefault("animations", []).insert(0, animation)


def _bone_names(document: dict[str, Any]) -> dict[int, str]:
    """By node. A VRM file states its bones; in other files, a mesh may share a bone's name."""
    extensions, nodes = document.get("extensions", {}), document["nodes"]
    if vrm := extensions.get("VRMC_vrm") or extensions.get("VRMC_vrm_animation"):
        return {bone["node"]: name for name, bone in vrm["humanoid"]["humanBones"].items()}
    if vrm := extensions.get("VRM"):
        return {bone["node"]: bone["bone"] for bone in vrm["humanoid"]["humanBones"]}
    return {index: node.get("name", "") for index, node in enumerate(nodes) if "mesh" not in node}


def _transform(node: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
