"""Find the humanoid's joints in a rig, from its shape, with its names as hints."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from cospeech.errors import UserError
from cospeech.pose.arm_ik import unit
from cospeech.pose.bone_fingers import (
    Chain,
    finger_bones,
    finger_chains,
    gather_fingers,
    has_tips,
    spare_fingers,
)
from cospeech.pose.bone_limbs import find_limbs
from cospeech.pose.bone_names import ARM, FINGER_BONES, LEG, LIMB_TIPS, ancestors
from cospeech.pose.bone_tree import SIGNS, STATED, BoneTree
from cospeech.pose.bone_trunk import find_trunk
from cospeech.pose.humanoid import HUMANOID, SIDES
from cospeech_client.wire import Skeleton

_REQUIRED = ["hips", "head", *(side + part for side in SIDES for part in ARM + LEG)]
_TURN_ROUND = "If it moves back to front, name its leftHand in a bone map (--bone-map)"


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
    guessed, doubts = ({}, []) if stated.keys() >= set(HUMANOID.joints) else _guessed(tree, known)
    taken = set(known.values())
    found = known | {n: j for n, j in guessed.items() if n not in stated and j not in taken}
    if missing := [name for name in _REQUIRED if name not in found]:
        raise _lacking(missing)
    bones = {name: int(found[name]) for name in HUMANOID.joints if name in found}
    for upper, lower in LIMB_TIPS.items():
        if bones[lower] in ancestors(skeleton, bones[upper]):
            names = [repr(skeleton.joints[bones[name]]) for name in (upper, lower)]
            raise UserError(
                f"the rig's {upper} ({names[0]}) hangs from its {lower} ({names[1]}); "
                "swap them in a bone map (--bone-map)"
            )
    return bones, _still_parts(tree, skeleton, bones) + doubts


def _lacking(names: list[str]) -> UserError:
    return UserError(
        f"the rig lacks these bones: {', '.join(names)}; "
        "add them, or name them in a bone map (--bone-map)"
    )


def _guessed(tree: BoneTree, known: Mapping[str, int]) -> tuple[dict[str, int], list[str]]:
    """The bones, and any doubt of which way they face."""
    limbs = _limbs(tree, known)
    arms, legs = limbs[:, 0], limbs[:, 3]
    up = unit(tree.places[arms].mean(0) - tree.places[legs].mean(0))
    across = unit(tree.places[arms[0]] - tree.places[arms[1]])
    forward = unit(np.cross(across, up))
    for _, forearm, hand in limbs[:, :3].tolist():
        gather_fingers(tree, forearm, hand)
    hands = [finger_chains(tree, forearm, hand) for _, forearm, hand in limbs[:, :3].tolist()]
    first_is_left, doubts = _faces(tree, limbs, [named for named, _ in hands], forward)
    forward *= 1 if first_is_left else -1
    tipped = has_tips(tree, limbs[0, 2], [*hands[0][0].values(), *hands[0][1]])
    bones = find_trunk(tree, arms, legs, np.array([across, up, forward]), tipped)
    trunk = set(tree.path(bones["head"])) if bones else set()
    for at, side in enumerate(SIDES if first_is_left else SIDES[::-1]):
        own, other = limbs[at].tolist(), limbs[1 - at].tolist()
        parts = finger_bones(tree, own[2], *hands[at], forward) | _toes(tree, own[5], forward)
        for part, joint, twin in zip(ARM + LEG, own, other, strict=True):
            if not _stands_in(part, tree.hints[joint].parts, tree.hints[twin].parts):
                parts[part] = joint
        shared = trunk.union(tree.path(other[0]))
        if collar := [joint for joint in tree.path(own[0])[:-1] if joint not in shared]:
            parts["Shoulder"] = collar[tree.votes("Shoulder", collar).argmax()]
        bones |= {side + part: joint for part, joint in parts.items()}
    return bones, doubts


def _limbs(tree: BoneTree, known: Mapping[str, int]) -> np.ndarray:
    """(2 sides, 6): the joints of an arm, then those of a leg. Either side may come first."""
    if known.keys() >= set(_REQUIRED[2:]):
        return np.array([[known[side + part] for part in ARM + LEG] for side in SIDES])
    if found := find_limbs(tree):
        return np.concatenate(found, 1)
    unnamed = [s + part for s in SIDES for part in ARM + LEG if not tree.named(part, SIGNS[s])]
    if 0 < len(unnamed) <= 6:
        raise _lacking(unnamed)
    raise UserError(
        "the rig's arms and legs were not found; it needs two of each, with three joints in a "
        "row. Export it in a T or A pose, or name its bones in a bone map (--bone-map)"
    )


def _stands_in(part: str, meanings: Mapping[str, float], twins: Mapping[str, float]) -> bool:
    """Whether a joint is named as another part while its twin is not. The part is then missing.

    So is a limb's part that is named as a finger.
    """
    if meanings and meanings.keys() <= FINGER_BONES.keys():
        return True
    sure = meanings.get(part, 0)
    return sure < max(meanings.values(), default=0) and sure + 0.1 < twins.get(part, 0) < STATED


def _faces(
    tree: BoneTree, limbs: np.ndarray, hands: list[dict[str, Chain]], forward: np.ndarray
) -> tuple[bool, list[str]]:
    """Whether the body faces this way, which puts the first of `limbs` on its left; and doubts.

    Toes, thumbs and knees point forwards, and elbows backwards. Names decide unless those are
    clearly against them, as in a mirrored rig.
    """
    by_name, by_shape = 0.0, 0.02 * forward @ (0, -1, 1)  # Most tools face +Z, and Blender -Y.
    for sign, joints, fingers in zip(SIGNS.values(), limbs.tolist(), hands, strict=True):
        hints = [tree.hints[joint] for joint in joints]
        by_name += sign * np.sign(sum(hint.side for hint in hints))
        by_name += sign * sum(hint.side * STATED for hint in hints if STATED in hint.parts.values())
        shoulder, elbow, wrist, hip, knee, ankle = tree.places[joints]
        toes = [joint for joint in tree.below(joints[5]) if "Toes" in tree.hints[joint].parts]
        by_shape += 1.6 * unit(tree.places[tree.farthest[[*toes, joints[5]][0]]] - ankle) @ forward
        by_shape += np.clip(3 * (unit(knee - hip) - unit(ankle - knee)) @ forward, -0.3, 0.3)
        by_shape -= np.clip((unit(elbow - shoulder) - unit(wrist - elbow)) @ forward, -0.2, 0.2)
        if thumb := fingers.get("Thumb"):
            by_shape += 0.7 * unit(tree.places[thumb[-1]] - wrist) @ forward
    score, doubts = by_name + by_shape, []
    if score * by_name < 0:
        doubts = [f"the rig is mirrored: its bones named left move as its right. {_TURN_ROUND}"]
    elif abs(score) < 0.2:
        doubts = [f"no name, toe or thumb shows which way the rig faces. {_TURN_ROUND}"]
    return score > 0, doubts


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


def _still_parts(tree: BoneTree, skeleton: Skeleton, bones: Mapping[str, int]) -> list[str]:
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
    for side in SIDES:
        for joint in spare_fingers(tree, bones[side + "Hand"], bones.values()):
            if not lacking.get(side, lacking.get("either")):
                warnings.append(f"{skeleton.joints[joint]!r} may be a sixth finger; it stays still")
    return warnings
