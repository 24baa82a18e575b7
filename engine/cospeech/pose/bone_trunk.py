"""Find a rig's hips, spine, neck and head, once its limbs are known."""

import math

import numpy as np

from cospeech.pose.bone_tree import BoneTree


def find_trunk(
    tree: BoneTree, arms: np.ndarray, legs: np.ndarray, axes: np.ndarray, tipped: bool
) -> dict[str, int]:
    """`arms` and `legs` hold the first joint of each, and `axes` the body's left, up and front.

    In a `tipped` rig, the last joint of a chain only marks its end.
    """
    shoulders, pelvis = tree.places[arms].mean(0), tree.places[legs].mean(0)
    # From between the shoulders, in lengths of the trunk. So the thighs are at a height of -1.
    places = (tree.places - shoulders) @ axes.T / (math.dist(shoulders, pelvis) + 1e-9)
    heights = places[:, 1]
    joints, limbs = np.arange(tree.count), np.r_[arms, legs][:, None]
    apart = ~(tree.moves(limbs, joints) | tree.moves(joints, limbs)).any(0)
    options = joints[apart & (heights[joints] > -0.3) & (np.abs(places[joints, 0]) < 1)]
    if not len(options):
        return {}
    head = int(options[_head_scores(tree, options, places, tipped).argmax()])
    chain = tree.path(head)[:-1]
    if not any(-0.9 < heights[joint] < heights[head] for joint in chain):  # a flat list of bones
        loose = {joint for part in ("hips", "spine", "neck") for joint in tree.named(part)}
        chain += sorted((j for j in loose if heights[j] < heights[head]), key=heights.__getitem__)

    hips = _hips(tree, chain, legs, head, places)
    chain = chain[max(at for at, joint in enumerate(chain) if tree.moves(joint, hips)) + 1 :]
    bones = {"hips": hips, "head": head}
    necks = [joint for joint in chain if "neck" in tree.hints[joint].parts]
    if forks := [at for at, joint in enumerate(chain) if tree.moves(joint, arms).all()]:
        necks += [joint for joint in chain[forks[-1] + 1 :] if heights[joint] > -0.25]
    # Biped's collar bones hang from its neck, and Rigify's from outside its spine.
    above = [joint for joint in chain[1:] if heights[joint] > -0.02]
    if necks := necks + (above[-1:] if forks else above):
        bones["neck"], chain = necks[0], chain[: chain.index(necks[0])]
    spine = [joint for joint in chain if not tree.hints[joint].helper]
    if len(spine) > 3:
        spine = [spine[0], spine[len(spine) // 2], spine[-1]]
    return bones | dict(zip(("spine", "chest", "upperChest"), spine, strict=False))


def _hips(tree: BoneTree, chain: list[int], legs: np.ndarray, head: int, places: np.ndarray) -> int:
    """They are between the thighs. If they can be, they are also above the rest of the body."""
    options = np.array([*dict.fromkeys([*chain, *tree.path(legs[0])[:-1]])])
    votes = tree.votes("hips", options)
    scores = np.maximum(votes, -0.1) + 0.5 * tree.skinned[options]
    scores += 0.001 * np.arange(len(options))  # Of two at one place, the upper is a mere root.
    scores -= 4 * np.linalg.norm(places[options] - (0, -1, 0), axis=1)
    holds_all = tree.moves(options, np.array([*legs, head])[:, None]).all(0)
    scores += holds_all * np.where(tree.skinned[options] | (votes > 0.3), 1.3, 0.3)
    return int(options[scores.argmax()])


def _head_scores(
    tree: BoneTree, options: np.ndarray, places: np.ndarray, tipped: bool
) -> np.ndarray:
    """A head is in the middle, a little above the shoulders, and skin follows it."""
    aside, height, ahead = places[options].T
    parents = np.array(tree.parents)[options]
    scores = -np.log1p(((height - 0.3) / 0.2) ** 2) - 8 * np.abs(aside) - 4 * np.abs(ahead)
    scores += 8 * tree.used[options] + 1.5 * tree.skinned[options] + 3 * (places[parents, 1] > -1)

    def is_no_bone(joint: int) -> bool:
        is_last = all(child >= tree.count for child in tree.children[joint])
        is_tip = tipped and is_last and tree.parents[tree.parents[joint]] in options
        return tree.hints[joint].helper or (is_tip and not tree.hints[joint].parts)

    for at, joint in enumerate(options.tolist()):
        parts, last = tree.hints[joint].parts, joint
        scores[at] += -5 if is_no_bone(joint) else 6 * parts.get("head", -0.1 * len(parts))
        # A face's own root may sit on the head. Its children then count as the head's.
        while len(below := tree.children[last]) == 1 and math.dist(*places[[joint, *below]]) < 0.05:
            last, scores[at] = below[0], scores[at] + 1
        # A neck goes on upwards in short steps, while a face and hair fan out from the head.
        steps = [places[child] - places[last] for child in below if not is_no_bone(child)]
        goes_on = any(max(0.05, 0.8 * math.hypot(*step)) < step[1] < 0.25 for step in steps)
        scores[at] += (len(below) > 2) + (0 if goes_on else 1.2)

    # Unlike the jaw, it carries all the leaves that the neck does, and no sibling is higher.
    leaves = np.flatnonzero((tree.sizes == 1) & (np.abs(places[:, 0]) < 1))
    counts = tree.moves(options[:, None], leaves).sum(1)
    higher = (height > height[:, None] + 0.02) & (np.abs(aside) < 0.25)
    higher &= tree.moves(parents[:, None], options)
    missed = (higher & ~tree.moves(options[:, None], options)).sum(1) / np.maximum(higher.sum(1), 1)
    return scores + 3 * counts / max(counts.max(), 4) - 3 * missed
