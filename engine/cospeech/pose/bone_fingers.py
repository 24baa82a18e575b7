"""Find the fingers among the chains of joints that hang from a hand."""

import math
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from cospeech.pose.arm_ik import unit
from cospeech.pose.bone_names import FINGER_BONES
from cospeech.pose.bone_tree import BoneTree

Chain = list[int]  # joints from the wrist outwards, without the wrist
_ACROSS = ["Index", "Middle", "Ring", "Little"]


def gather_fingers(tree: BoneTree, forearm: int, hand: int) -> None:
    """Hang from the hand the fingers that are named for its side, but hang from something else."""
    if not (side := tree.hints[forearm].side):
        return
    for finger in FINGER_BONES:
        joints = sorted(tree.named(finger, side), key=lambda joint: tree.hints[joint].number or 0)
        joints = [j for j in joints if tree.distance(hand, j) < 1.5 * tree.distance(forearm, hand)]
        if not tree.moves(hand, np.array(joints, int)).any():
            for parent, joint in pairwise([hand, *joints]):
                tree.hang(joint, parent)


def finger_chains(tree: BoneTree, forearm: int, hand: int) -> tuple[dict[str, Chain], list[Chain]]:
    """By finger, its chain; and the chains that have no name to tell which finger they are.

    The thumb is among the former, since its place tells it.
    """
    named: dict[str, Chain] = {}
    unnamed = []
    for chain in _chains(tree, hand):
        if finger := _finger_named(tree, chain):
            named.setdefault(finger, chain)
        elif not any(tree.hints[joint].parts for joint in chain) and _turning(tree, hand, chain):
            unnamed.append(chain)
    # What a hand holds, and the joints that correct its skin, are unlike its fingers.
    if unnamed:
        best = [*named.values(), *unnamed][:5]
        usual, joints = np.median([_reach(tree, hand, c) for c in best]), min(2, len(best[0]))
        unlike = {c[-1]: abs(math.log(_reach(tree, hand, c) / usual)) for c in unnamed}
        unnamed = [c for c in unnamed if len(c) >= joints and unlike[c[-1]] < 0.75]
        unnamed.sort(key=lambda c: (not tree.skinned[c].any(), -min(len(c), 3), unlike[c[-1]]))
        unnamed = unnamed[: 5 - len(named)]
    # A bone of the palm that two fingers share belongs to neither.
    chains = [*named.values(), *unnamed]
    uses = Counter(joint for chain in chains for joint in chain)
    for chain in chains:
        chain[:] = [joint for joint in chain if uses[joint] == 1]
    if len(unnamed) == 1 and not named:
        # It is a mitten, or else only the hand's end, or a grip.
        return {}, unnamed if tree.skinned[_turning(tree, hand, unnamed[0])].sum() > 1 else []
    if unnamed and "Thumb" not in named:
        scores = _thumb_scores(tree, hand, chains)[len(named) :]
        if max(scores) > 0.75 or len(named) + len(unnamed) == 5:
            named["Thumb"] = unnamed.pop(int(np.argmax(scores)))
    return named, unnamed


def finger_bones(
    tree: BoneTree, hand: int, named: dict[str, Chain], unnamed: list[Chain], forward: np.ndarray
) -> dict[str, int]:
    """By humanoid name without its side. With no thumb, the index is the foremost finger."""
    chains = dict(named)
    if unnamed:
        middles = np.array([_middle(tree, hand, chain) for chain in unnamed])
        towards = _middle(tree, hand, named["Thumb"]) if "Thumb" in named else forward
        along = unit(middles.mean(0))
        # The knuckles lie in a row, which runs away from the thumb.
        knuckles = tree.places[[_phalanges(tree, hand, chain)[0] for chain in unnamed]]
        row = np.linalg.svd(knuckles - knuckles.mean(0))[2][0]
        row *= np.copysign(1, row @ (towards - (towards @ along) * along))
        free = [finger for finger in _ACROSS if finger not in named]
        free = ["Middle"] if len(unnamed) == 1 and len(free) == 4 else free  # a mitten
        chains |= zip(free, (unnamed[at] for at in np.argsort(-knuckles @ row)), strict=False)
    thumb = chains.pop("Thumb", [])
    chains = {finger: _phalanges(tree, hand, chain) for finger, chain in chains.items()}
    if thumb := thumb and _turning(tree, hand, thumb):
        numbered = [joint for joint in thumb if tree.hints[joint].number in (1, 2, 3)]
        # A fourth joint is a tip if the fingers have tips, and otherwise lies in the wrist.
        tipped = any(len(chain) > 3 for chain in chains.values())
        by_place = thumb[: max(3, len(thumb) - tipped)][-3:]
        is_named = len(numbered) == 3 and "Thumb" in tree.hints[numbered[0]].parts
        chains["Thumb"] = numbered if is_named else by_place
    return {
        name: joint
        for finger, chain in chains.items()
        for name, joint in zip(FINGER_BONES[finger], chain, strict=False)
    }


def has_tips(tree: BoneTree, hand: int, fingers: list[Chain]) -> bool:
    """Whether most of these fingers end in a fourth joint."""
    return sum(len(_phalanges(tree, hand, chain)) > 3 for chain in fingers) > len(fingers) / 2


def spare_fingers(tree: BoneTree, hand: int, bones: Collection[int]) -> list[int]:
    """The first joints of skinned chains of three or more, on the hand, that hold no bone."""
    return [
        child
        for child in tree.children[hand]
        if tree.sizes[child] > 2
        and {*bones}.isdisjoint(chain := [child, *tree.below(child)])
        and tree.skinned[_turning(tree, hand, chain)].sum() > 2
    ]


def _chains(tree: BoneTree, hand: int) -> list[Chain]:
    """The paths from the hand to its leaves that may be fingers, the likeliest first."""
    paths: dict[int, Chain] = {hand: []}
    for joint in tree.below(hand):
        paths[joint] = [*paths[tree.parents[joint]], joint]

    def merit(path: Chain) -> tuple[bool, int, int, float]:
        joints = _turning(tree, hand, path)
        named = sum(bool(_finger_named(tree, [joint])) for joint in joints)
        return (
            bool(tree.skinned[joints].any()),
            min(named, 3),
            len(joints),
            tree.distance(hand, path[-1]),
        )

    chains: list[Chain] = []
    leaves = [path for joint, path in paths.items() if path and not tree.children[joint]]
    for path in sorted(leaves, key=merit, reverse=True):
        other = max(chains, key=lambda chain: len({*chain} & {*path}), default=[])
        if shared := len({*other} & {*path}):
            # Fingers part in the palm. A branch that starts further out is a helper.
            way = _reach(tree, hand, path[:shared]) / (_reach(tree, hand, other) + 1e-9)
            own, rest = (len(_turning(tree, hand, chain[shared:])) for chain in (path, other))
            is_named = _finger_named(tree, path[shared:]) not in (None, _finger_named(tree, other))
            if not own or not (is_named or (way < 0.7 and own >= max(rest - (way < 0.4), 2))):
                continue
        if _turning(tree, hand, path):
            chains.append(path)
    return chains


def _finger_named(tree: BoneTree, chain: Chain) -> str | None:
    parts = (part for j in chain[::-1] if not tree.hints[j].helper for part in tree.hints[j].parts)
    return next((part for part in parts if part in FINGER_BONES), None)


def _turning(tree: BoneTree, hand: int, chain: Chain) -> Chain:
    """Without tips, helpers, and joints that sit on the one before them."""
    kept = [hand]
    near = 0.02 * max((tree.distance(hand, j) for j in chain if j < tree.count), default=0)
    for joint in chain:
        is_first = kept == [hand] and tree.hints[joint].number == 1 and _finger_named(tree, [joint])
        if is_first or (not tree.hints[joint].helper and tree.distance(kept[-1], joint) > near):
            kept.append(joint)
        elif len(kept) > 1 and not tree.hints[joint].helper and not _finger_named(tree, kept[-1:]):
            kept[-1] = joint if _finger_named(tree, [joint]) else kept[-1]
    named = [joint for joint in kept[1:] if _finger_named(tree, [joint])]
    # Of two joints with one number, the first only links the second to the hand.
    numbers = [tree.hints[joint].number for joint in named]
    if len(named) > 3 and numbers[0] == numbers[1] != numbers[2]:
        named = named[1:]
    return named if len(named) > 1 else kept[1:]


def _phalanges(tree: BoneTree, hand: int, chain: Chain) -> Chain:
    """From the knuckle on. A metacarpal starts nearer to the wrist than to the knuckle."""
    joints = _turning(tree, hand, chain) or chain[:1]
    spare = len(joints) - (3 if len(joints) > 3 or _finger_named(tree, joints[:1]) else 2)
    for at in range(spare, 0, -1):
        least = 1.3 if at == spare else 0.7  # A fourth joint is more often a tip.
        if tree.distance(joints[at - 1], joints[at]) > least * tree.distance(hand, joints[at - 1]):
            return joints[at:]
    return joints


def _reach(tree: BoneTree, hand: int, chain: Chain) -> float:
    return float(tree.walked[chain[-1]] - tree.walked[hand])


def _middle(tree: BoneTree, hand: int, chain: Chain) -> np.ndarray:
    """From the wrist to a point just past the knuckle, where curling has little effect."""
    walked = tree.walked[[hand, *chain]]
    half = walked[0] + 0.6 * (walked[-1] - walked[0])
    places = tree.places[[hand, *chain]] - tree.places[hand]
    return np.array([np.interp(half, walked, axis) for axis in places.T])


def _thumb_scores(tree: BoneTree, hand: int, chains: list[Chain]) -> np.ndarray:
    """A thumb points away from the other fingers, in radians, and is shorter than they are."""
    directions = unit(np.array([_middle(tree, hand, chain) for chain in chains]))
    cosines = np.vecdot(directions, unit(directions.sum(0) - directions))
    reaches = np.array([_reach(tree, hand, chain) for chain in chains])
    others = (reaches.sum() - reaches) / (len(chains) - 1)
    return np.arccos(cosines.clip(-1, 1)) + np.log(others / reaches)
