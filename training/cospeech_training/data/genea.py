"""The GENEA Challenge 2023 data: its skeleton as the paper uses it, and its speakers."""

import numpy as np

from cospeech_client.wire import Skeleton

SPEAKERS = [str(number) for number in range(1, 18)]
LICENCE = "CC-BY-NC-4.0"
CREDITS = "GENEA Challenge 2023, from Talking With Hands (Lee et al.)"


def _skeleton() -> Skeleton:
    """62 of the 83 joints, in the authors' order, which differs between the hands."""
    chains = [("", ["body_world", "b_root"])]
    chains += [
        ("b_root", [f"b_{side}_{bone}" for bone in ("upleg", "leg", "foot_twist", "foot")])
        for side in "lr"
    ]
    chains.append(("b_root", [*(f"b_spine{n}" for n in range(4)), "b_neck0", "b_head"]))
    for side, fingers in (
        ("l", ["thumb", "index", "middle", "ring", "pinky"]),
        ("r", ["index", "ring", "middle", "pinky", "thumb"]),
    ):
        arm = [
            f"b_{side}_{bone}" for bone in ("arm", "arm_twist", "forearm", "wrist_twist", "wrist")
        ]
        chains.append(("b_spine3", [f"b_{side}_shoulder", f"p_{side}_scap", *arm]))
        for finger in fingers:
            first = 0 if finger == "thumb" else 1
            chains.append((arm[-1], [f"b_{side}_{finger}{n}" for n in range(first, 4)]))
    joints: list[str] = []
    parents: list[int] = []
    for start, chain in chains:
        parents += [joints.index(start) if start else -1]
        parents += range(len(joints), len(joints) + len(chain) - 1)
        joints += chain
    return Skeleton(tuple(joints), tuple(parents), np.zeros((len(joints), 3), np.float32))


SKELETON = _skeleton()  # Its offsets come with the data: they are the mean position channels.
