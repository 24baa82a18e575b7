"""The VRM 1.0 humanoid that every model drives.

Its proportions are those of Microsoft Rocketbox's adult male.
"""

import numpy as np

from cospeech_client.wire import Skeleton

# Joint, parent, offset in millimetres.
_TRUNK = [
    ("hips", None, (0, 895, 0)),
    ("spine", "hips", (0, 120, -2)),
    ("chest", "spine", (0, 153, -7)),
    ("upperChest", "chest", (0, 153, -11)),
    ("neck", "upperChest", (0, 200, 8)),
    ("head", "neck", (0, 66, 20)),
]
_LEFT_LIMBS = [
    ("Shoulder", "upperChest", (73, 138, -4)),
    ("UpperArm", "Shoulder", (138, -31, -2)),
    ("LowerArm", "UpperArm", (286, 0, 0)),
    ("Hand", "LowerArm", (271, 0, 0)),
    ("ThumbMetacarpal", "Hand", (26, -14, 30)),
    ("ThumbProximal", "ThumbMetacarpal", (20, -16, 12)),
    ("ThumbDistal", "ThumbProximal", (22, -17, 13)),
    ("IndexProximal", "Hand", (94, -5, 23)),
    ("IndexIntermediate", "IndexProximal", (31, 0, 0)),
    ("IndexDistal", "IndexIntermediate", (24, 0, 0)),
    ("MiddleProximal", "Hand", (96, 0, 0)),
    ("MiddleIntermediate", "MiddleProximal", (38, 0, 0)),
    ("MiddleDistal", "MiddleIntermediate", (28, 0, 0)),
    ("RingProximal", "Hand", (90, 1, -22)),
    ("RingIntermediate", "RingProximal", (34, 0, 0)),
    ("RingDistal", "RingIntermediate", (24, 0, 0)),
    ("LittleProximal", "Hand", (81, -5, -41)),
    ("LittleIntermediate", "LittleProximal", (29, 0, 0)),
    ("LittleDistal", "LittleIntermediate", (15, 0, 0)),
    ("UpperLeg", "hips", (88, 0, 0)),
    ("LowerLeg", "UpperLeg", (21, -398, 16)),
    ("Foot", "LowerLeg", (7, -395, -31)),
    ("Toes", "Foot", (34, -99, 134)),
]
SIDES = ("left", "right")


def _build() -> Skeleton:
    rows = list(_TRUNK)
    for side, sign in zip(SIDES, (1, -1), strict=True):
        for name, parent, (x, y, z) in _LEFT_LIMBS:
            rows.append(
                (side + name, parent if parent[0].islower() else side + parent, (sign * x, y, z))
            )
    joints = tuple(name for name, _, _ in rows)
    parents = tuple(joints.index(parent) if parent else -1 for _, parent, _ in rows)
    return Skeleton(joints, parents, np.array([row[2] for row in rows], np.float32) / 1000)


HUMANOID = _build()
JOINT = {name: index for index, name in enumerate(HUMANOID.joints)}


def joints_named(*parts: str) -> list[int]:
    """Indices of the joints whose names hold any of `parts`."""
    return [index for name, index in JOINT.items() if any(part in name for part in parts)]


ARMS = joints_named("Arm")
FINGERS = joints_named("Thumb", "Index", "Middle", "Ring", "Little")
