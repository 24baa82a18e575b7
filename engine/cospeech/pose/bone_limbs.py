"""Find a rig's arms and legs: two mirrored pairs of chains with a person's proportions.

Any three joints that hang from each other may be a limb. They are scored alone, then in pairs,
then as a body, and only the best go on to each next step. A score is like a log likelihood.
"""

from typing import NamedTuple

import numpy as np

from cospeech.pose.arm_ik import unit
from cospeech.pose.bone_names import ARM, LEG
from cospeech.pose.bone_tree import BoneTree

_MOST_STEPS = 7  # joints from one end of a bone to the other, which twist joints divide
_KEPT_LIMBS, _KEPT_TWINS, _KEPT_PAIRS = 200, 2000, 80
_NAME_WEIGHT = 4  # A name outweighs any one odd proportion, but not several.
_TINY = 1e-9


class _Pairs(NamedTuple):
    joints: np.ndarray  # (pairs, 2 limbs, 3 joints)
    scores: np.ndarray
    lengths: np.ndarray  # of one limb
    centres: np.ndarray  # (pairs, 3 joints, 3) midway between the two limbs
    across: np.ndarray  # (pairs, 3) the direction from one limb to the other


def find_limbs(tree: BoneTree) -> tuple[np.ndarray, np.ndarray] | None:
    """The joints of the arms and of the legs, each (2, 3). Their sides are in one order."""
    chains = _chains(tree)
    arms, legs = (_pairs(tree, *_limbs(tree, chains, limb), limb) for limb in (ARM, LEG))
    if not len(arms.joints) or not len(legs.joints):
        return None
    trunks = arms.centres[:, None, 0] - legs.centres[:, 0]  # (arm pairs, leg pairs, 3)
    up, down = unit(trunks), unit(legs.centres[:, 2] - legs.centres[:, 0])
    parallel = arms.across @ legs.across.T
    scores = arms.scores[:, None] + legs.scores
    scores -= 4 * np.log(arms.lengths[:, None])  # From here on, only legs gain by being long.
    scores -= 2 * _oddness(_length(trunks) / arms.lengths[:, None], 0.92, 0.3)
    scores -= 2 * _oddness(_length(trunks) / legs.lengths, 0.62, 0.4)
    each_down = unit(np.diff(tree.places[legs.joints[..., ::2]], axis=2)).mean((1, 2))
    scores -= 25 * (1 + np.vecdot(up, each_down)) + 8 * (1 - np.abs(parallel))
    lowest = (tree.places[tree.skinned] @ down.T).max(0) - np.vecdot(legs.centres[:, 2], down)
    scores -= 15 * np.clip(lowest / legs.lengths - 0.4, 0, 1)  # Little lies below the feet.
    # Long ears are like legs upside down. But heads are up, and roots are near the hips.
    scores += 20 * up[..., 1:].max(2)
    scores += 8 * (tree.walked[arms.joints[:, None, 0, 0]] > tree.walked[legs.joints[:, 0, 0]])
    scores -= 8 * (np.abs(np.vecdot(up, arms.across[:, None])) + np.abs(np.vecdot(up, legs.across)))
    shoulders, thighs = arms.joints[:, None, :, None, 0], legs.joints[None, :, None, :, 0]
    scores[(tree.moves(shoulders, thighs) | tree.moves(thighs, shoulders)).any((2, 3))] = -np.inf
    arm, leg = np.unravel_index(scores.argmax(), scores.shape)
    if scores[arm, leg] == -np.inf:
        return None
    return arms.joints[arm], legs.joints[leg, :: -1 if parallel[arm, leg] < 0 else 1]


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    return (
        np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
    )


def _oddness(ratios: np.ndarray, usual: float, spread: float) -> np.ndarray:
    """0 for the usual ratio. It grows only slowly far from that, since cartoons have any shape."""
    return 2 * np.log1p((np.log(ratios / usual + _TINY) / spread) ** 2 / 2)


def _chains(tree: BoneTree) -> tuple[np.ndarray, np.ndarray]:
    """Every possible limb (limbs, 3 joints), and the score that it has as an arm or a leg alike."""
    parents = np.array([*tree.parents, -1])
    above = [parents[:-1]]
    for _ in range(_MOST_STEPS - 1):
        above.append(parents[above[-1]])
    starts = np.transpose(above)  # (joints, steps): where a bone that ends at the joint may start
    lengths = _length(tree.places[:, None] - tree.places[starts])
    detours = (tree.walked[:, None] - tree.walked[starts]) / (lengths + _TINY) - 1
    # Twist joints lie along their bone. Of two readings, the one with fewer of them is likelier.
    passed = np.cumsum(np.diff(lengths, axis=1, prepend=0) > 0.02 * lengths, 1)
    costs = 2 * np.log1p(20 * np.abs(detours)) + 0.2 * passed
    valid = (starts > 0) & (lengths > _TINY)
    ends, lower = np.nonzero(valid[: tree.count])
    middles = starts[ends, lower]
    ratios = lengths[middles] / lengths[ends, lower, None]
    rows, upper = np.nonzero(valid[middles] & (ratios > 0.2) & (ratios < 5))
    ends, lower, middles = ends[rows], lower[rows], middles[rows]
    scores = 2 * np.log(lengths[middles, upper] + lengths[ends, lower])
    scores -= costs[middles, upper] + costs[ends, lower] + _oddness(ratios[rows, upper], 1.05, 0.2)
    # Where joints share a place, the highest is taken, since it moves whatever the others would.
    scores += 0.001 * upper
    return np.stack([starts[middles, upper], middles, ends], 1), scores


def _limbs(
    tree: BoneTree, chains: tuple[np.ndarray, np.ndarray], parts: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest arms or legs, with their scores."""
    joints, scores = chains
    for column, part in zip(joints.T, parts, strict=True):
        scores = scores + _NAME_WEIGHT * tree.votes(part, range(tree.count))[column]
    start, middle, end = tree.places[joints.T]
    ends = joints[:, 2]
    beyond = tree.walked[tree.farthest[ends]] - tree.walked[ends]
    beyond /= _length(middle - start) + _length(end - middle)
    short, long = (
        np.bincount(tree.parents[1:], tree.sizes[1:] > size, len(tree.parents)) for size in (1, 2)
    )
    # A hand or a foot is short, though a hand that has fingers may hold a sword.
    scores -= _oddness(np.maximum(beyond * (short[ends] < 4), 0.45), 0.45, 0.3)
    if parts == ARM:  # Fingers fan out from a hand, and not from an elbow.
        scores += np.interp(short[ends], [1, 3], [0, 3]) - 3 * (long[joints[:, 1]] > 2)
    else:  # A foot points away from its shin.
        foot = unit(tree.places[tree.farthest[ends]] - end)
        scores += 2 * np.minimum(_length(np.cross(foot, unit(end - middle))) / 0.6, 1)
        scores += 8 * unit(start - end)[:, 1:].max(1)  # Files are Y up or Z up.
        # A thigh turns off from the pelvis, while its twist joint goes straight on.
        before = tree.places[np.array(tree.parents)[joints[:, 0]]]
        scores -= 2 * (np.vecdot(unit(start - before), unit(middle - start)) > 0.99)
    best = _best(scores, _KEPT_LIMBS)
    return joints[best], scores[best]


def _pairs(
    tree: BoneTree, joints: np.ndarray, scores: np.ndarray, parts: tuple[str, ...]
) -> _Pairs:
    """The likeliest pairs of those limbs. Twins have bones of one length, in whatever pose."""
    places, starts = tree.places[joints], joints[:, 0]
    bones = _length(np.diff(places, axis=1))  # (limbs, 2)
    related = tree.moves(starts[:, None], starts)
    one, other = np.nonzero(np.triu(~(related | related.T)))
    sides = np.sign([sum(tree.hints[joint].side for joint in limb) for limb in joints.tolist()])
    scores = scores[one] + scores[other] - _NAME_WEIGHT * np.maximum(sides[one] * sides[other], 0)
    for lengths in bones.T.astype(np.float32):
        scores -= _oddness(lengths[one] / lengths[other], 1, 0.06)
    best = _best(scores, _KEPT_TWINS)
    one, other, scores = one[best], other[best], scores[best]
    lengths = (bones[one] + bones[other]).sum(1) / 2
    across, ends = places[one, 0] - places[other, 0], places[one, 2] - places[other, 2]
    scores -= 2 * _oddness(_length(across) / lengths, 0.65 if parts == ARM else 0.24, 0.4)
    across = unit(across + 1e-3 * ends)  # Both legs may start at one point.
    askew = _length(ends - np.vecdot(ends, across)[:, None] * across) / lengths
    scores -= 1.5 * np.log1p(askew / 0.05)
    best = _best(scores, _KEPT_PAIRS)
    pairs = np.stack([joints[one[best]], joints[other[best]]], 1)
    return _Pairs(pairs, scores[best], lengths[best], tree.places[pairs].mean(1), across[best])
