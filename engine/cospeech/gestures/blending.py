"""Lay the gestures that are under way over the model's motion, for a whole batch at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cospeech.gestures import reaching
from cospeech.gestures.gesture import LIMB_JOINTS, LIMBS, TRUNK, Take, to_blendable
from cospeech.gestures.player import Play
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import unit
from cospeech.pose.humanoid import JOINT

_THIGHS = np.array([JOINT["leftUpperLeg"], JOINT["rightUpperLeg"]])


class _Span(NamedTuple):
    """The part of one play that falls within this step."""

    take: Take
    rows: slice  # of the poses that are being changed
    frames: np.ndarray  # of the take
    weights: np.ndarray  # (rows, columns)


def blend(
    rotations: np.ndarray,
    root: np.ndarray,
    playing: Sequence[tuple[int, int, Sequence[Play]]],
) -> None:
    """Change `rotations` (agents, frames, joints, 4) in place. `root` is (agents, frames, 3).

    `playing` holds an agent's index, the number of its first frame here, and its plays.
    """
    agents, frames, spans = _spans(playing, rotations.shape[1])
    if not spans:
        return
    poses = rotations[agents, frames].astype(float)
    _turn_trunk(poses, spans)
    if spans := [span for span in spans if any(span.take.grip)]:
        limbs = [span.take.limbs[span.frames] for span in spans]
        if any(span.take.anchored for span in spans):
            _solve_anchored(limbs, spans, poses, root[agents, frames])
        _mix_limbs(poses, spans, limbs)
    rotations[agents, frames] = poses


def _spans(
    playing: Sequence[tuple[int, int, Sequence[Play]]], count: int
) -> tuple[np.ndarray, np.ndarray, list[_Span]]:
    """The agent and the frame of each pose that changes, and the spans that change them."""
    agents: list[int] = []
    frames: list[int] = []
    spans = []
    for agent, first, plays in playing:
        covered = first  # this agent's frames before here have their rows already
        for play in plays:
            low, high = max(play.begin, first), min(play.end, first + count)
            if low >= high:
                continue
            fresh = range(max(low, covered) - first, high - first)
            agents += [agent] * len(fresh)
            frames += fresh
            covered = max(covered, high)
            rows = slice(len(frames) - covered + low, len(frames) - covered + high)
            # A take keeps its first pose until it starts, and its last one after it ends.
            lead, last = play.take.stroke - play.stroke, len(play.take.trunk) - 1
            shown = [min(max(frame + lead, 0), last) for frame in range(low, high)]
            weights = play.weights[low - play.begin : high - play.begin]
            spans.append(_Span(play.take, rows, np.array(shown), weights))
    return np.array(agents), np.array(frames), spans


def _turn_trunk(poses: np.ndarray, spans: list[_Span]) -> None:
    turns = np.zeros((len(poses), len(TRUNK), 4))
    for span in spans:
        turns[span.rows, :, :3] += span.weights[:, -1:, None] * span.take.trunk[span.frames]
    turns[..., 3] = np.sqrt(np.maximum(1 - np.vecdot(turns, turns), 0))
    poses[:, : len(TRUNK)] = quat.multiply(poses[:, : len(TRUNK)], turns)
    if turns[:, 0, 0].any():  # the thighs undo the hips' bend, so that the feet stay put
        poses[:, _THIGHS] = quat.multiply(quat.inverse(turns[:, :1]), poses[:, _THIGHS])


def _solve_anchored(
    limbs: list[np.ndarray], spans: list[_Span], poses: np.ndarray, root: np.ndarray
) -> None:
    """Solve, in one call, the arms in `limbs` that depend on the real pose."""
    on_head, aiming, head_arms, aiming_arms = [], [], [], []
    for span, limb in zip(spans, limbs, strict=True):
        if not (anchored := span.take.anchored):
            continue
        side, goals = anchored.side, anchored.goals[span.frames]
        flips = reaching.FLIP[side : side + 1].repeat(len(goals), 0)
        if anchored.target is None:
            away = 1 - span.weights[:, side * LIMB_JOINTS + 2]  # the forearm's weight
            on_head.append((goals, poses[span.rows, 4:6], flips, away))
            head_arms.append(limb[:, side])
        else:
            aiming.append((goals, anchored.target - root[span.rows], poses[span.rows, :4], flips))
            aiming_arms.append(limb[:, side])
    placed = []
    if on_head:
        placed.append(reaching.from_head(*map(np.concatenate, zip(*on_head, strict=True))))
    if aiming:
        goals, targets, back, flips = map(np.concatenate, zip(*aiming, strict=True))
        placed.append(reaching.from_aim(goals, reaching.seen_from_chest(targets, back) * flips))
    arms = head_arms + aiming_arms
    collar_bones = np.concatenate([arm[:, 0] for arm in arms])
    solved = reaching.solve_limbs(np.concatenate(placed), collar_bones)
    for arm in arms:
        arm[:, 1:4], solved = solved[: len(arm)], solved[len(arm) :]


def _mix_limbs(poses: np.ndarray, spans: list[_Span], limbs: list[np.ndarray]) -> None:
    """A weighted mean of each joint's rotations, in which the model has the weight that is left."""
    model = poses.take(LIMBS, 1)
    signs = to_blendable(model)
    mixed, taken = np.zeros(model.shape), np.zeros((*model.shape[:-1], 1))
    for span, limb in zip(spans, limbs, strict=True):
        weights = span.weights[:, :-1].reshape(-1, 2, LIMB_JOINTS, 1)
        if (give := span.take.elbow_give) is not None:
            limb[:, :, 2, 1] += give[span.frames] * (span.take.grip - weights[:, :, 2, 0])
        mixed[span.rows] += weights * limb
        taken[span.rows] += weights
    mixed = unit(mixed * signs + (1 - taken) * model)
    poses[:, LIMBS] = np.where(taken > 0, mixed, model)
