"""Figures over a set of trials. docs/evaluation.md defines each."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from cospeech.pose import measures
from cospeech.pose.humanoid import FINGERS, JOINT
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS
from cospeech_training.data.accents import accents, runs, speaking
from cospeech_training.evaluation import kinematics

Figures = dict[str, float]
Performance = tuple[np.ndarray, Motion]  # the speech's loudness levels, and the motion for it

_HEAD = [JOINT["head"]]
_STARTED = 15  # arm speed, degrees a second
_SETTLED = 10
_ALIGNMENT_FRAMES = 3  # the width of the match between a stroke's end and an accent


def spoken_parts(performances: Sequence[Performance]) -> list[Motion]:
    """Each motion from its first phrase to its last."""
    spans = (runs(speaking(levels)) for levels, _ in performances)
    return [m[s[0, 0] : s[-1, 1]] for s, (_, m) in zip(spans, performances, strict=True)]


def during_speech(performances: Sequence[Performance]) -> Figures:
    spoken = np.concatenate([speaking(levels) for levels, _ in performances])
    motions = [motion for _, motion in performances]
    positions = [motion.positions() for motion in motions]
    spreads = [
        measures.wrist_spread(places[speaking(levels)])
        for places, (levels, _) in zip(positions, performances, strict=True)
    ]

    def mean(per_frame: list[np.ndarray]) -> float:
        return float(np.concatenate(per_frame)[spoken].mean())

    arm_speed = mean([measures.speed(motion) for motion in motions])
    inside = np.concatenate([kinematics.hand_clearance(motion) < 1 for motion in motions])
    return {
        "arm speed, deg/s": arm_speed,
        "roughness": mean([measures.arm_jolt(motion) for motion in motions]) / arm_speed,
        "largest step, deg": max(map(measures.largest_arm_step, motions)),
        "wrist spread, cm": float(np.mean(spreads)),
        "finger speed, deg/s": mean([measures.speed(motion, FINGERS) for motion in motions]),
        "head speed, deg/s": mean([measures.speed(motion, _HEAD) for motion in motions]),
        "feet, cm/s": float(np.mean(list(map(measures.foot_speed, positions)))),
        "hands in torso, %": 100 * float(inside.mean()),
    }


def reaction(performances: Sequence[Performance]) -> Figures:
    """For speech between silences."""
    starts, settles = [], []
    for levels, motion in performances:
        phrases = runs(speaking(levels))
        first, end = phrases[0, 0], phrases[-1, 1]
        speed = measures.speed(motion)
        starts.append(np.append(speed[first:] > _STARTED, True).argmax() / FPS)
        moving = np.flatnonzero(uniform_filter1d(speed, 5)[end:] >= _SETTLED)
        settles.append((moving[-1] + 1) / FPS if len(moving) else 0)
    return {
        "start, median ms": 1000 * float(np.median(starts)),
        "settling, median s": float(np.median(settles)),
        "settling, worst s": float(np.max(settles)),
    }


def listening(performances: Sequence[Performance], shifts: int = 200) -> Figures:
    """How near stroke ends lie to accents, against the same with the speech shifted in time.

    Silences are cut out first, or merely moving during speech would count as listening.
    """
    totals, count = np.zeros(1 + shifts), 0
    for levels, motion in performances:
        spoken = speaking(levels)
        distance = np.abs(np.arange(len(levels))[:, None] - accents(levels)).min(1, initial=FPS)
        match = np.exp(-0.5 * (distance[spoken] / _ALIGNMENT_FRAMES) ** 2)
        ends = kinematics.stroke_ends(motion)
        ends = (np.cumsum(spoken) - 1)[ends[spoken[ends]]]
        if len(match) > FPS:
            rng = np.random.default_rng(len(match))  # A recording heard twice is no new evidence.
            offsets = np.append(0, rng.integers(FPS // 2, len(match) - FPS // 2, shifts))
            totals += match[(ends + offsets[:, None]) % len(match)].sum(1)
            count += len(ends)
    own, shifted = totals[0] / max(count, 1), totals[1:] / max(count, 1)
    return {
        "beat alignment": own,
        "beat alignment, shifted": shifted.mean(),
        "listening, standard deviations": (own - shifted.mean()) / max(shifted.std(), 1e-9),
    }


def idling(motions: Sequence[Motion]) -> Figures:
    """The extremes of one-second means."""
    arms = np.concatenate([uniform_filter1d(measures.speed(m), FPS)[FPS:] for m in motions])
    everything = list(JOINT.values())
    body = np.concatenate([uniform_filter1d(measures.speed(m, everything), FPS) for m in motions])
    return {
        "idle arm speed, deg/s": float(arms.mean()),
        "idle arms, fastest second": float(arms.max()),
        "idle body, slowest second": float(body.min()),
    }
