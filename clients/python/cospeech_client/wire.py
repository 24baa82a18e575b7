"""The pose stream's messages: a topic, then a msgpack map."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields

import msgpack
import numpy as np

VERSION = 1
FPS = 30
DEFAULT_AGENT = "default"
POSE_ADDRESS = "tcp://127.0.0.1:5556"
SPEECH_ADDRESS = "tcp://127.0.0.1:5557"
_TIMEOUT = b"timeout="


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A T pose. +Y is up, +Z forward and +X the character's left; parents precede children."""

    joints: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for the root
    offsets: np.ndarray  # (joints, 3) metres from the parent; for the root, from the floor
    face_names: tuple[str, ...] = ()  # the blend shape of each value in a pose's `face`
    face_rules: bytes = b""  # msgpack that maps them to other avatars; see docs/protocol.md


@dataclass(frozen=True, eq=False)
class Pose:
    frame: int
    time: float  # seconds
    root: np.ndarray  # (3,) position of the hips, metres; stands in for the root's offset
    rotations: np.ndarray  # (joints, 4) x y z w, local to the parent
    face: np.ndarray | None = None  # (face_names,) each 0 to 1; None if the engine's face is off


@dataclass(frozen=True)
class Event:
    """Something that happens at a frame. It is published just before that frame's pose."""

    type: str  # "started", "ended", "word", "gesture", "stalled" or "removed"
    frame: int
    utterance: str = ""
    reason: str = ""  # why it ended: "finished", "interrupted" or "abandoned"
    text: str = ""  # the word, or the gesture's name
    seconds: float = 0.0  # how long the engine stalled


def to_int16(samples: np.ndarray) -> np.ndarray:
    """Audio with full scale at 1, as the wire and Vosk take it. NaN counts as silence."""
    return (np.nan_to_num(samples).clip(-1, 32767 / 32768) * 32768).round().astype("<i2")


def topic(kind: str, agent: str) -> bytes:
    # The closing slash keeps a subscription to "ann" from matching "anna".
    return f"{kind}/{agent}/".encode()


def timeout_part(seconds: float) -> bytes:
    """A part to put before a request, which tells the engine how long its sender will wait."""
    return b"%s%.3f" % (_TIMEOUT, seconds)


def timeout_in(parts: Iterable[bytes]) -> float:
    """The seconds that a request's leading parts state, or infinity."""
    for part in parts:
        if part.startswith(_TIMEOUT):
            with suppress(ValueError):
                return float(part.removeprefix(_TIMEOUT))
    return math.inf


def encode_skeleton(agent: str, skeleton: Skeleton) -> list[bytes]:
    body = {
        "v": VERSION,
        "joints": skeleton.joints,
        "parents": skeleton.parents,
        "offsets": skeleton.offsets.tolist(),
        "fps": FPS,
    }
    if skeleton.face_names:
        body["face_names"] = skeleton.face_names
    if skeleton.face_rules:
        body["face_rules"] = skeleton.face_rules
    return [topic("skeleton", agent), msgpack.packb(body)]


def encode_pose(agent: str, pose: Pose) -> list[bytes]:
    body = {
        "v": VERSION,
        "frame": pose.frame,
        "time": pose.time,
        "root": pose.root.tolist(),
        "rotations": pose.rotations.astype("<f4").tobytes(),
    }
    if pose.face is not None:
        body["face"] = pose.face.astype("<f4").tobytes()
    return [topic("pose", agent), msgpack.packb(body)]


def encode_event(agent: str, event: Event) -> list[bytes]:
    return [topic("event", agent), msgpack.packb({"v": VERSION, **vars(event)})]


def decode_event(payload: bytes) -> Event:
    body = _unpack(payload)
    return Event(**{field.name: body[field.name] for field in fields(Event) if field.name in body})


def decode_skeleton(payload: bytes) -> Skeleton:
    body = _unpack(payload)
    offsets = np.array(body["offsets"], np.float32)
    face = tuple(body.get("face_names", ())), body.get("face_rules", b"")
    return Skeleton(tuple(body["joints"]), tuple(body["parents"]), offsets, *face)


def decode_pose(payload: bytes) -> Pose:
    body = _unpack(payload)
    rotations = np.frombuffer(body["rotations"], "<f4").reshape(-1, 4)
    face = np.frombuffer(body["face"], "<f4") if "face" in body else None
    return Pose(body["frame"], body["time"], np.array(body["root"], np.float32), rotations, face)


def _unpack(payload: bytes) -> dict:
    body = msgpack.unpackb(payload)
    if body["v"] != VERSION:
        raise ValueError(f"the engine speaks protocol {body['v']}, this client {VERSION}; upgrade")
    return body
