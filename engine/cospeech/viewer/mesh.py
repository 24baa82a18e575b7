"""Skinned triangles with morph targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cospeech.pose.face import FACE_NAMES, SHAPE


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles around the humanoid in its T pose."""

    vertices: np.ndarray  # (vertices, 3) metres
    normals: np.ndarray  # (vertices, 3)
    joints: np.ndarray  # (vertices, 2) that move each vertex
    weights: np.ndarray  # (vertices, 2) of those joints; each row sums to 1
    faces: np.ndarray  # (faces, 3), anticlockwise from outside
    # For each of `FACE_NAMES` that moves this mesh: (vertices, 3) metres that a value of 1 adds to
    # the vertices before they are skinned. The normals stay as they are.
    morphs: Mapping[str, np.ndarray] = field(default_factory=dict)

    def posed(
        self, transforms: np.ndarray, face: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Vertices and normals under one frame of `skinning_transforms`, and of face values."""
        vertices = self.vertices
        if face is not None and self.morphs:
            moved, offsets = self._packed_morphs
            vertices = vertices.copy()
            vertices[moved] += np.tensordot(face, offsets, 1)
        blended = np.einsum("vj,vjik->vik", self.weights, transforms.take(self.joints, 0))
        vertices = np.einsum("vi,vik->vk", vertices, blended[:, :3]) + blended[:, 3]
        return vertices, np.einsum("vi,vik->vk", self.normals, blended[:, :3])

    @cached_property
    def _packed_morphs(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the vertices that any shape moves, and (52, those vertices, 3) offsets."""
        moved = np.flatnonzero(np.any(list(self.morphs.values()), (0, 2)))
        offsets = np.zeros((len(FACE_NAMES), len(moved), 3), np.float32)
        for name, morph in self.morphs.items():
            offsets[SHAPE[name]] = morph[moved]
        return moved, offsets


def joined(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes], dtype=np.float32),
        np.concatenate([mesh.normals for mesh in meshes], dtype=np.float32),
        np.concatenate([mesh.joints for mesh in meshes]),
        np.concatenate([mesh.weights for mesh in meshes], dtype=np.float32),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
        {
            name: np.concatenate(
                [mesh.morphs.get(name, 0 * mesh.vertices) for mesh in meshes], dtype=np.float32
            )
            for name in FACE_NAMES
            if any(name in mesh.morphs for mesh in meshes)
        },
    )


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(vertices, 3), not of unit length. Larger triangles count for more."""
    a, b, c = vertices[faces.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, np.cross(b - a, c - a)[:, None])
    return normals
