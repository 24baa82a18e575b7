"""Put motion into a glTF file as named animations."""

import itertools
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cospeech.formats.avatar import Avatar, node_transform
from cospeech.formats.face_fit import controls_of
from cospeech.formats.glb import Glb
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

CLIP = "gesture"  # the name of a single file's clip
Track = tuple[int, str, np.ndarray]  # a node, its property, and (frames, values) for that
Clips = Mapping[str, Sequence[Track]]  # by name
log = logging.getLogger(__name__)


def avatar_clips(avatar: Avatar, motions: Mapping[str, Motion]) -> Clips:
    """Every clip has every track. Otherwise a game would keep the last clip's smile in the next."""
    clips = {}
    for name, motion in motions.items():
        face = _face_tracks(avatar, motion.channels[FACE]) if FACE in motion.channels else []
        clips[name] = {(node, kind): values for node, kind, values in avatar.tracks(motion) + face}
    widths = {key: values.shape[1] for clip in clips.values() for key, values in clip.items()}
    still = {key: _at_rest(avatar.glb.document, *key, width) for key, width in widths.items()}
    return {
        name: [(*key, values) for key, values in (still | clip).items()]
        for name, clip in clips.items()
    }


def _face_tracks(avatar: Avatar, face: np.ndarray) -> list[Track]:
    controls = controls_of(face)
    rotations = avatar.face.bones.rotations(avatar.face.fit.bones, controls)
    tracks = [
        (avatar.nodes[j], "rotation", avatar.rig_rotations(j, q)) for j, q in rotations.items()
    ]
    return tracks + [(node, "weights", w) for node, w in avatar.face.weights(controls).items()]


def _at_rest(document: dict[str, Any], index: int, kind: str, width: int) -> np.ndarray:
    """A track of one frame."""
    node = document["nodes"][index]
    if kind != "weights":
        return node_transform(node)[kind == "rotation"][None]
    stated = node.get("weights") or document["meshes"][node["mesh"]].get("weights", [])
    return np.r_[stated, np.zeros(width)][None, :width]


def body_tracks(nodes: list[int], rotations: np.ndarray, hips: np.ndarray) -> list[Track]:
    """From rotations (frames, nodes, 4), and the first node's translation (frames, 3)."""
    turns = [(node, "rotation", rotations[:, slot]) for slot, node in enumerate(nodes)]
    return [(nodes[0], "translation", hips), *turns]


def animated(source: Glb, clips: Clips) -> Glb:
    """A copy of the file, with the clips before its own animations."""
    glb = source.copy()
    for index in {index for tracks in clips.values() for index, *_ in tracks}:
        if "matrix" in (
            node := glb.document["nodes"][index]
        ):  # which an animated node may not have
            parts = (part.tolist() for part in node_transform(node))
            node.update(zip(("translation", "rotation", "scale"), parts, strict=True))
            del node["matrix"]
    own = glb.document.get("animations", [])
    named = [animation for animation in own if "name" in animation]
    renamed = names_beside([animation["name"] for animation in named], clips)
    for animation in named:
        animation["name"] = renamed[animation["name"]]
    glb.document["animations"] = [_animation(glb, *clip) for clip in clips.items()] + own
    return glb


def names_beside(own: Collection[str], new: Collection[str]) -> dict[str, str]:
    """What to call a rig's own clips, so that games can tell them from the new ones."""
    names = {name: name for name in own}
    for name in filter(new.__contains__, own):
        choices = (f"{name}.{number:03}" for number in itertools.count(1))
        names[name] = next(each for each in choices if each not in own and each not in new)
        log.warning("The rig has a clip named %r already. It is kept as %r.", name, names[name])
    return names


def _animation(glb: Glb, name: str, tracks: Sequence[Track]) -> dict[str, Any]:
    times: dict[int, int] = {}  # the accessor for each number of frames
    weights: dict[bytes, int] = {}  # A face, its teeth and its lashes often share one accessor.
    samplers, channels = [], []
    for index, (node, path, values) in enumerate(tracks):
        values = values.astype(np.float32, copy=False)
        if len(values) not in times:
            seconds = np.arange(len(values), dtype=np.float32) / FPS
            times[len(values)] = glb.add_accessor(seconds, bounds=True)
        if path != "weights":
            output = glb.add_accessor(values)
        elif (output := weights.get(key := values.tobytes(), -1)) < 0:
            output = weights[key] = glb.add_accessor(values.ravel())
        samplers.append({"input": times[len(values)], "output": output})
        channels.append({"sampler": index, "target": {"node": node, "path": path}})
    return {"name": name, "samplers": samplers, "channels": channels}
