"""A skinned, painted figure to draw: the mannequin, or a user's avatar."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cospeech.pose.face import FACE, SHAPE
from cospeech.pose.humanoid import JOINT
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE
from cospeech.viewer.atlas import Atlas, Paint, build_atlas
from cospeech.viewer.mannequin import COLOURS, mannequin, skinning_transforms
from cospeech.viewer.mesh import Mesh

_BLOCK = 64  # frames whose joints are worked out at once
_RUN = 1024  # Vertices are skinned in runs of this many, since neighbours share their few joints.


@dataclass(frozen=True, eq=False)
class Part:
    mesh: Mesh
    paint: Paint
    # (joints, 4, 4): where each joint takes a row `x y z 1` at rest, if not where it already is
    to_rest: np.ndarray | None = None


@dataclass(eq=False)
class Figure:
    """It stands in the humanoid's axes, at any size."""

    parts: Sequence[Part]
    joints: np.ndarray  # (joints, 3) at rest
    hips: int
    head: int
    # (frames, joints, 4, 3), each of which takes a row `x y z 1` from rest to the frame's pose
    moves: Callable[[Motion], np.ndarray]
    # From face values (frames, 52): the weights (frames,) of those of the meshes' morphs that move
    morph_weights: Callable[[np.ndarray], dict[str, np.ndarray]] = lambda _: {}
    # The middle and the height of a close-up at rest, where the whole head would not do
    face: tuple[np.ndarray, float] | None = None
    has_expressions: bool = True

    def __post_init__(self) -> None:
        meshes = [part.mesh for part in self.parts]
        self._counts = [len(mesh.vertices) for mesh in meshes]
        self._starts = np.cumsum([0, *self._counts[:-1]])
        faces = [mesh.faces + start for mesh, start in zip(meshes, self._starts, strict=True)]
        self.faces = np.concatenate(faces).T.copy()  # (3, triangles)
        paints = [part.paint for part in self.parts]
        self.two_sided = np.repeat([p.two_sided for p in paints], list(map(len, faces)))
        self.shading = np.repeat([p.shading for p in paints], self._counts).astype(np.float32)
        self._stored = np.concatenate([[m.vertices.T, m.normals.T] for m in meshes], 2, dtype="f")

        # A slot is a joint as one part uses it. Each run has its slots and their weights.
        self._runs: list[tuple[slice, slice, np.ndarray]] = []
        joints: list[int] = []
        to_rest = []
        for part, start in zip(self.parts, self._starts, strict=True):
            for first in range(0, len(part.mesh.vertices), _RUN):
                weights = part.mesh.weights[first : first + _RUN]
                used, slots = np.unique(part.mesh.joints[first : first + _RUN], return_inverse=True)
                dense = np.zeros((len(used), len(weights)), np.float32)
                np.add.at(dense, (slots, np.arange(len(weights))[:, None]), weights)
                vertices = slice(start + first, start + first + len(weights))
                self._runs.append((vertices, slice(len(joints), len(joints) + len(used)), dense))
                joints += used.tolist()
                to_rest += [np.eye(4) if part.to_rest is None else part.to_rest[j] for j in used]
        self._slot_joints, self._to_rest = np.array(joints), np.array(to_rest, np.float32)

    @cached_property
    def rest(self) -> np.ndarray:
        """(3, vertices)"""
        still = np.broadcast_to(np.eye(4, 3, dtype=np.float32), (len(self.joints), 4, 3))
        return self._skinned(self._stored, still)[0]

    def atlas(self, pixels_per_metre: float) -> Atlas:
        a, b, c = self.rest.T[self.faces] * pixels_per_metre
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
        faces = [part.mesh.faces for part in self.parts]
        totals = np.add.reduceat(areas, np.cumsum([0, *map(len, faces[:-1])]))
        return build_atlas(
            [part.paint for part in self.parts], faces, self._counts, totals.tolist()
        )

    def poses(self, motion: Motion) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each frame: vertices and normals, both (3, vertices), and its `moves`."""
        stored = self._stored.copy()
        weights = self.morph_weights(motion.channels[FACE]) if FACE in motion.channels else {}
        morphs = list(self._morphs(weights))
        for first in range(0, len(motion), _BLOCK):
            for frame, moves in enumerate(self.moves(motion[first : first + _BLOCK]), first):
                for moved, shapes, amounts in morphs:
                    stored[0][:, moved] = (amounts[frame] @ shapes).reshape(3, -1)
                yield *self._skinned(stored, moves), moves

    def _morphs(
        self, weights: dict[str, np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each part with a face: the vertices that move, their shapes, and (frames, shapes).

        A shape is 3 * vertices long. The first is the neutral one, and the others are offsets.
        """
        for part, start in zip(self.parts, self._starts, strict=True):
            if names := [name for name in part.mesh.morphs if name in weights]:
                shapes = np.array([part.mesh.vertices, *(part.mesh.morphs[n] for n in names)], "f")
                moved = np.flatnonzero(shapes[1:].any((0, 2)))
                amounts = [np.ones_like(weights[names[0]]), *(weights[name] for name in names)]
                rows = shapes[:, moved].swapaxes(1, 2).reshape(len(shapes), -1)
                yield start + moved, rows, np.array(amounts, np.float32).T.copy()

    def _skinned(self, stored: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matrices = (self._to_rest @ moves.take(self._slot_joints, 0)).reshape(-1, 12).T
        blended = np.empty((12, stored.shape[2]), np.float32)
        for vertices, slots, weights in self._runs:
            np.matmul(matrices[:, slots], weights, out=blended[:, vertices])
        points, normals = np.einsum("siv,ikv->skv", stored, blended[:9].reshape(3, 3, -1))
        lengths = np.sqrt(np.einsum("kv,kv->v", normals, normals))
        return points + blended[9:], normals / np.maximum(lengths, 1e-20)


def plain_paint(colour: Sequence[int]) -> Paint:
    return Paint([*(value / 255 for value in colour), 1])


@cache
def mannequin_figure() -> Figure:
    parts = [Part(mesh, plain_paint(COLOURS[name])) for name, mesh in mannequin().items()]

    def weights(face: np.ndarray) -> dict[str, np.ndarray]:
        return {name: face[:, at] for name, at in SHAPE.items() if face[:, at].any()}

    return Figure(parts, T_POSE, JOINT["hips"], JOINT["head"], skinning_transforms, weights)
