"""Make a user's character into a figure that the renderer can draw."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from cospeech.formats.avatar import Avatar
from cospeech.formats.avatar_mesh import (
    AvatarMesh,
    avatar_meshes,
    joint_moves,
    reading_meshes,
    rig_moves,
)
from cospeech.formats.face_fit import controls_of
from cospeech.formats.gltf_paint import Painter, with_vertex_colours
from cospeech.pose import rotations as quat
from cospeech.pose.face import FACE, FACE_NAMES, SHAPE
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE, Rig, at_rest
from cospeech.viewer.figure import Figure, Part, mannequin_figure
from cospeech.viewer.mesh import Mesh, vertex_normals
from cospeech.viewer.render import render_frames

_TELLING_SHAPES = ("jawOpen", "eyeBlinkLeft", "eyeBlinkRight", "eyeLookUpLeft", "eyeLookUpRight")
log = logging.getLogger(__name__)


def render_avatar(
    avatar: Avatar,
    motion: Motion,
    size: tuple[int, int] = (360, 480),
    yaw_degrees: float = 0,
    upper_body: bool = False,
    close_up: bool = False,
) -> Iterator[Image.Image]:
    """`render_frames`, with the avatar in the mannequin's place."""
    figure = avatar_figure(avatar)
    return render_frames(motion, size, yaw_degrees, upper_body, close_up=close_up, figure=figure)


def avatar_figure(avatar: Avatar) -> Figure:
    if not (meshes := avatar_meshes(avatar)):
        return rig_figure(avatar.rig)
    # Two frames: the face at rest, and with every control at its fullest.
    extremes = dict.fromkeys(controls_of(np.zeros((1, len(FACE_NAMES)))), np.array([0.0, 1.0]))
    ranges = avatar.face.weights(extremes)
    driven = {node: np.flatnonzero(full != rest) for node, (rest, full) in ranges.items()}
    painter, to_ours = Painter(avatar.glb), _to_our_axes(avatar.rig)
    with reading_meshes():
        parts = [_part(mesh, painter, driven.get(mesh.node, ()), to_ours) for mesh in meshes]
    if painter.unread:
        log.warning(
            "The preview lacks %d of the avatar's textures, which it cannot read.", painter.unread
        )

    def morph_weights(face: np.ndarray) -> dict[str, np.ndarray]:
        """Less the default weights, which the meshes have already."""
        return {
            f"{node}/{target}": change
            for node, weights in avatar.face.weights(controls_of(face)).items()
            for target, change in enumerate((weights - ranges[node][0]).T)
            if change.any()
        }

    figure = _figure(avatar.rig, parts, partial(joint_moves, avatar), morph_weights)
    figure.face = _find_face(figure)
    figure.has_expressions = figure.face is not None
    return figure


def _find_face(figure: Figure) -> tuple[np.ndarray, float] | None:
    """Frame what talks, blinks and looks about. Tall hair or ears make the head a poor guide."""
    values = np.zeros((2, len(FACE_NAMES)), np.float32)
    values[1, [SHAPE[name] for name in _TELLING_SHAPES]] = 0.7
    t_pose = replace(at_rest(HUMANOID)[np.zeros(2, int)], channels={FACE: values})
    (still, *_), (moved, *_) = figure.poses(t_pose)
    distances = np.linalg.norm(moved - still, axis=0)
    if distances.max() < 1e-4 * np.ptp(still[1]):
        return None
    points = figure.rest[:, distances > 0.05 * distances.max()]
    width, height, _ = np.ptp(points, axis=1)
    middle = (points.min(1) + points.max(1)) / 2 + (0, 0.1 * height, 0)
    return middle, float(max(2.1 * height, 2.2 * width, 0.13 * np.ptp(still[1])))


def rig_figure(rig: Rig) -> Figure:
    """For a rig with no mesh: the mannequin, stretched over its bones and moved by them."""
    to_ours = _to_our_axes(rig)
    to_t_pose = np.tile(np.eye(4), (len(rig.skeleton.joints), 1, 1))
    to_t_pose[..., :3] = rig_moves(rig, at_rest(HUMANOID))[0]
    places = np.c_[rig.rest.positions()[0], np.ones(len(to_t_pose))]
    places = np.einsum("ji,jik->jk", places, to_t_pose @ to_ours)[:, :3]
    fits = _stretches({name: places[bone] for name, bone in rig.bones.items()}, rig.scale)
    # A joint that the rig lacks moves with the nearest one above it.
    bones: list[int] = []
    for name, parent in zip(HUMANOID.joints, HUMANOID.parents, strict=True):
        bones.append(rig.bones[name] if name in rig.bones else bones[parent])
    to_rest = fits @ to_ours.T @ np.linalg.inv(to_t_pose[bones]) @ to_ours
    mannequin = mannequin_figure()
    parts = [replace(part, to_rest=to_rest) for part in mannequin.parts]

    def moves(motion: Motion) -> np.ndarray:
        return rig_moves(rig, motion)[:, bones]

    return _figure(rig, parts, moves, mannequin.morph_weights, bones)


def _stretches(places: dict[str, np.ndarray], scale: float) -> np.ndarray:
    """(humanoid's joints, 4, 4) that take the mannequin onto joints at these places in a T pose."""

    def spans(start: str, end: str) -> tuple[np.ndarray, np.ndarray]:
        return T_POSE[JOINT[end]] - T_POSE[JOINT[start]], places[end] - places[start]

    fits = np.tile(np.eye(4), (len(JOINT), 1, 1))
    for name, joint in JOINT.items():
        # Rigs place their spine's joints anywhere, so the trunk is stretched as one piece.
        if name in ("spine", "chest", "upperChest", "neck") or name not in places:
            fits[joint] = fits[HUMANOID.parents[joint]]
            continue
        children = [child for child in places if HUMANOID.parents[JOINT[child]] == joint]
        pairs = [spans(name, children[0])] if len(children) == 1 and "Foot" not in name else []
        if name == "hips":
            pairs = [spans("hips", "head"), spans("rightUpperArm", "leftUpperArm")]
        fits[joint, :3, :3] *= scale
        for ours, its in pairs:
            fits[joint, :3, :3] += np.outer(ours / (ours @ ours), its - scale * ours)
        fits[joint, 3, :3] = places[name] - T_POSE[joint] @ fits[joint, :3, :3]
    return fits


def _figure(
    rig: Rig,
    parts: list[Part],
    moves: Callable[[Motion], np.ndarray],
    morph_weights: Callable[[np.ndarray], dict[str, np.ndarray]],
    joints: Sequence[int] = (),
) -> Figure:
    """`moves` works in the rig's axes. It gives these of the rig's joints, or else all."""
    to_ours, joints = _to_our_axes(rig), joints or range(len(rig.skeleton.joints))
    # A file may rest posed, or with its hips at the origin. So the figure starts from a T pose.
    stand = np.tile(np.eye(4), (len(joints), 1, 1))
    stand[..., :3] = to_ours.T @ moves(at_rest(HUMANOID))[0] @ to_ours[:3, :3]
    from_stand = np.linalg.inv(stand) @ to_ours.T
    places = np.c_[rig.rest.positions()[0, joints], np.ones(len(joints))] @ to_ours
    return Figure(
        [
            replace(part, to_rest=stand if part.to_rest is None else part.to_rest @ stand)
            for part in parts
        ],
        np.einsum("ji,jik->jk", places, stand[..., :3]),
        joints.index(rig.bones["hips"]),
        joints.index(rig.bones["head"]),
        lambda motion: from_stand @ moves(motion) @ to_ours[:3, :3],
        morph_weights,
    )


def _part(mesh: AvatarMesh, painter: Painter, targets: Iterable[int], to_ours: np.ndarray) -> Part:
    primitive, faces = mesh.primitive, mesh.faces
    paint, kept = painter.paint(primitive), np.arange(len(mesh.stored))
    if primitive.has("COLOR_0") and not paint.texture:
        paint, kept, faces = with_vertex_colours(paint, primitive.attribute("COLOR_0"), faces)
    if primitive.has("NORMAL"):
        normals = primitive.attribute("NORMAL")
    else:
        normals = vertex_normals(mesh.stored, primitive.faces())
    morphs = {
        f"{mesh.node}/{target}": offsets[kept].astype(np.float32)
        for target in targets
        if (offsets := primitive.offsets(target)) is not None
    }
    arrays = (array[kept] for array in (mesh.stored, normals, mesh.joints, mesh.weights))
    vertices, normals, joints, weights = arrays
    return Part(
        Mesh(vertices, normals, joints, weights, faces, morphs), paint, mesh.to_rest @ to_ours
    )


def _to_our_axes(rig: Rig) -> np.ndarray:
    """(4, 4), which acts on rows."""
    matrix = np.eye(4, dtype=np.float32)
    matrix[:3, :3] = quat.to_matrices(quat.inverse(rig.axes))
    return matrix
