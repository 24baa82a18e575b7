"""Fit the arms to an avatar: its hands touch what the mannequin's touch, and stay outside it.

Each frame is fitted by itself, so the result does not depend on how frames are batched. Arrays
start with (agents, frames). Axes are the world's, and places are from the hips.
"""

from typing import NamedTuple

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose import skin
from cospeech.pose.arm_ik import LONGEST, MIRROR, solve_arm, unit
from cospeech.pose.build import NORMALS, SOLID_JOINTS, Build, mannequin_build
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES

_COLLAR_BONES = np.array([JOINT[side + "Shoulder"] for side in SIDES])
_ARMS = _COLLAR_BONES[:, None] + (1, 2, 3)  # the upper arms, forearms and hands
_PARENTS = np.array(HUMANOID.parents)
_FLIP = np.array([[1, 1, 1], [-1, 1, 1]], np.float32)[:, None]  # makes a right arm a left one
_TO_SIDES = np.stack([np.ones(4), MIRROR])[:, None]

# Contact. Only some of each hand's balls feel for it, and only the front and sides are felt.
_FEELERS = np.array([0, 4, 5, 13, 16, 17, 18, 20])
_FELT = np.arange(-skin.AROUND // 4, skin.AROUND // 4 + 1)
_NEAR_BODY = 0.075  # metres between two points, at which they count as much as the plain pose does
_NEAR_HAND = 0.075
_BLUR = 0.03  # metres; it keeps one pair of points from counting infinitely

# Clearance.
_MARGIN = 0.003  # metres between a ball and a solid
_CUSHION = 0.012  # A ball starts to slow down this far from its margin.
_ROUNDING = 0.008  # The way out turns from one plane's normal to the next over this distance.
_ARM_RADII = np.array([0.9, 1.2], np.float32)  # the elbow's and forearm's, over the wrist's
_ELBOW_LEVER = 0.15  # An elbow that is pushed this far swings round by 45 degrees.
_ROUNDS = 3


class _Posed(NamedTuple):
    axes: np.ndarray  # (..., joints, 3, 3) as rows
    joints: np.ndarray  # (..., joints, 3)
    balls: np.ndarray  # (..., 2, balls, 3)
    felt: np.ndarray  # (..., points, 3) the points of the rings that a hand may touch


def fit_arms(rotations: np.ndarray, builds: Build) -> None:
    """Change the arms of (agents, frames, joints, 4) rotations in place, for `stacked` builds."""
    world = _world_axes(rotations)
    carried = np.take_along_axis(world, builds.carriers[:, None, :, None, None], 2)
    avatar = _posed(carried, builds)
    shift, together = _keep_contacts(_posed(world, mannequin_build()), avatar, builds)
    arms = _Arms(avatar, builds)
    wrists = arms.within_reach(arms.wrists + shift)
    swing = np.zeros_like(shift)
    for _ in range(_ROUNDS):
        hands = avatar.balls + (wrists - arms.wrists)[..., None, :]
        elbows = arms.elbows(wrists, swing)
        balls = np.concatenate([np.stack([elbows, (elbows + wrists) / 2], -2), hands], -2)
        if (pushes := _pushes(balls, avatar, builds)) is None:
            break
        swing += pushes[..., 0, :]
        wrists = arms.within_reach(wrists + _joined(pushes[..., 1, :], together))
    arms.solve(rotations, world[..., _COLLAR_BONES, :, :], wrists, swing)


def _levels() -> tuple[list[np.ndarray], np.ndarray]:
    """The joints at each depth below the hips, and (joints, joints) ones along each one's chain."""
    chains = np.eye(len(JOINT), dtype=np.float32)
    for joint, parent in enumerate(HUMANOID.parents[1:], 1):
        chains[joint] += chains[parent]
    depths = chains.sum(1)
    return [np.flatnonzero(depths == depth) for depth in np.unique(depths)[1:]], chains


_LEVELS, _CHAINS = _levels()


def _world_axes(rotations: np.ndarray) -> np.ndarray:
    axes = quat.to_matrices(rotations).astype(np.float32)
    for joints in _LEVELS:
        axes[:, :, joints] = axes.take(joints, 2) @ axes.take(_PARENTS[joints], 2)
    return axes


def _posed(axes: np.ndarray, builds: Build) -> _Posed:
    joints = _CHAINS @ (builds.offsets[:, None, :, None] @ axes.take(_PARENTS, 2))[..., 0, :]
    balls = (builds.balls[:, None, :, :, None] @ axes.take(skin.BALL_JOINTS, 2))[..., 0, :]
    felt = builds.rings[:, None, :, _FELT] @ axes.take(skin.RING_JOINTS, 2)
    felt += joints.take(skin.RING_JOINTS, 2)[..., None, :]
    balls += joints.take(skin.BALL_JOINTS, 2)
    return _Posed(axes, joints, balls, felt.reshape(*axes.shape[:2], -1, 3))


def _keep_contacts(ours: _Posed, avatar: _Posed, builds: Build) -> tuple[np.ndarray, np.ndarray]:
    """How far each hand must move (..., 2, 3), and how firmly the two are joined (..., 1, 1).

    Each pair of points that are near on the mannequin asks to lie the same way on the avatar, and
    the nearer it is, the more it counts (after Al-Asqhar et al. 2013, Relationship descriptors).
    """
    feelers = ours.balls.take(_FEELERS, 3)
    moved = avatar.balls.take(_FEELERS, 3) - feelers
    to_body = _nearness(feelers, ours.felt[:, :, None], _NEAR_BODY)  # (..., 2, feelers, points)
    by_feeler = to_body.sum(-1)[..., None, :]
    pulls = to_body.sum(-2) @ (avatar.felt - ours.felt) - (by_feeler @ moved)[..., 0, :]
    weights = 1 + by_feeler.sum(-1)

    # Thicker hands meet with their joints further apart.
    thicker = builds.radii.mean((1, 2)) / mannequin_build().radii.mean() - 1
    moved -= thicker[:, None, None, None, None] * feelers
    to_hand = _nearness(feelers[:, :, 0], feelers[:, :, 1], _NEAR_HAND)
    joined = to_hand.sum((-2, -1), keepdims=True)
    gap = to_hand.sum(-2)[..., None, :] @ moved[:, :, 1]
    gap -= to_hand.sum(-1)[..., None, :] @ moved[:, :, 0]
    # The least squares of these wishes, for both hands at once, in closed form.
    pulls += gap * _FLIP[:, 0, :1]
    others = weights[:, :, ::-1]
    shift = others * pulls + joined * pulls.sum(2, keepdims=True)
    return shift / (weights * others + joined * (weights + others)), joined / (10 + joined)


def _nearness(points: np.ndarray, others: np.ndarray, scale: float) -> np.ndarray:
    """(..., points, others): 1 for a pair `scale` apart, falling with the eighth power."""
    squares = (-2 * points) @ others.mT
    squares += np.vecdot(points, points)[..., None] + _BLUR**2
    squares += np.vecdot(others, others)[..., None, :]
    nearness = np.divide(scale**2 + _BLUR**2, squares, out=squares)
    return np.square(np.square(nearness, out=nearness), out=nearness)


def _pushes(balls: np.ndarray, avatar: _Posed, builds: Build) -> np.ndarray | None:
    """(..., 2, 2, 3) what takes each elbow, and each whole arm, out of the solids; None if nothing.

    `balls` is (..., 2, balls, 3): the elbow, the middle of the forearm, and then the hand's.
    """
    axes, origins = avatar.axes.take(SOLID_JOINTS, 2), avatar.joints.take(SOLID_JOINTS, 2)
    radii = np.concatenate([builds.radii[..., :1] * _ARM_RADII, builds.radii + _MARGIN], -1)
    radii = radii.reshape(len(radii), -1)
    flat = balls.reshape(*balls.shape[:2], 1, -1, 3)
    local = axes @ (flat - origins[..., None, :]).mT  # (..., solids, 3, balls)
    middles, sizes = builds.boxes[:, None, :, 0, :, None], builds.boxes[:, None, :, 1, :, None]
    outside = (np.abs(local - middles) - sizes).max(-2) - radii[:, None, None]
    agent, frame, solid, ball = np.nonzero(outside < _CUSHION)
    heights = local[agent, frame, solid, :, ball] @ NORMALS.T - builds.planes[agent, solid]
    height = heights.max(-1, initial=-np.inf)
    depth = radii[agent, ball] - height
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


class _Arms:
    """An avatar's two arms, as they were before the fit. Vectors are (..., 2, 3)."""

    def __init__(self, avatar: _Posed, builds: Build) -> None:
        self._shoulders, self.wrists = (avatar.joints.take(_ARMS[:, at], 2) for at in (0, 2))
        self._hinges = avatar.axes.take(_ARMS[:, 0], 2)[..., 1, :] * _FLIP[:, 0, :1]
        self._hands = avatar.axes.take(_ARMS[:, 2], 2)
        self._bones = np.abs(builds.offsets[..., 0].take(_ARMS[:, 1:], 1))[:, None]
        self._upper, self._lower = self._bones[..., :1], self._bones[..., 1:]
        # An elbow would snap through its last degrees, so the fit opens it little further.
        reach = _length(self.wrists - self._shoulders)
        self._easy = np.maximum(reach, 0.94 * (self._upper + self._lower))
        self._spare = np.maximum(LONGEST * (self._upper + self._lower) - self._easy, 1e-6)

    def within_reach(self, wrists: np.ndarray) -> np.ndarray:
        reach = wrists - self._shoulders
        distance = _length(reach)
        excess = np.maximum(distance - self._easy, 0)
        return wrists - reach / distance * (excess - self._spare * np.tanh(excess / self._spare))

    def _poles(self, along: np.ndarray, swing: np.ndarray) -> np.ndarray:
        """Where each elbow sticks out, across the line from the shoulder to the wrist."""
        poles = quat.cross(self._hinges, along) + swing / _ELBOW_LEVER
        return unit(poles - along * np.vecdot(poles, along)[..., None])

    def elbows(self, wrists: np.ndarray, swing: np.ndarray) -> np.ndarray:
        distance = _length(wrists - self._shoulders)
        along = (wrists - self._shoulders) / distance
        ahead = (distance + (self._upper**2 - self._lower**2) / distance) / 2
        aside = np.sqrt(np.maximum(self._upper**2 - ahead**2, 0))
        return self._shoulders + ahead * along + aside * self._poles(along, swing)

    def solve(
        self, rotations: np.ndarray, parents: np.ndarray, wrists: np.ndarray, swing: np.ndarray
    ) -> None:
        """Put the wrists there, in place. Each hand keeps its direction, as far as it can bend.

        The solver gives a slightly different arm even for the present goals, so only its change
        is taken. `parents` holds the axes of the collar bones.
        """
        reach = np.stack([self.wrists, wrists]) - self._shoulders
        goals = np.empty((*reach.shape[:-1], 4, 3))
        goals[..., 0, :] = reach
        goals[..., 1, :] = self._hands[..., 0, :] * _FLIP[:, 0, :1]
        goals[..., 2, :] = -self._hands[..., 1, :]
        goals[..., 3, :] = self._poles(unit(reach), np.stack([0 * swing, swing]))
        goals = goals @ parents.mT * _FLIP
        bones = np.broadcast_to(self._bones, (*reach.shape[:-1], 2))
        before, after = solve_arm(*(goals[..., row, :] for row in range(4)), bones) * _TO_SIDES
        change = quat.multiply(after, quat.inverse(before))
        rotations[:, :, _ARMS] = quat.multiply(change, rotations[:, :, _ARMS])


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
