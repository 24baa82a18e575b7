"""Put motion into a glTF file as animation."""

import copy
from collections.abc import Sequence

import numpy as np

from cospeech.formats.avatar import Avatar, node_transform
from cospeech.formats.face_fit import controls_of
from cospeech.formats.glb import Glb
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

Track = tuple[int, str, np.ndarray]  # a node, its property, and (frames, values) for that


def animated(avatar: Avatar, motion: Motion) -> Glb:
    """A copy of the file, with the motion as its first animation."""
    glb = Glb(copy.deepcopy(avatar.glb.document), list(avatar.glb.blocks))
    indices = [avatar.nodes[bone] for bone in avatar.rig.bones.values()]
    tracks = body_tracks(indices, *avatar.posed(motion))
    if FACE in motion.channels:
        tracks += _face_tracks(avatar, motion.channels[FACE])
    for node in (glb.document["nodes"][index] for index, *_ in tracks):
        if "matrix" in node:  # which an animated node may not have
            parts = (part.tolist() for part in node_transform(node))
            node.update(zip(("translation", "rotation", "scale"), parts, strict=True))
            del node["matrix"]
    add_animation(glb, tracks)
    return glb


def _face_tracks(avatar: Avatar, face: np.ndarray) -> list[Track]:
    controls = controls_of(face)
    rotations = avatar.face.bones.rotations(avatar.face.fit.bones, controls)
    tracks = [(avatar.nodes[joint], "rotation", turns) for joint, turns in rotations.items()]
    return tracks + [(node, "weights", w) for node, w in avatar.face.weights(controls).items()]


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
