"""Find the humanoid's joints in a rig by their names."""

import re

from cospeech.errors import UserError
from cospeech.pose.humanoid import SIDES
from cospeech_client.wire import Skeleton

_LIMBS = {
    "Shoulder": ["shoulder"],
    "UpperArm": ["upperarm", "arm"],
    "LowerArm": ["lowerarm", "forearm"],
    "Hand": ["hand"],
    "UpperLeg": ["upperleg", "upleg"],
    "LowerLeg": ["lowerleg", "leg"],
    "Foot": ["foot"],
    "Toes": ["toes", "toebase"],
}
for _finger, _alias in [(name, name.lower()) for name in ("Thumb", "Index", "Middle", "Ring")] + [
    ("Little", "pinky")
]:
    _bones = ["Metacarpal", "Proximal", "Distal"]
    if _finger != "Thumb":
        _bones = ["Proximal", "Intermediate", "Distal"]
    for _number, _bone in enumerate(_bones, 1):
        _LIMBS[_finger + _bone] = [(_finger + _bone).lower(), f"hand{_alias}{_number}"]
_ALIASES = {"hips": ["hips"], "neck": ["neck"], "head": ["head"]} | {
    side + limb: [side + alias for alias in aliases]
    for side in SIDES
    for limb, aliases in _LIMBS.items()
}
_REQUIRED = ["hips", "head"] + [
    side + limb
    for side in SIDES
    for limb in ("UpperArm", "LowerArm", "Hand", "UpperLeg", "LowerLeg", "Foot")
]


def match_bones(rig: Skeleton) -> dict[str, int]:
    """The rig's joint index for each humanoid joint that it has."""
    plain = {
        re.sub(r"^.*:|[^a-z0-9]", "", name.lower()): index for index, name in enumerate(rig.joints)
    }
    found = {
        joint: plain[alias]
        for joint, aliases in _ALIASES.items()
        for alias in reversed(aliases)
        if alias in plain
    }
    if missing := [joint for joint in _REQUIRED if joint not in found]:
        raise UserError(f"the rig lacks these bones: {', '.join(missing)}; add or rename them")
    # Rigs have one to five spine bones under many names, so they are found by their place.
    spine: list[int] = []
    bone = rig.parents[found.get("neck", found["head"])]
    while bone not in (found["hips"], -1):
        spine.insert(0, bone)
        bone = rig.parents[bone]
    if len(spine) > 3:
        spine = [spine[0], spine[len(spine) // 2], spine[-1]]
    return found | dict(zip(("spine", "chest", "upperChest"), spine, strict=False))
