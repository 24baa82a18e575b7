"""Measure an avatar's body from its mesh."""

import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.avatar import Avatar
from cospeech.formats.avatar_mesh import avatar_meshes, posed_vertices
from cospeech.pose import rotations as quat
from cospeech.pose import skin
from cospeech.pose.body import Body, all_joints, normalised
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.rig import Rig, at_rest, world_transforms
from cospeech.pose.skin import Skin

_T_POSE = at_rest(HUMANOID)
_TRUNK_JOINTS = [*range(JOINT["head"]), *(JOINT[side + "Shoulder"] for side in SIDES)]
_THIGH_JOINTS = [JOINT[side + "UpperLeg"] for side in SIDES]
# What reaches further than this many times a section's usual radius is a tail, a wing or a sword.
_APPENDAGE = 1.7
_BAND = 0.013  # metres above and below a ring that are cut too, so that no bulge slips between two
_SLEEVE = 2.5  # Skin that is this many wrist radii from the hand's bones is a sleeve.
_LEAST_VERTICES = 6  # for a ball's radius to be measured

log = logging.getLogger(__name__)


class Surface(NamedTuple):
    """Triangles in the T pose, in our axes."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3)
    owners: np.ndarray  # (n,) the humanoid joint that moves each vertex the most, or -1


def measure_rig(rig: Rig) -> Body:
    """For a skeleton with no mesh. The engine estimates its skin."""
    return Body.of(_joints(rig))


def measure_avatar(avatar: Avatar) -> Body:
    """From its skeleton alone, if it has no mesh that can be read."""
    try:
        surface = avatar_surface(avatar)
    except UserError as error:
        log.warning("The arms are fitted to the skeleton alone: %s", error)
        return measure_rig(avatar.rig)
    return measure_surface(_joints(avatar.rig), surface)


def measure_surface(places: dict[str, np.ndarray], surface: Surface) -> Body:
    """`places` holds the joints that go with the surface."""
    joints = all_joints(places, straighten=False)
    surface = surface._replace(vertices=normalised(surface.vertices, joints))
    places = {name: normalised(place, joints) for name, place in places.items()}
    if not len(surface.faces):
        return Body.of(places)
    joints = all_joints(places, straighten=False)
    rings = _rings(surface, joints, Body.of(places).laid_out()[1].rings)
    return Body.of(places, Skin(rings, *_hands(surface, joints, places)))


def avatar_surface(avatar: Avatar) -> Surface:
    rig, meshes = avatar.rig, avatar_meshes(avatar)
    joint_of = rig.moves_with()
    parts = [Surface(np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros(0, int))]
    count = 0
    for mesh, vertices in zip(meshes, next(posed_vertices(avatar, meshes, _T_POSE)), strict=True):
        strongest = np.take_along_axis(mesh.joints, mesh.weights.argmax(1)[:, None], 1)[:, 0]
        in_our_axes = vertices @ quat.to_matrices(rig.axes).T
        parts.append(Surface(in_our_axes, mesh.faces + count, joint_of[strongest]))
        count += len(vertices)
    return Surface(*map(np.concatenate, zip(*parts, strict=True)))


def _joints(rig: Rig) -> dict[str, np.ndarray]:
    """Where the rig's bones stand when it takes the humanoid's T pose, in our axes."""
    _, places = world_transforms(rig.skeleton, *rig.local_transforms(_T_POSE))
    places = places[0, list(rig.bones.values())]
    return dict(zip(rig.bones, quat.rotate(quat.inverse(rig.axes), places), strict=True))


def _rings(surface: Surface, joints: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """(rings, AROUND, 3). A ring that finds no skin keeps its estimate."""
    rings = estimate.copy()
    head = _edges(surface, [JOINT["head"]])
    chin, crown = _chin_and_crown(head, joints[JOINT["head"]], estimate[skin.HEAD, 0, 1])
    rings[..., 1] = skin.ring_heights(joints, chin, crown)[:, None]
    trunk = _edges(surface, _TRUNK_JOINTS + _THIGH_JOINTS)
    # A skirt or a coat may hang from the hips, and each side of it counts as that side's thigh.
    legs = _edges(surface, [JOINT["hips"], *_THIGH_JOINTS, *np.add(_THIGH_JOINTS, 1)])
    parts = trunk, head, legs[(legs[..., 0] > 0).any(1)], legs[(legs[..., 0] < 0).any(1)]
    bounds = np.tile([-np.inf, np.inf], (len(rings), 1))  # of X
    bounds[skin.THIGHS[0], 0] = bounds[skin.THIGHS[1], 1] = 0
    # In the T pose the shoulders run on into the arms, so the trunk is cut off at their joints.
    shoulders = joints[[JOINT["rightUpperArm"], JOINT["leftUpperArm"]], 0]
    bounds[np.flatnonzero(skin.RING_PLACES[skin.TRUNK] > 0.85)] = shoulders
    for part, edges in zip(skin.PARTS, parts, strict=True):
        low, high = edges[..., 1].min(1), edges[..., 1].max(1)
        for ring in part:
            height, band = rings[ring, 0, 1], _BAND * (part is not skin.HEAD)
            near = edges[(low < height + band) & (high > height - band)]
            points = np.concatenate([_cut(near, height + band * step) for step in (-1, 0, 1)])
            points[:, 0] = points[:, 0].clip(*bounds[ring])
            if len(points) >= _LEAST_VERTICES:
                rings[ring, :, ::2] = _outline(points, rings[ring, :, ::2].mean(0))
    return rings


def _edges(surface: Surface, owners: Sequence[int]) -> np.ndarray:
    """(edges, 2, 3) of the triangles that lie mostly on these joints."""
    faces = surface.faces[np.isin(surface.owners, owners)[surface.faces].sum(1) >= 2]
    return surface.vertices[faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)]


def _cut(edges: np.ndarray, level: float, axis: int = 1) -> np.ndarray:
    """(points, 2) where the edges cross a plane, in its two other axes."""
    start, end = edges[(edges[:, 0, axis] < level) != (edges[:, 1, axis] < level)].swapaxes(0, 1)
    share = (level - start[:, axis]) / (end[:, axis] - start[:, axis])
    return np.delete(start + share[:, None] * (end - start), axis, 1)


def _chin_and_crown(edges: np.ndarray, head: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """From the head's profile, which leaves out ears and the hair beside the face."""
    y, z = _cut(edges, head[0] + 1e-4, axis=0).T
    if len(y) < _LEAST_VERTICES:
        return np.polyval(np.polyfit(skin.RING_PLACES[skin.HEAD], heights, 1), [0, 1])
    lower = y < (head[1] + y.max()) / 2  # A hat's brim may reach further forward than the nose.
    in_front = z >= (head[2] + z[lower].max(initial=head[2])) / 2
    return np.array([y[in_front].min(initial=head[1]), y.max()])


def _outline(points: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """(AROUND, 2) on the convex outline of a section's (points, 2), without its appendages."""
    rays = skin.CIRCLE[:, ::2]
    distances = np.linalg.norm(points - guess, axis=1)
    furthest = np.zeros(skin.AROUND)
    np.maximum.at(furthest, ((points - guess) @ rays.T).argmax(1), distances)
    points = points[distances <= _APPENDAGE * np.median(furthest[furthest > 0])]
    # In its bounding box's units every section is roundish, so even turns find like places.
    middle, size = (points.max(0) + points.min(0)) / 2, np.ptp(points, axis=0) / 2 + 1e-4
    turns = np.linspace(0, 2 * np.pi, 3 * skin.AROUND, endpoint=False)
    normals = np.stack([np.sin(turns), np.cos(turns)])
    reaches = ((points - middle) / size @ normals).max(0)
    radii = (reaches / np.maximum(rays @ normals, 1e-6)).clip(0).min(1)
    return middle + size * radii[:, None] * rays


def _hands(
    surface: Surface, joints: np.ndarray, present: Collection[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Balls (2, balls, 3) and their radii. A hand that has no skin keeps the mannequin's."""
    balls, radii = skin.plain_hands(joints)
    for carriers, centres, sizes in zip(skin.BALL_JOINTS, balls, radii, strict=True):
        own = np.isin(surface.owners, carriers)
        if own.sum() < _LEAST_VERTICES:
            continue
        vertices, owners = surface.vertices[own], surface.owners[own]
        # Each ball's bone. All but the thumb's lie along X.
        is_thumb = np.isin(carriers, carriers[1:4])[:, None]
        bones = quat.normalised(HUMANOID.offsets[carriers] * np.where(is_thumb, 1, (1, 0, 0)))
        boneless = np.array([HUMANOID.joints[joint] not in present for joint in carriers])
        if boneless[skin.TIPS].all():  # A mitten's fingers are stretched to the length of its skin.
            wrist = centres[0]
            length, longest = (((at - wrist) @ bones[0]).max() for at in (vertices, centres))
            centres[boneless] = wrist + (centres[boneless] - wrist) * length / (longest + sizes[4])
        for tip in range(len(carriers))[skin.TIPS]:
            ahead = (vertices[owners == carriers[tip]] - joints[carriers[tip]]) @ bones[tip]
            if len(ahead):
                centres[tip] = joints[carriers[tip]] + (ahead.max() - sizes[tip]) * bones[tip]
        _measure_balls(vertices, centres, bones, sizes)
    return balls, radii


def _measure_balls(
    vertices: np.ndarray, centres: np.ndarray, bones: np.ndarray, radii: np.ndarray
) -> None:
    """Set each ball's radius from the skin that is nearest to it, and place the cuff."""
    nearest = (np.square(centres).sum(1) - 2 * vertices @ centres.T).argmin(1)
    across = np.linalg.norm(quat.cross(vertices - centres[nearest], bones[nearest]), axis=1)
    for ball in range(len(centres)):
        if (nearest == ball).sum() >= _LEAST_VERTICES:
            radii[ball] = np.quantile(across[nearest == ball], 0.75)
    sleeve = vertices[across > _SLEEVE * radii[0]]
    if len(sleeve) >= _LEAST_VERTICES:
        centres[skin.CUFF] = (sleeve.max(0) + sleeve.min(0)) / 2
        radii[skin.CUFF] = np.linalg.norm(sleeve - centres[skin.CUFF], axis=1).max()
