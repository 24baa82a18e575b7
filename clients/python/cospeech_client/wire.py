"""The pose stream's messages: a topic, then a msgpack map."""

from dataclasses import asdict, dataclass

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


@dataclass(frozen=True)
class Event:
    """Something that happens at a frame. It is published just before that frame's pose."""

    type: str  # "started", "ended", "word" or "removed"
    frame: int
    utterance: str = ""
    reason: str = ""  # why it ended: "finished", "interrupted" or "abandoned"
    text: str = ""  # the word


def to_int16(samples: np.ndarray) -> np.ndarray:
    """Audio with full scale at 1, as the wire and Vosk take it. NaN counts as silence."""
    return (np.nan_to_num(samples).clip(-1, 32767 / 32768) * 32768).round().astype("<i2")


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


def encode_event(agent: str, event: Event) -> list[bytes]:
    return [topic("event", agent), msgpack.packb({"v": VERSION, **asdict(event)})]


def decode_event(payload: bytes) -> Event:
    body = _unpack(payload)
    return Event(body["type"], body["frame"], body["utterance"], body["reason"], body["text"])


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
