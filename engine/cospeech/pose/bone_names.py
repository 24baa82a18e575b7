"""Find the humanoid's joints in a rig by their names."""

import re
from collections.abc import Mapping

from cospeech.errors import UserError
from cospeech.pose.humanoid import SIDES
from cospeech_client.wire import Skeleton

FINGER_BONES = {
    finger: [finger + bone for bone in ("Proximal", "Intermediate", "Distal")]
    for finger in ("Index", "Middle", "Ring", "Little")
} | {"Thumb": ["ThumbMetacarpal", "ThumbProximal", "ThumbDistal"]}
# Unity and VRM 0 call the thumb's bones what they call any finger's.
UNITY_THUMB = {"ThumbMetacarpal": "ThumbProximal", "ThumbProximal": "ThumbIntermediate"}
LIMB_TIPS = {
    side + bone: side + tip
    for side in SIDES
    for limb in (("UpperArm", "LowerArm", "Hand"), ("UpperLeg", "LowerLeg", "Foot"))
    for bone, tip in (limb[:2], limb[1:])
}

# Names as `_plain` spells them, the surest first.
_TRUNK = {
    "hips": ["hips", "hip", "pelvis"],
    "neck": ["neck", "neck0", "neck1"],
    "head": ["head"],
}
_LIMBS = {
    "Shoulder": ["clavicle", "collar", "shoulder"],
    "UpperArm": ["upperarm", "arm", "uparm", "shldr", "shoulder"],
    "LowerArm": ["lowerarm", "forearm", "elbow"],
    "Hand": ["wrist", "hand"],
    "UpperLeg": ["upperleg", "upleg", "thigh", "hip"],
    "LowerLeg": ["lowerleg", "calf", "shin", "knee", "leg"],
    "Foot": ["ankle", "foot"],
    "Toes": ["toes", "toebase", "ball", "toe"],
} | {
    bone: [f"{finger.lower()}{number}", f"hand{finger.lower()}{number}", bone.lower()]
    for finger, bones in FINGER_BONES.items()
    for number, bone in enumerate(bones, 1)
}
_PREFIXES = re.compile(r"^(.*[:|])?(mixamorig\d*_?|j_bip_(c_)?|bip0*1[ _]|def-|b_)?", re.IGNORECASE)
_REQUIRED = list(dict.fromkeys(["hips", "head", *sum(LIMB_TIPS.items(), ())]))


def match_bones(rig: Skeleton, stated: Mapping[str, int | None] | None = None) -> dict[str, int]:
    """The rig's joint index for each humanoid joint that it has. Nameless joints are passed by."""
    plain = {_plain(name): index for index, name in reversed(list(enumerate(rig.joints)))}
    aliases = dict(_TRUNK)
    for side in SIDES:
        limbs = _LIMBS
        if side + "thumbintermediate" in plain:
            limbs = limbs | {bone: [name.lower()] for bone, name in UNITY_THUMB.items()}
        aliases |= {side + limb: [side + name for name in names] for limb, names in limbs.items()}
    found = {}
    for joint, names in aliases.items():
        if name := next((name for name in names if name in plain), None):
            found[joint] = plain.pop(name)
    found = {j: bone for j, bone in (found | dict(stated or {})).items() if bone is not None}
    if missing := [joint for joint in _REQUIRED if joint not in found]:
        raise UserError(f"the rig lacks these bones: {', '.join(missing)}; add or rename them")
    for joint, below in [*LIMB_TIPS.items(), *(("hips", name) for name in list(found)[1:])]:
        if found[joint] not in ancestors(rig, found[below]):
            raise UserError(
                f"the rig's {below} ({rig.joints[found[below]]!r}) does not hang from its {joint} "
                f"({rig.joints[found[joint]]!r}); export its deforming bones as one hierarchy"
            )
    # Rigs have one to five spine bones under many names, so they are found by their place.
    chain = ancestors(rig, found.get("neck", found["head"]))
    spine = [bone for bone in reversed(chain[: chain.index(found["hips"])]) if rig.joints[bone]]
    if len(spine) > 3:
        spine = [spine[0], spine[len(spine) // 2], spine[-1]]
    return dict(zip(("spine", "chest", "upperChest"), spine, strict=False)) | found


def ancestors(skeleton: Skeleton, joint: int) -> list[int]:
    """From the joint's parent up to the root."""
    chain = []
    while (joint := skeleton.parents[joint]) >= 0:
        chain.append(joint)
    return chain


def _plain(name: str) -> str:
    """The side, then the rest in lower case: `pinky_01_l` and `LLittle1` give `leftlittle1`."""
    if name == "b_root":  # GENEA's hips; any other root stands on the floor
        return "hips"
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", _PREFIXES.sub("", name))
    words = [str(int(word)) if word.isdigit() else word.lower() for word in words]
    side = "".join(side for side in SIDES if side in words or side[0] in words)
    rest = "".join(word for word in words if word not in (*SIDES, "l", "r", "f"))
    return side + rest.replace("pinky", "little")
