"""An avatar's triangles, and how its bones move them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.avatar import Avatar, node_transform
from cospeech.formats.face_fit import controls_of
from cospeech.formats.gltf_primitive import Primitive
from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig

_BLOCK = 64  # frames whose transforms are worked out at once


@dataclass(frozen=True, eq=False)
class AvatarMesh:
    """One primitive. Joints are indices into `avatar.rig.skeleton.joints`."""

    name: str  # its node's, or else its mesh's
    vertices: np.ndarray  # (n, 3) at rest, in the space of `avatar.rig.rest.positions()`
    faces: np.ndarray  # (m, 3), anticlockwise from outside
    joints: np.ndarray  # (n, k) that move each vertex
    weights: np.ndarray  # (n, k) of those joints; each row sums to 1
    node: int
    primitive: Primitive
    # The file may have bound its skin in another pose than the one that it rests in. So posing
    # starts from the stored vertices, which each joint's matrix takes to their place at rest.
    stored: np.ndarray  # (n, 3), with the morph targets at their default weights
    to_rest: np.ndarray  # (joints, 4, 4), which act on rows


def avatar_meshes(avatar: Avatar) -> list[AvatarMesh]:
    """Every primitive of the scene that is skinned, or hangs from a bone that moves."""
    with reading_meshes():
        return list(_meshes(avatar))


@contextmanager
def reading_meshes() -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError, OSError) as error:
        raise UserError(f"the avatar's mesh is damaged ({error!r}); export it again") from error


def posed_vertices(
    avatar: Avatar, meshes: Sequence[AvatarMesh], motion: Motion
) -> Iterator[list[np.ndarray]]:
    """For each frame, (n, 3) for each mesh. The face stays at rest."""
    body = Motion(motion.rotations, motion.root)
    for first in range(0, len(body), _BLOCK):
        for moves in joint_moves(avatar, body[first : first + _BLOCK]):
            yield [_skinned(m.stored, m.joints, m.weights, m.to_rest @ moves) for m in meshes]


def joint_moves(avatar: Avatar, motion: Motion) -> np.ndarray:
    """`rig_moves`, with the jaw and the eyes."""
    face = {}
    if FACE in motion.channels:
        face = avatar.face.bones.rotations(
            avatar.face.fit.bones, controls_of(motion.channels[FACE])
        )
    return rig_moves(avatar.rig, motion, face)


def rig_moves(
    rig: Rig, motion: Motion, others: Mapping[int, np.ndarray] | None = None
) -> np.ndarray:
    """(frames, joints, 4, 3): each takes a row `x y z 1` from the rest pose to the frame's.

    `others` holds local rotations (frames, 4) for joints that are not among the rig's `bones`.
    """
    turns, places = rig.local_transforms(motion)
    for joint, values in (others or {}).items():
        turns[:, joint] = values
    posed, rest = _matrices(turns, places), _matrices(rig.rest.rotations, rig.skeleton.offsets)
    parents = rig.skeleton.parents
    moves = np.linalg.inv(_chained(rest, parents)) @ _chained(posed, parents)
    return moves[..., :3].astype(np.float32)


def _matrices(turns: np.ndarray, places: np.ndarray) -> np.ndarray:
    matrices = np.zeros((*turns.shape[:-1], 4, 4))
    matrices[..., :3, :3] = quat.to_matrices(turns)
    matrices[..., 3, :3], matrices[..., 3, 3] = places, 1
    return matrices


def _chained(local: np.ndarray, parents: Sequence[int]) -> np.ndarray:
    """World matrices from local ones (..., joints, 4, 4), in place."""
    for joint, parent in enumerate(parents[1:], 1):
        local[..., joint, :, :] @= local[..., parent, :, :]
    return local


def _skinned(
    points: np.ndarray, joints: np.ndarray, weights: np.ndarray, matrices: np.ndarray
) -> np.ndarray:
    blended = (weights[:, None] @ matrices.reshape(-1, 12).take(joints, 0)).reshape(-1, 4, 3)
    return np.einsum("vi,vik->vk", points, blended[:, :3]) + blended[:, 3]


def _meshes(avatar: Avatar) -> Iterator[AvatarMesh]:
    document, parents = avatar.glb.document, avatar.rig.skeleton.parents
    joint_of = {node: joint for joint, node in enumerate(avatar.nodes)}
    world = np.r_[[np.eye(4)], node_matrices(document)[1][avatar.nodes[1:]]]
    scenes = document.get("scenes")
    roots = scenes[document.get("scene", 0)].get("nodes", []) if scenes else avatar.nodes
    moved = {*avatar.rig.bones.values(), *avatar.rig.carriers}
    shown, carried = [False], [False]
    for joint, index in enumerate(avatar.nodes[1:], 1):
        parent, node = parents[joint], document["nodes"][index]
        shown.append(shown[parent] or index in roots)
        carried.append(carried[parent] or joint in moved)
        if "mesh" not in node or not shown[joint]:
            continue
        mesh = document["meshes"][node["mesh"]]
        for primitive in (Primitive(avatar.glb, fields) for fields in mesh["primitives"]):
            is_skinned = "skin" in node and primitive.has("JOINTS_0")
            if not primitive.is_surface or not (is_skinned or carried[joint]):
                continue
            stored = _default_shape(primitive, node.get("weights") or mesh.get("weights", []))
            to_rest = world.copy()
            if is_skinned:
                skin = document["skins"][node["skin"]]
                bones = np.array([joint_of[bone] for bone in skin["joints"]])
                if "inverseBindMatrices" in skin:
                    unbind = avatar.glb.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
                    to_rest[bones] = unbind[: len(bones)] @ world[bones]
                slots, weights = _influences(primitive)
                joints = bones[slots]
            else:
                joints, weights = np.full((len(stored), 1), joint), np.ones((len(stored), 1), "f")
            to_rest, faces = to_rest.astype(np.float32), primitive.faces()
            if not len(faces):
                continue
            if faces.max() >= len(stored) or not np.isfinite(stored).all():
                raise ValueError("its triangles do not fit its vertices")
            if np.linalg.det(to_rest[joints[0, weights[0].argmax()]]) < 0:
                faces = faces[:, ::-1]  # A mirror turns the triangles inside out.
            name = str(node.get("name") or mesh.get("name", ""))
            vertices = _skinned(stored, joints, weights, to_rest[..., :3])
            yield AvatarMesh(
                name, vertices, faces, joints, weights, index, primitive, stored, to_rest
            )


def node_matrices(document: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """(nodes, 4, 4) in each one's parent's frame, and in the world. They act on rows."""
    nodes = document["nodes"]
    local = np.tile(np.eye(4), (len(nodes), 1, 1))
    for matrix, node in zip(local, nodes, strict=True):
        if "matrix" in node:
            matrix[:] = np.reshape(node["matrix"], (4, 4))
        else:
            matrix[3, :3], rotation, scale = node_transform(node)
            matrix[:3, :3] = scale[:, None] * quat.to_matrices(quat.normalised(rotation))
    world, children = local.copy(), {child for node in nodes for child in node.get("children", [])}
    waiting = [index for index in range(len(nodes)) if index not in children]
    for index in waiting:
        for child in nodes[index].get("children", []):
            world[child] = local[child] @ world[index]
            waiting.append(child)
    return local, world


def _default_shape(primitive: Primitive, morph_weights: Sequence[float]) -> np.ndarray:
    """(n, 3). Character makers often set a body's build with morph targets."""
    vertices = primitive.attribute("POSITION")
    for target, weight in enumerate(morph_weights[: len(primitive.fields.get("targets", []))]):
        if weight and (offsets := primitive.offsets(target)) is not None:
            vertices += weight * offsets
    return vertices.astype(np.float32)


def _influences(primitive: Primitive) -> tuple[np.ndarray, np.ndarray]:
    """(n, k) places in the skin's list of joints, and their weights."""
    sets = range(sum(name.startswith("JOINTS_") for name in primitive.fields["attributes"]))
    slots = np.hstack([primitive.attribute(f"JOINTS_{at}") for at in sets]).astype(np.intp)
    weights = np.hstack([primitive.attribute(f"WEIGHTS_{at}") for at in sets]).astype(np.float32)
    weights[~weights.any(1), 0] = 1  # Players give a vertex without weights to its first joint.
    slots[weights == 0] = 0  # Some tools leave any number in a slot that is not used.
    return slots, weights / weights.sum(1, keepdims=True)
