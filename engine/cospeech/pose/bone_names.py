"""What the names of a rig's bones hint at. The skeleton's shape has the last word."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from cospeech.pose.humanoid import SIDES
from cospeech_client.wire import Skeleton

FINGER_BONES = {
    finger: [finger + bone for bone in ("Proximal", "Intermediate", "Distal")]
    for finger in ("Index", "Middle", "Ring", "Little")
} | {"Thumb": ["ThumbMetacarpal", "ThumbProximal", "ThumbDistal"]}
# Unity and VRM 0 call the thumb's bones what they call any finger's.
UNITY_THUMB = {"ThumbMetacarpal": "ThumbProximal", "ThumbProximal": "ThumbIntermediate"}
ARM, LEG = ("UpperArm", "LowerArm", "Hand"), ("UpperLeg", "LowerLeg", "Foot")
LIMB_TIPS = {
    side + bone: side + tip
    for side in SIDES
    for limb in (ARM, LEG)
    for bone, tip in (limb[:2], limb[1:])
}

# The words for each part, the surest first. Capitalised parts have a side. MikuMikuDance's names
# are Japanese.
_WORDS = {
    "hips": "hips hip pelvis 下半身",
    "spine": "spine chest abdomen waist 上半身",
    "neck": "neck 首",
    "head": "head 頭",
    "Shoulder": "clavicle collar clav shoulder scapula 肩",
    "UpperArm": "upperarm arm uparm shldr shoulder 腕",
    "LowerArm": "lowerarm forearm elbow lowarm loarm ひじ",
    "Hand": "wrist hand 手首",
    "UpperLeg": "upperleg upleg thigh hip leg 足",
    "LowerLeg": "lowerleg calf shin knee leg lowleg loleg ひざ",
    "Foot": "ankle foot 足首",
    "Toes": "toes toebase ball toe つま先",
    "Thumb": "thumb 親指",
    "Index": "index 人指 人差指",
    "Middle": "middle mid 中指",
    "Ring": "ring 薬指",
    "Little": "little pinky pinkie 小指",
}
_PARTS: dict[str, dict[str, float]] = {}
for _part, _words in _WORDS.items():
    for _rank, _word in enumerate(_words.split()):
        _PARTS.setdefault(_word, {})[_part] = 1 - 0.05 * _rank
_SIDES = {"left": 1, "l": 1, "左": 1, "right": -1, "r": -1, "右": -1}
_HELPERS = re.compile(
    "twist|roll|share|helper|corrective|ik|fk|ctrl|control|pole|target|mch|org|tweak|socket|slot|"
    "weapon|prop|item|part|end|nub|tip|top|leaf|null|jaw|eye|face|hair|skirt|cape|wing|tail"
)
_WORD = re.compile(r"left|right|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[左右]|[^\W\d_A-Za-z左右]+")


class Hint(NamedTuple):
    parts: Mapping[str, float]  # those that the name may mean, each with a certainty of up to 1
    side: int  # 1 for left, -1 for right, 0 if the name does not say
    helper: bool  # whether it names a twist bone, a control, a tip, hair or the like
    number: int | None  # the first that follows the part's word, as in Index2


@lru_cache(4096)
def hint_of(name: str) -> Hint:
    plain = unicodedata.normalize("NFKC", re.split("[:|]", name)[-1])
    words = [word.lower() for word in _WORD.findall(plain)]
    side = next((_SIDES[word] for word in words if word in _SIDES), 0)
    words = [word for word in words if word not in _SIDES]
    helper = any(map(_HELPERS.fullmatch, words))
    if words[-2:] == ["spine", "006"]:  # as Rigify calls its head
        return Hint({"head": 0.4, "spine": 0.4}, side, helper, 6)
    meanings = [
        (_PARTS[word], start + count, count)
        for count in (2, 1)  # "upper arm" is tried before "arm"
        for start in range(len(words) - count + 1)
        if (word := "".join(words[start : start + count])) in _PARTS
    ]
    if not meanings:
        return Hint({}, side, helper, None)
    # HandIndex1 is a finger, while IndexToe1 and thighMid are not.
    parts, end, count = min(
        meanings, key=lambda m: 2 if "Hand" in m[0] else "".join(m[0]) in FINGER_BONES
    )
    others = min(sum(not word.isdecimal() for word in words) - count, 4)  # Head beats HeadBand.
    parts = {p: sure - 0.08 * others for p, sure in parts.items() if p[0].isupper() == bool(side)}
    # A word's second meaning counts for less: Shoulder is the upper arm only if nothing else is.
    parts = {p: sure if sure == max(parts.values()) else sure / 2 for p, sure in parts.items()}
    number = next((int(word[:9]) for word in words[end:] if word.isdecimal()), None)
    return Hint(parts, side, helper, number)


def ancestors(skeleton: Skeleton, joint: int) -> list[int]:
    """From the joint's parent up to the root."""
    chain = []
    while (joint := skeleton.parents[joint]) >= 0:
        chain.append(joint)
    return chain
