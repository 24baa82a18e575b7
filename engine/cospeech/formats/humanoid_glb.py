"""Motion on the humanoid itself, as VRM Animation or as a GLB of the mannequin."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from cospeech.formats.avatar_clips import CLIP, Clips, Track, animated, body_tracks
from cospeech.formats.face_fit import controls_of, turned
from cospeech.formats.face_rules import eye_turns
from cospeech.formats.glb import Glb
from cospeech.formats.vrm_face import VRM0_NAMES
from cospeech.pose.face import EYE_DEGREES, FACE, SHAPE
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
    glb, tracks = _humanoid(), _tracks(motion)
    # Players measure each rotation from its node's rest, which has to be VRM's T pose.
    for node, rotation in zip(glb.document["nodes"], _vrm_rest(), strict=True):
        node["rotation"] = rotation.clip(-1, 1).tolist()
    bones = {name: {"node": joint} for name, joint in JOINT.items()}
    parts: dict[str, Any] = {"specVersion": "1.0", "humanoid": {"humanBones": bones}}
    if FACE in motion.channels:
        parts |= _add_vrm_face(glb, tracks, motion.channels[FACE])
    extension = {"VRMC_vrm_animation": parts}
    glb.document |= {"extensionsUsed": list(extension), "extensions": extension}
    return animated(glb, {CLIP: tracks})


def animated_mannequin(motion: Motion) -> Glb:
    return animated(*mannequin_clips({CLIP: motion}))


def mannequin_clips(motions: Mapping[str, Motion]) -> tuple[Glb, Clips]:
    """With a face, its head is a second mesh, with a morph target for each shape that moves."""
    glb, clips = _humanoid(), {name: _tracks(motion) for name, motion in motions.items()}
    faces = [motion.channels.get(FACE, np.zeros((1, len(SHAPE)))) for motion in motions.values()]
    moving = np.any([face.any(0) for face in faces], 0)
    drawn = {name for mesh in mannequin().values() for name in mesh.morphs}
    shapes = [name for name in SHAPE if name in drawn and moving[SHAPE[name]]]
    head = [name for name, mesh in mannequin().items() if mesh.morphs.keys() & shapes]
    body = [_primitive(glb, name) for name in mannequin() if name not in head]
    unbind = np.tile(np.eye(4, dtype=np.float32), (len(JOINT), 1, 1))
    unbind[:, 3, :3] = -T_POSE  # matrices are stored by columns
    joints = {"joints": list(JOINT.values()), "inverseBindMatrices": glb.add_accessor(unbind)}
    skin = glb.add("skins", joints)
    _add_to_scene(glb, "mannequin", mesh=glb.add("meshes", {"primitives": body}), skin=skin)
    if head:
        primitives = [_primitive(glb, name, shapes) for name in head]
        mesh = {"name": "face", "primitives": primitives, "extras": {"targetNames": shapes}}
        node = _add_to_scene(glb, "face", mesh=glb.add("meshes", mesh), skin=skin)
        for tracks, face in zip(clips.values(), faces, strict=True):
            tracks.append((node, "weights", face[:, [SHAPE[name] for name in shapes]]))
    return glb, clips


def _add_vrm_face(glb: Glb, tracks: list[Track], face: np.ndarray) -> dict[str, Any]:
    """Add a node and a track for the gaze and each expression, and give the extension's entries.

    Only presets are written. An avatar that also had ARKit's names would move its mouth twice.
    """
    controls, presets = controls_of(face), {}
    for name in VRM0_NAMES:
        if controls[name].any() and not name.startswith("look"):
            presets[name] = {"node": (node := _add_to_scene(glb, name))}
            tracks.append((node, "translation", np.outer(controls[name], (1, 0, 0))))
    # VRM has one gaze for both eyes, so each eye gives half of it.
    left, right = eye_turns(EYE_DEGREES / 2).values()
    tracks.append(
        (gaze := _add_to_scene(glb, "lookAt"), "rotation", turned(left | right, controls))
    )
    return {"expressions": {"preset": presets}, "lookAt": {"node": gaze}}


def _primitive(glb: Glb, name: str, shapes: Sequence[str] = ()) -> dict[str, Any]:
    """The mannequin's triangles of one colour, with a morph target for each of `shapes`."""
    mesh = mannequin()[name]
    joints, weights = (np.pad(rows, [(0, 0), (0, 2)]) for rows in (mesh.joints, mesh.weights))
    attributes = {
        "POSITION": mesh.vertices,
        "NORMAL": mesh.normals,
        "JOINTS_0": np.where(weights > 0, joints, 0).astype(np.uint8),
        "WEIGHTS_0": weights,
    }
    linear_colour = [(value / 255) ** 2.2 for value in COLOURS[name]]
    surface = {"baseColorFactor": [*linear_colour, 1], "metallicFactor": 0}
    primitive: dict[str, Any] = {
        "attributes": {
            key: glb.add_accessor(values, key == "POSITION", target=_VERTICES)
            for key, values in attributes.items()
        },
        "indices": glb.add_accessor(mesh.faces.ravel().astype(np.uint32), target=_INDICES),
        "material": glb.add("materials", {"name": name, "pbrMetallicRoughness": surface}),
    }
    if shapes:  # Every primitive of a mesh must list all its targets.
        still = glb.add_sparse_accessor(np.zeros_like(mesh.vertices))
        moves = {s: glb.add_sparse_accessor(mesh.morphs[s]) for s in shapes if s in mesh.morphs}
        primitive["targets"] = [{"POSITION": moves.get(shape, still)} for shape in shapes]
    return primitive


def _add_to_scene(glb: Glb, name: str, **properties: int) -> int:
    node = glb.add("nodes", {"name": name, **properties})
    glb.document["scenes"][0]["nodes"].append(node)
    return node


def _humanoid() -> Glb:
    nodes: list[dict[str, Any]] = [
        {"name": name, "translation": HUMANOID.offsets[joint].tolist()}
        for name, joint in JOINT.items()
    ]
    for joint, parent in enumerate(HUMANOID.parents[1:], 1):
        nodes[parent].setdefault("children", []).append(joint)
    asset = {"version": "2.0", "generator": "cospeech"}
    return Glb({"asset": asset, "scene": 0, "scenes": [{"nodes": [0]}], "nodes": nodes})


def _tracks(motion: Motion) -> list[Track]:
    return body_tracks(list(JOINT.values()), motion.rotations, motion.root)
