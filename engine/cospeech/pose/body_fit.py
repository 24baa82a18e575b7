"""Fit the arms to an avatar: its hands touch what the mannequin's touch, and stay outside it.

Each frame is fitted by itself, so the result does not depend on how frames are batched. Arrays
start with (agents, frames). Axes are the world's, and places are from the hips.
"""

from typing import NamedTuple

import numpy as np

from cospeech.pose import skin
from cospeech.pose.arm_ik import unit
from cospeech.pose.build import (
    NORMALS,
    SOLID_JOINTS,
    Build,
    Posed,
    mannequin_build,
    posed,
    world_axes,
)
from cospeech.pose.fitted_arms import ARM_JOINTS, COLLAR_BONES, SIGNS, Arms, limited

# Contact. Only these of each hand's balls feel for it: the wrist, three knuckles and four tips.
_FEELERS = np.array([0, 4, 5, 13, 16, 17, 18, 20])
_FEELER_RADIUS = float(skin.MANNEQUIN.radii[:, _FEELERS].mean())
# A hand starts to follow the body, or the other hand, from this many metres away. Over a shorter
# range, it would have to hurry to a surface that is far from the mannequin's.
_BODY_RANGE, _HAND_RANGE = 0.45, 0.7
_FIRMNESS = 0.13  # a contact's weight at half of its range
_TOUCHING = 6  # the weight at which a hand counts as half touching
_LEAST_GAP = 0.05  # metres from a ball's middle to the skin, which a passing hand keeps
_SHIFTS = 0.14, 0.22  # metres, as `limited` takes them; a contact further off is given up
_BLUR = 0.03  # metres; it keeps one pair of points from counting infinitely

# Clearance.
_MARGIN = 0.003  # metres between a ball and a solid
_CUSHION = 0.012  # A ball starts to slow down this far from its margin.
_ROUNDING = 0.008  # The way out turns from one plane's normal to the next over this distance.
_ARM_RADII = np.array([0.9, 1.2], np.float32)  # the elbow's and forearm's, over the wrist's
_SWINGS = 0.05, 0.11  # metres, as `limited` takes them; a longer push could flip an elbow over
_ROUNDS = 3


class _Contacts(NamedTuple):
    shift: np.ndarray  # (..., 2, 3) how far each hand must move
    points: np.ndarray  # (..., 2, 1, 3) the place on each hand that is nearest to the body
    touching: np.ndarray  # (..., 2, 1) how firmly each hand touches the body, from 0 to 1
    together: np.ndarray  # (..., 1, 1) how firmly they touch each other


def fit_arms(rotations: np.ndarray, builds: Build) -> None:
    """Change the arms of (agents, frames, joints, 4) rotations in place, for `stacked` builds."""
    world = world_axes(rotations)
    avatar = posed(world[np.arange(len(world))[:, None], :, builds.carriers].swapaxes(1, 2), builds)
    contacts = _contacts(posed(world, mannequin_build()), avatar, builds)
    arms = Arms(rotations, world.take(COLLAR_BONES, 2), avatar, builds)
    wrists = arms.within_reach(arms.wrists + limited(contacts.shift, *_SHIFTS))
    # A hand that cannot keep its direction there turns about the point with which it touches.
    turn, origins = arms.turn_hands(wrists), arms.wrists[..., None, :]
    hands, points = (avatar.balls - origins) @ turn, contacts.points - origins
    wrists = arms.within_reach(wrists + contacts.touching * (points - points @ turn)[..., 0, :])

    balls = np.empty((*wrists.shape[:3], 2 + hands.shape[3], 3), np.float32)
    radii = np.empty(balls.shape[:-1], np.float32)
    radii[..., :2] = builds.radii[:, None, :, :1] * _ARM_RADII
    radii[..., 2:] = builds.radii[:, None] + _MARGIN
    radii[..., [1, skin.CUFF]] *= 1 - contacts.touching  # Forearms and sleeves give way to a touch.
    swing = np.zeros_like(wrists)
    for _ in range(_ROUNDS):
        balls[..., 0, :] = elbows = arms.elbows(wrists, swing)
        balls[..., 1, :], balls[..., 2:, :] = (elbows + wrists) / 2, wrists[..., None, :] + hands
        if (pushes := _pushes(balls, radii, avatar, builds)) is None:
            break
        # Nothing changes where there is no push, or a frame would depend on the rest of its batch.
        is_pushed = pushes.any((2, 3, 4), keepdims=True).reshape(*pushes.shape[:2], 1, 1)
        pushed = arms.within_reach(wrists + _joined(pushes[..., 1, :], contacts.together))
        swing = np.where(is_pushed, limited(swing + pushes[..., 0, :], *_SWINGS), swing)
        wrists = np.where(is_pushed, pushed, wrists)
    rotations[:, :, ARM_JOINTS] = arms.rotations(wrists, swing)


def _contacts(ours: Posed, avatar: Posed, builds: Build) -> _Contacts:
    """What keeps the mannequin's contacts on the avatar.

    Each pair of points that are near on the mannequin asks to lie the same way on the avatar, and
    the nearer it is, the more it counts (after Al-Asqhar et al. 2013, Relationship descriptors).
    """
    feelers = ours.balls.take(_FEELERS, 3)
    theirs = avatar.balls.take(_FEELERS, 3)
    body_weights, shares, felt_shares = _pairs(feelers, ours.felt[:, :, None], _BODY_RANGE)
    points = shares @ theirs
    gaps = shares @ feelers - felt_shares @ ours.felt[:, :, None]
    to_body = (gaps - (points - felt_shares @ avatar.felt[:, :, None]))[..., 0, :]
    # A hand that only passes the body may pass closer. Arms would stick out from wide hips if they
    # kept the mannequin's whole gap.
    away = unit(gaps[..., 0, :])
    slack = np.maximum(np.vecdot(gaps[..., 0, :], away) - _LEAST_GAP, 1e-6)
    outwards = np.maximum(np.vecdot(to_body, away), 0)
    to_body -= (slack * np.tanh(outwards / slack))[..., None] * away

    # Thicker hands meet with their joints further apart.
    thickness = builds.radii[..., _FEELERS].mean((1, 2)) / _FEELER_RADIUS
    moved = theirs - thickness[:, None, None, None, None] * feelers
    joined, left, right = _pairs(feelers[:, :, :1], feelers[:, :, 1:], _HAND_RANGE)
    gap = (right @ moved[:, :, 1:] - left @ moved[:, :, :1])[..., 0, :]

    # The least squares of these wishes for both hands, where staying put has a weight of 1.
    pulls = body_weights * to_body + joined * gap * SIGNS
    weights = 1 + body_weights
    others = weights[:, :, ::-1]
    shift = others * pulls + joined * pulls.sum(2, keepdims=True)
    shift /= weights * others + joined * (weights + others)
    touching, together = (weight / (_TOUCHING + weight) for weight in (body_weights, joined))
    return _Contacts(shift, points, touching, together)


def _pairs(points: np.ndarray, others: np.ndarray, far: float) -> tuple[np.ndarray, ...]:
    """The weight (..., 1) of the contact between two sets of (..., points, 3).

    Then, for each set, its points' shares in that contact (..., 1, points), which add up to 1.
    """
    squares = (-2 * points) @ others.mT
    squares += np.vecdot(points, points)[..., None] + _BLUR**2
    squares += np.vecdot(others, others)[..., None, :]
    nearness = np.reciprocal(squares, out=squares)  # It becomes the distance to the power of -8.
    np.square(np.square(nearness, out=nearness), out=nearness)
    by_point, by_other = nearness.sum(-1)[..., None, :], nearness.sum(-2)[..., None, :]
    total = by_point.sum(-1)
    closeness = np.maximum(far * total**0.125 - 1, 0)  # `far` over the least distance, less 1
    return _FIRMNESS * closeness**2, by_point / total[..., None], by_other / total[..., None]


def _pushes(
    balls: np.ndarray, radii: np.ndarray, avatar: Posed, builds: Build
) -> np.ndarray | None:
    """(..., 2, 2, 3) what takes each elbow, and each whole arm, out of the solids; None if nothing.

    `balls` is (..., 2, balls, 3): the elbow, the middle of the forearm, and then the hand's.
    """
    axes, origins = avatar.axes.take(SOLID_JOINTS, 2), avatar.joints.take(SOLID_JOINTS, 2)
    radii = radii.reshape(*radii.shape[:2], -1)
    shape = axes.shape[:2]
    local = axes.reshape(*shape, -1, 3) @ np.ascontiguousarray(balls.reshape(*shape, -1, 3).mT)
    local = local.reshape(*axes.shape[:-1], -1)  # (..., solids, 3, balls)
    local -= np.vecdot(axes, origins[..., None, :])[..., None]
    middles, sizes = builds.boxes[:, None, :, 0, :, None], builds.boxes[:, None, :, 1, :, None]
    outside = (np.abs(local - middles) - sizes).max(-2) - radii[:, :, None]
    agent, frame, solid, ball = np.nonzero(outside < _CUSHION)
    heights = local[agent, frame, solid, :, ball] @ NORMALS.T - builds.planes[agent, solid]
    height = heights.max(-1, initial=-np.inf)
    depth = radii[agent, frame, ball] - height
    if not len(hit := np.flatnonzero(depth > -_CUSHION)):
        return None
    agent, frame, solid, ball, depth = (each[hit] for each in (agent, frame, solid, ball, depth))
    shares = np.maximum(1 + (heights[hit] - height[hit, None]) / _ROUNDING, 0)
    normals = unit((shares * shares @ NORMALS)[:, None] @ axes[agent, frame, solid])[:, 0]
    depth = np.maximum(depth, 0) + np.maximum(_CUSHION - np.abs(depth), 0) ** 2 / (4 * _CUSHION)

    # Of several pushes, the deepest sets the size, and all of them the direction.
    side, ball = np.divmod(ball, balls.shape[-2])
    whose = np.ravel_multi_index((agent, frame, side, np.minimum(ball, 1)), (*balls.shape[:3], 2))
    weights = depth**3
    sums = np.zeros((2 * balls[..., 0, 0].size, 5), np.float32)
    np.add.at(sums, whose, weights[:, None] * np.c_[normals, depth, np.ones_like(depth)])
    sums = sums / (sums[:, 4:] + 1e-30)
    return (sums[:, :3] * sums[:, 3:4]).reshape(*balls.shape[:3], 2, 3)


def _joined(pushes: np.ndarray, together: np.ndarray) -> np.ndarray:
    """Hands that touch go together, mostly where the one that is pushed harder must go."""
    weights = np.vecdot(pushes, pushes)[..., None] + 1e-12
    shared = (weights * pushes).sum(2, keepdims=True) / weights.sum(2, keepdims=True)
    return pushes + together * (shared - pushes)
