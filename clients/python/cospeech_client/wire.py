"""The pose stream's messages: a topic, then a msgpack map."""

from dataclasses import dataclass

import msgpack
import numpy as np

VERSION = 1
FPS = 30
DEFAULT_AGENT = "default"
POSE_ADDRESS = "tcp://127.0.0.1:5556"
SPEECH_ADDRESS = "tcp://127.0.0.1:5557"


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A T pose. +Y is up, +Z forward and +X the character's left; parents precede children."""

    joints: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for the root
    offsets: np.ndarray  # (joints, 3) metres from the parent; for the root, from the floor


@dataclass(frozen=True, eq=False)
class Pose:
    frame: int
    time: float  # seconds
    root: np.ndarray  # (3,) position of the hips, metres; stands in for the root's offset
    rotations: np.ndarray  # (joints, 4) x y z w, local to the parent


def topic(kind: str, agent: str) -> bytes:
    # The closing slash keeps a subscription to "ann" from matching "anna".
    return f"{kind}/{agent}/".encode()


def encode_skeleton(agent: str, skeleton: Skeleton) -> list[bytes]:
    body = {
        "v": VERSION,
        "joints": skeleton.joints,
        "parents": skeleton.parents,
        "offsets": skeleton.offsets.tolist(),
        "fps": FPS,
    }
    return [topic("skeleton", agent), msgpack.packb(body)]


def encode_pose(agent: str, pose: Pose) -> list[bytes]:
    body = {
        "v": VERSION,
        "frame": pose.frame,
        "time": pose.time,
        "root": pose.root.tolist(),
        "rotations": pose.rotations.astype("<f4").tobytes(),
    }
    return [topic("pose", agent), msgpack.packb(body)]


def decode_skeleton(payload: bytes) -> Skeleton:
    body = _unpack(payload)
    offsets = np.array(body["offsets"], np.float32)
    return Skeleton(tuple(body["joints"]), tuple(body["parents"]), offsets)


def decode_pose(payload: bytes) -> Pose:
    body = _unpack(payload)
    rotations = np.frombuffer(body["rotations"], "<f4").reshape(-1, 4)
    return Pose(body["frame"], body["time"], np.array(body["root"], np.float32), rotations)


def _unpack(payload: bytes) -> dict:
    body = msgpack.unpackb(payload)
    if body["v"] != VERSION:
        raise ValueError(f"the engine speaks protocol {body['v']}, this client {VERSION}; upgrade")
    return body
