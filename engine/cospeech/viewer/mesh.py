"""Skinned triangles with morph targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cospeech.pose.face import FACE_NAMES


@dataclass(frozen=True, eq=False)
class Mesh:
    """The mannequin's lie around the humanoid in its T pose, and have two joints a vertex."""

    vertices: np.ndarray  # (vertices, 3) metres
    normals: np.ndarray  # (vertices, 3)
    joints: np.ndarray  # (vertices, k) that move each vertex
    weights: np.ndarray  # (vertices, k) of those joints; each row sums to 1
    faces: np.ndarray  # (faces, 3), anticlockwise from outside
    # For each shape that moves this mesh: (vertices, 3) metres that a value of 1 adds to the
    # vertices before they are skinned. The normals stay as they are.
    morphs: Mapping[str, np.ndarray] = field(default_factory=dict)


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
