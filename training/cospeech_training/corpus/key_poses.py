"""Where each beat is made. Its dice choose the hands, the place, the palm and the hand's shape."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cospeech.perform.layers.ramp import smooth_step
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import solve_arm, unit
from cospeech_training.corpus import body
from cospeech_training.corpus.hands import finger_poses
from cospeech_training.corpus.library import Strokes


class Manner(NamedTuple):
    """A style. Styles blend by these numbers."""

    size: float  # of the strokes
    height: float  # of the hands' usual place, in metres above the elbow
    reach: float  # how far the places spread round that
    both_hands: float  # above 0.5, the other hand always joins in; below -0.5, it mostly waits


STYLES = {
    "natural": Manner(0.9, 0.05, 1.0, 0),
    "calm": Manner(0.27, -0.05, 0.27, -1),
    "lively": Manner(1.6, 0.1, 1.2, 1),
}


class Dice(NamedTuple):
    """What each of the hearing's dice decides. Each is (beats,) of -1, 0 or 1."""

    lead: np.ndarray  # the left hand, both, or the right
    other: np.ndarray  # the other hand hangs, waits at the waist, or follows
    energy: np.ndarray
    tired: np.ndarray  # with `resting`, lets the hands down in a long turn
    across: np.ndarray  # this and the next two move the hands' place
    high: np.ndarray
    ahead: np.ndarray
    palm: np.ndarray  # up, inwards or down
    shape: np.ndarray
    shape_kind: np.ndarray
    direction: np.ndarray  # of the stroke: outwards, down or forwards
    resting: np.ndarray
    step: np.ndarray  # these two are new for most beats, and vary the place and the head
    tilt: np.ndarray


@dataclass(frozen=True, eq=False)
class Beats:
    """All (beats,), but for the fingers' dice."""

    stress: np.ndarray
    arousal: np.ndarray
    spoken: np.ndarray  # 0 to 1, over the first seconds of a turn
    dice: Dice
    finger_dice: np.ndarray  # (beats, 2 hands, 8)


class Keys(NamedTuple):
    """One part of the body. Poses are (beats, joints, 3) rotation vectors."""

    ready: np.ndarray  # before the stroke
    bow: np.ndarray  # added at the stroke's middle
    struck: np.ndarray  # at its end
    raised: np.ndarray  # (beats,) False where the part rests


_STROKE_DIRECTIONS = unit(np.array([[0.75, -0.6, 0.15], [0.1, -1, 0.2], [0.1, -0.6, 0.8]]))
_WAITING = np.array([-0.025, -0.355, 0.215])  # a wrist at the waist, from its shoulder
_NEAREST, _FURTHEST = np.array([-0.025, -0.42, 0.21]), np.array([0.25, -0.05, 0.42])
_ALONG = np.array([-0.5, 0, 0.5])  # the three keys of a stroke: ready, its middle, and struck
_LONGEST_STROKE = 0.44  # metres


def stroke_lengths(beats: Beats, manner: Manner, intensity: float) -> np.ndarray:
    """(beats,) metres. A weak syllable gets next to none."""
    length = (0.3 + 0.6 * beats.stress) * beats.stress * (0.5 + beats.arousal)
    length *= manner.size * (1 + 0.42 * beats.dice.energy) * min(intensity, 0.5 + intensity / 2)
    return _LONGEST_STROKE * np.tanh(length / _LONGEST_STROKE)


def limb_keys(
    beats: Beats,
    side: int,
    manner: Manner,
    intensity: float,
    strokes: Strokes,
    rest: np.ndarray,
) -> Keys:
    """For the left limb, `side` -1, or for the right, 1, as if it were the left.

    `strokes` holds one real stroke for each beat, and `rest` is the left limb at rest.
    """
    dice = beats.dice
    share, raised = _roles(beats, side, manner)
    taking_part = np.minimum(share / 0.8, 1)
    length = share * stroke_lengths(beats, manner, intensity)
    swing = _ALONG[:, None] * length  # (keys, beats) metres from the stroke's middle
    spread = manner.reach * min(0.4 + 0.6 * intensity, 1.2) * (0.45 + 1.1 * beats.arousal)
    spread *= 1 + 0.25 * dice.energy

    height = manner.height + 0.16 * (beats.arousal - 0.5) + 0.045 * (intensity - 1)
    usual = np.stack(np.broadcast_arrays(0.02 + 0.045 * manner.reach, height - 0.28, 0.29), 1)
    chosen = np.stack([0.08 * dice.across, 0.08 * dice.high, 0.04 * dice.ahead], 1)
    step = np.stack([0.3 * dice.step, -0.12 * side * dice.tilt, 0 * dice.step], 1)
    place = usual + spread[:, None] * chosen + length[:, None] * step
    place = _WAITING + taking_part[:, None] * (place - _WAITING)
    path = swing[..., None] * strokes.direction
    path[1] += length[:, None] * strokes.bow
    # A long stroke is moved into the arm's range, so that it keeps its length.
    place = np.minimum(np.maximum(place, _NEAREST - path.min(0)), _FURTHEST - path.max(0))
    wrists = place + path

    # Through a stroke the palm turns up, and the hand drops a little.
    twist = taking_part * (34 * dice.palm * spread**0.5 - 22) - 45 * np.tanh(3 * swing)
    lift = np.broadcast_to(4 + taking_part * (9 + 8 * dice.palm + 6 * dice.high), swing.shape)
    drop = np.tanh(4 * swing) / 4
    arms = _solved(wrists.clip(_NEAREST, _FURTHEST), np.radians(twist), np.radians(lift), -drop)
    arms[:, :, 2] += 0.48 * drop[..., None] * strokes.flick
    shoulders = np.zeros((*swing.shape, 1, 3))
    shoulders[..., 0, 1] = -0.35 * (wrists[..., 2] - 0.2)  # It follows the hand forwards and up.
    shoulders[..., 0, 2] = 0.2 * (wrists[..., 1] + 0.36)
    shapes = (3 * dice.shape + dice.shape_kind + 4).astype(int)
    own_dice = beats.finger_dice[:, int(side > 0)]
    fingers = finger_poses(shapes, own_dice, share, min(manner.size, 1) ** 0.25, swing)

    poses = np.concatenate([rest[:1] + shoulders, arms, fingers], 2)
    lifted = raised * smooth_step(np.array(intensity), 0, 0.4)
    ready, middle, struck = rest + lifted[:, None, None] * (poses - rest)
    return Keys(ready, middle - (ready + struck) / 2, struck, raised)


def _roles(beats: Beats, side: int, manner: Manner) -> tuple[np.ndarray, np.ndarray]:
    """For each beat, this hand's share of the stroke, and whether it is raised at all."""
    dice, bias = beats.dice, round(manner.both_hands)
    other = np.clip(dice.other + bias, -1, 1 + min(bias, 0))
    leads = dice.lead != -side
    # A turn mostly opens with one hand, unless it is excited.
    opening = (beats.spoken < 0.3) & (beats.arousal + 0.2 * manner.both_hands < 0.62)
    alone = opening | (other == -1)
    leads &= ~(alone & (dice.lead == 0) & (side == 2 * dice.other + 1))
    other = np.where(opening, -1, other)
    strong = smooth_step(beats.stress, 0.38, 0.7)  # A strong beat draws the other hand in.
    following = np.where(other == 1, 0.5 + 0.4 * strong, 0.75 * strong * min(manner.size, 1))
    share = np.where(leads, 0.9 + 0.1 * np.abs(dice.lead), following)
    # Now and then a long turn goes on with the hands down, until something matters.
    rests = (dice.tired == 1) & (dice.resting == 1) & (beats.spoken > 0.9) & (beats.stress < 0.35)
    return share, (leads | (other >= 0)) & ~rests


def _solved(
    wrists: np.ndarray, twist: np.ndarray, lift: np.ndarray, deviation: np.ndarray
) -> np.ndarray:
    """(..., 3 joints, 3). The hand's angles are from a straight wrist with the thumb up."""
    elbow = np.zeros_like(wrists) + np.array([0.33, -1, -0.45])
    upper, lower, _ = np.moveaxis(solve_arm(wrists, wrists, elbow, elbow), -2, 0)
    forearm = quat.rotate(quat.multiply(upper, lower), np.array([1.0, 0, 0]))
    hinge = quat.rotate(upper, np.array([0.0, 1, 0]))
    cos, sin = np.cos(twist)[..., None], np.sin(twist)[..., None]
    back = cos * hinge + sin * quat.cross(forearm, hinge)
    fingers = forearm + lift[..., None] * back + deviation[..., None] * quat.cross(forearm, back)
    return quat.to_rotvec(solve_arm(wrists, fingers, -back, elbow))


def choose_strokes(beats: Beats, strokes: Strokes, rng: np.random.Generator) -> Strokes:
    """A real stroke for each beat, at random among those that go about the way of its die."""
    wanted = _STROKE_DIRECTIONS[beats.dice.direction.astype(int) + 1]
    scores = 7 * wanted @ strokes.direction.T
    chosen = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    return Strokes(*(values[chosen] for values in strokes))


def trunk_keys(beats: Beats, manner: Manner, intensity: float) -> Keys:
    """Offsets of the trunk and the head. They keep time even when the hands are still."""
    dice, force = beats.dice, 1.5 * beats.stress * (0.5 + beats.arousal) * manner.size**0.6
    turn = 3.5 * dice.lead + 1.5 * dice.across  # The leading shoulder comes forward.
    lean = 1.2 * dice.ahead + 4 * (beats.arousal - 0.5)
    along = np.array([-0.45, 0.55])[:, None]
    trunk = np.stack(np.broadcast_arrays(lean + 3 * along * force, turn, 1.1 * dice.palm), -1)
    trunk *= manner.reach**0.6 * min(intensity, 1.3)
    tilts = 3.2 * dice.step * (0.4 + force), 3.2 * dice.tilt * (0.4 + force) + 1.5 * dice.shape
    head = np.stack(np.broadcast_arrays(13 * along * force, *tilts), -1) * (0.55 + 0.45 * intensity)
    head -= 0.8 * trunk  # The face stays on the listener.
    parts = [trunk / 3] * len(body.TRUNK) + [head / 2] * len(body.HEAD)
    ready, struck = np.radians(np.stack(parts, 2))
    return Keys(ready, 0 * ready, struck, np.ones(len(ready), bool))
