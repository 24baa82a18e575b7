"""Find the humanoid's joints in a rig, from its shape, with its names as hints."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cospeech.errors import UserError
from cospeech.pose.bone_fingers import Chain, finger_bones, finger_chains, gather_fingers, has_tips
from cospeech.pose.bone_limbs import find_limbs, unit
from cospeech.pose.bone_names import ARM, FINGER_BONES, LEG
from cospeech.pose.bone_tree import SIGNS, STATED, BoneTree
from cospeech.pose.humanoid import HUMANOID, SIDES
from cospeech_client.wire import Skeleton

_REQUIRED = ["hips", "head", *(side + part for side in SIDES for part in ARM + LEG)]
_NO_FRONT = (
    "no name, toe or thumb shows which way the rig faces. If it moves back to front, "
    "name its leftHand in a bone map (--bone-map)"
)


def find_bones(
    skeleton: Skeleton,
    places: np.ndarray,
    tips: Mapping[int, np.ndarray],
    stated: Mapping[str, int | None],
    skins: Sequence[Collection[int]],
) -> tuple[dict[str, int], list[str]]:
    """The rig's joint for each humanoid joint that it has, and warnings of what will stay still.

    `places` (joints, 3) and `tips` are positions at rest. `stated` wins over what is found.
    """
    known = {name: joint for name, joint in stated.items() if joint is not None}
    tree = BoneTree(skeleton, places, tips, known, skins)
    guessed, facing = (
        ({}, np.inf) if stated.keys() >= set(HUMANOID.joints) else _guessed(tree, known)
    )
    found = {
        n: j for n, j in guessed.items() if n not in stated and j not in known.values()
    } | known
    if missing := [name for name in _REQUIRED if name not in found]:
        raise _lacking(missing)
    bones = {name: int(found[name]) for name in HUMANOID.joints if name in found}
    return bones, _warnings(tree, bones) + [_NO_FRONT] * (abs(facing) < 0.2)


def _lacking(names: list[str]) -> UserError:
    return UserError(
        f"the rig lacks these bones: {', '.join(names)}; "
        "add them, or name them in a bone map (--bone-map)"
    )


def _guessed(tree: BoneTree, known: Mapping[str, int]) -> tuple[dict[str, int], float]:
    """The bones, and the evidence for which way they face."""
    if known.keys() >= set(_REQUIRED[2:]):
        limbs = np.array([[known[side + part] for part in ARM + LEG] for side in SIDES])
    elif found := find_limbs(tree):
        limbs = np.concatenate(found, 1)  # (2 sides, 6)
    else:
        parts = [(side, part) for side in SIDES for part in ARM + LEG]
        if 0 < len(unnamed := [s + p for s, p in parts if not tree.named(p, SIGNS[s])]) <= 6:
            raise _lacking(unnamed)
        raise UserError(
            "the rig's arms and legs were not found; it needs two of each, with three joints in a "
            "row. Export it in a T or A pose, or name its bones in a bone map (--bone-map)"
        )
    shoulders, thighs = tree.places[limbs[:, 0]], tree.places[limbs[:, 3]]
    up, across = unit(shoulders.mean(0) - thighs.mean(0)), unit(shoulders[0] - shoulders[1])
    for _, forearm, hand in limbs[:, :3].tolist():
        gather_fingers(tree, forearm, hand)
    hands = [finger_chains(tree, forearm, hand) for _, forearm, hand in limbs[:, :3].tolist()]
    forward = unit(np.cross(across, up))
    facing = _facing(tree, limbs, [named for named, _ in hands], forward)
    first_is_left = facing > 0
    forward *= 1 if first_is_left else -1
    tipped = has_tips(tree, limbs[0, 2], [*hands[0][0].values(), *hands[0][1]])
    bones = _trunk(tree, limbs, up, across, tipped)
    trunk = set(tree.path(bones["head"])) if "head" in bones else set()
    for at, side in enumerate(SIDES if first_is_left else SIDES[::-1]):
        own, other = limbs[at].tolist(), limbs[1 - at].tolist()
        parts = finger_bones(tree, own[2], *hands[at], forward)
        for part, joint, twin in zip(ARM + LEG, own, other, strict=True):
            # A joint that is named as another part cannot stand in for a missing one.
            meant, twins = tree.hints[joint].parts, tree.hints[twin].parts
            sure = meant.get(part, 0)
            if (
                sure >= max(meant.values(), default=0)
                or sure > twins.get(part, -1) - 0.1
                or twins[part] == STATED
            ):
                parts[part] = joint
        collar = [
            j for j in tree.path(own[0])[:-1] if j not in trunk and not tree.moves(j, other[0])
        ]
        if collar:
            parts["Shoulder"] = collar[tree.votes("Shoulder", collar).argmax()]
        parts |= _toes(tree, own[5], forward)
        bones |= {side + part: joint for part, joint in parts.items()}
    return bones, facing


def _facing(
    tree: BoneTree, limbs: np.ndarray, hands: list[dict[str, Chain]], forward: np.ndarray
) -> float:
    """Above 0 if the body faces this way, which puts the first of `limbs` on its left.

    Toes, thumbs and knees point forwards, and elbows backwards. Names decide unless those are
    clearly against them, as in a mirrored rig.
    """
    score = 0.0
    for sign, joints, fingers in zip(SIGNS.values(), limbs.tolist(), hands, strict=True):
        hints = [tree.hints[joint] for joint in joints]
        score += sign * np.sign(sum(hint.side for hint in hints))
        score += sign * sum(hint.side * STATED for hint in hints if STATED in hint.parts.values())
        shoulder, elbow, wrist, hip, knee, ankle = tree.places[joints]
        score += 1.6 * unit(tree.places[tree.farthest[joints[5]]] - ankle) @ forward
        score += np.clip(3 * (unit(knee - hip) - unit(ankle - knee)) @ forward, -0.3, 0.3)
        score -= np.clip((unit(elbow - shoulder) - unit(wrist - elbow)) @ forward, -0.2, 0.2)
        if thumb := fingers.get("Thumb"):
            score += 0.7 * unit(tree.places[thumb[-1]] - wrist) @ forward
    return float(score + 0.02 * forward @ (0, -1, 1))  # Most tools face +Z, and Blender faces -Y.


def _trunk(
    tree: BoneTree, limbs: np.ndarray, up: np.ndarray, across: np.ndarray, tipped: bool
) -> dict[str, int]:
    """The hips, spine, neck and head. In a `tipped` rig, a chain's last joint is no bone."""
    shoulders, pelvis = tree.places[limbs[:, 0]].mean(0), tree.places[limbs[:, 3]].mean(0)
    size = np.linalg.norm(shoulders - pelvis) + 1e-9
    places = (tree.places - shoulders) / size
    heights = places[: tree.count] @ up  # 0 at the shoulders, and -1 at the thighs
    joints = np.arange(tree.count)
    in_limb = tree.moves(limbs[:, [0, 3]].reshape(4, 1), joints).any(0)
    holds_limb = tree.moves(joints, limbs[:, [0, 3]].reshape(4, 1))
    fork = [joint for joint in tree.path(limbs[0, 0]) if holds_limb[:2, joint].all()][-1]

    options = np.flatnonzero(~in_limb & ~holds_limb.any(0) & (heights > -0.3))
    if not len(options):
        return {}
    for joint in options.tolist() if tipped else ():
        is_last = max(tree.children[joint], default=tree.count) >= tree.count
        if is_last and tree.parents[tree.parents[joint]] in options and not tree.hints[joint].parts:
            tree.hints[joint] = tree.hints[joint]._replace(helper=True)
    head = int(
        options[
            _head_scores(tree, options, places @ np.c_[across, up, np.cross(across, up)]).argmax()
        ]
    )
    chain = tree.path(head)[:-1]
    if not any(-0.9 < heights[joint] < heights[head] for joint in chain):  # a flat list of bones
        loose = {joint for part in ("hips", "spine", "neck") for joint in tree.named(part)}
        chain += sorted((j for j in loose if heights[j] < heights[head]), key=heights.__getitem__)

    # The hips are at the top of the legs. If they can be, they are above all the rest of the body.
    options = np.array([*dict.fromkeys([*chain, *tree.path(tree.parents[limbs[0, 3]])])])
    scores = np.maximum(tree.votes("hips", options), -0.1) + 0.001 * np.arange(len(options))
    scores -= 4 * np.linalg.norm(tree.places[options] - pelvis, axis=1) / size
    holds_all = holds_limb[2:, options].all(0) & tree.moves(options, head)
    scores += holds_all * np.where(
        tree.skinned[options] | (tree.votes("hips", options) > 0.3), 1.3, 0.3
    )
    scores += 0.5 * tree.skinned[options]
    hips = int(options[scores.argmax()])
    start = max(chain.index(joint) for joint in chain if joint == hips or tree.moves(joint, hips))
    chain = chain[start + 1 :]

    bones = {"hips": hips, "head": head}
    necks = [joint for joint in chain if "neck" in tree.hints[joint].parts]
    above = chain[chain.index(fork) + 1 :] if fork in chain else []
    necks += [joint for joint in above if heights[joint] > -0.25]
    necks += [joint for joint in chain[1:] if heights[joint] > -0.02]
    if necks:
        bones["neck"], chain = necks[0], chain[: chain.index(necks[0])]
    spine = [joint for joint in chain if not tree.hints[joint].helper]
    if len(spine) > 3:
        before = [hips, *spine]
        spine = [
            joint
            for joint, last in zip(spine, before, strict=False)
            if tree.hints[joint].parts or tree.distance(last, joint) > 0.01 * size
        ]
    if len(spine) > 3:
        spine = [spine[0], spine[len(spine) // 2], spine[-1]]
    return bones | dict(zip(("spine", "chest", "upperChest"), spine, strict=False))


def _head_scores(tree: BoneTree, options: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`places` are aside, above and ahead of the shoulders, in lengths of the trunk."""
    aside, height, ahead = places[options].T
    scores = -np.log1p(((height - 0.3) / 0.2) ** 2) - 8 * np.abs(aside) - 4 * np.abs(ahead)
    for at, joint in enumerate(options.tolist()):
        hint, last = tree.hints[joint], joint
        scores[at] += -3 if hint.helper else 6 * hint.parts.get("head", -0.1 * len(hint.parts))
        # A face's own root may sit on the head. It is the head's children that count.
        while len(below := tree.children[last]) == 1 and math.dist(*places[[joint, *below]]) < 0.05:
            last, scores[at] = below[0], scores[at] + 0.3
        if len(below) > 1:  # The face and the hair fan out from it.
            scores[at] += min(len(below), 3) / 2
        elif not below or tree.hints[below[0]].helper or math.dist(*places[[last, *below]]) > 0.25:
            scores[at] += 1  # It ends the neck, whose joints come close together.
    # It hangs from the trunk, and carries all the leaves that the neck does.
    is_leaf = np.array([not below for below in tree.children])
    leaves = tree.moves(options[:, None], np.flatnonzero(is_leaf & (np.abs(places[:, 0]) < 1))).sum(
        1
    )
    parents = places[np.array(tree.parents)[options]]
    scores += 3 * leaves / max(leaves.max(), 4) + 3 * (parents[:, 1] > -1)
    return scores + 8 * tree.used[options] + 1.5 * tree.skinned[options]


def _toes(tree: BoneTree, foot: int, forward: np.ndarray) -> dict[str, int]:
    """The first joint that is well on the way to the front of the foot, and is not just one toe."""
    below = tree.below(foot)
    ahead = (tree.places[below] - tree.places[foot]) @ forward
    options = [
        joint
        for joint, far in zip(below, ahead, strict=True)
        if not tree.hints[joint].helper and (far > 0.4 * ahead.max() > 0 or tree.hints[joint].parts)
    ]
    if not options:
        return {}
    scores = tree.votes("Toes", options) + 0.01 * tree.sizes[options]
    toes = options[scores.argmax()]
    return {"Toes": toes} if 3 * tree.moves(toes, np.array(options)).mean() > 1 else {}


def _warnings(tree: BoneTree, bones: Mapping[str, int]) -> list[str]:
    """Which fingers have no bones, and which limbs and fingers have bones that move no skin."""
    lacking = {
        side: [f.lower() for f, names in FINGER_BONES.items() if side + names[0] not in bones]
        for side in SIDES
    }
    if lacking["left"] == lacking["right"]:
        lacking = {"either": lacking["left"]}
    warnings = [
        f"no bones were found for {'any finger' if len(fingers) == 5 else ', '.join(fingers)} "
        f"on {'the ' * (side in SIDES)}{side} hand. If it has such fingers they stay still; "
        "name their bones in a bone map (--bone-map)"
        for side, fingers in lacking.items()
        if fingers
    ]
    starts = [ARM[0], LEG[0], *(names[0] for names in FINGER_BONES.values())]
    used = {s + n: tree.used[bones[s + n]] for s in SIDES for n in starts if s + n in bones}
    if any(used.values()) and (bare := [name for name in used if not used[name]]):
        warnings.append(f"no skin follows {', '.join(bare)}, so those parts stay still")
    return warnings
