"""A run of poses, and forward kinematics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE, FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech_client.wire import Event, Pose, Skeleton


@dataclass(frozen=True, eq=False)
class Motion:
    """Poses at 30 frames a second."""

    rotations: np.ndarray  # (frames, joints, 4) x y z w, local to the parent
    root: np.ndarray  # (frames, 3) position of the root joint, metres
    skeleton: Skeleton = HUMANOID
    channels: Mapping[str, np.ndarray] = field(default_factory=dict)  # each (frames, values)
    events: Sequence[Event] = ()  # what happens in these frames, numbered as in their stream

    @classmethod
    def of(cls, poses: Sequence[Pose]) -> "Motion":
        """From the stream's poses."""
        rotations, root = np.array([p.rotations for p in poses]), np.array([p.root for p in poses])
        if all(pose.face is None for pose in poses):
            return cls(rotations, root)
        neutral = np.zeros(len(FACE_NAMES), np.float32)
        faces = [neutral if pose.face is None else pose.face for pose in poses]
        return cls(rotations, root, channels={FACE: np.array(faces)})

    def __len__(self) -> int:
        return len(self.root)

    def __getitem__(self, frames: slice | np.ndarray) -> "Motion":
        """Some of the frames. They leave the stream's numbering behind, and so its events."""
        channels = {name: values[frames] for name, values in self.channels.items()}
        return Motion(self.rotations[frames], self.root[frames], self.skeleton, channels)

    def world_rotations(self) -> np.ndarray:
        """(frames, joints, 4)"""
        world = self.rotations.copy()
        for joints, above in chain_passes(tuple(self.skeleton.parents)):
            world[:, joints] = quat.multiply(world.take(above, 1), world.take(joints, 1))
        return world

    def positions(self) -> np.ndarray:
        """(frames, joints, 3) in the world, metres."""
        parents = list(self.skeleton.parents)
        positions = quat.rotate(self.world_rotations()[:, parents], self.skeleton.offsets)
        positions[:, 0] = self.root
        for joint, parent in enumerate(parents[1:], 1):
            positions[:, joint] += positions[:, parent]
        return positions


@lru_cache(maxsize=16)
def chain_passes(parents: tuple[int, ...]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The few passes that turn local rotations into the world's, however long the chains are.

    In each, some joints take on what a joint above them has gathered so far. Each chain is cut into
    runs of 2 joints, then 4, then 8, and a run's second half takes on the last of its first half.
    """
    chains = [[0]]  # from the root to each joint
    for joint, parent in enumerate(parents[1:], 1):
        chains.append([*chains[parent], joint])
    passes, half = [], 1
    while half < max(map(len, chains)):
        halves = [(chain, (len(chain) - 1) // half) for chain in chains]
        pairs = [(chain[-1], chain[number * half - 1]) for chain, number in halves if number % 2]
        joints, above = np.array(pairs).T.copy()
        passes.append((joints, above))
        half *= 2
    return passes


def concatenate(parts: Sequence[Motion]) -> Motion:
    """Join runs of poses on one skeleton; none gives a motion of no frames.

    A channel is zero in the runs that lack it, which for the face is neutral.
    """
    if not (parts := [part for part in parts if len(part)]):
        return Motion(np.zeros((0, len(HUMANOID.joints), 4), np.float32), np.zeros((0, 3), "f"))
    if len(parts) == 1:
        return parts[0]
    examples = {name: values for part in parts for name, values in part.channels.items()}

    def channel(part: Motion, name: str) -> np.ndarray:
        if name in part.channels:
            return part.channels[name]
        return np.zeros_like(examples[name], shape=(len(part), *examples[name].shape[1:]))

    return Motion(
        np.concatenate([part.rotations for part in parts]),
        np.concatenate([part.root for part in parts]),
        parts[0].skeleton,
        {name: np.concatenate([channel(part, name) for part in parts]) for name in examples},
        [event for part in parts for event in part.events],
    )
