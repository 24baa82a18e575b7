"""Bodies of many proportions, and the ways in which tools rename, reorder and pad them."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from cospeech.pose.humanoid import HUMANOID
from files import rigs

SIDES = {"left": np.array([1, 1, 1]), "right": np.array([-1, 1, 1])}
FINGERS = ("Thumb", "Index", "Middle", "Ring", "Little")


@dataclass
class Body:
    """By joint, its parent and its place at rest. Humanoid joints go by the humanoid's names."""

    parents: dict
    points: dict

    def add(self, parent, *points, name=None):
        """A chain of joints at these places. Gives its last joint."""
        for point in points:
            joint = (
                name
                if name and name not in self.points
                else f"{name or 'extra'}.{len(self.points)}"
            )
            self.parents[joint], self.points[joint], parent = parent, np.array(point, float), joint
        return parent

    def insert(self, child, point, name=None):
        """A joint between the child and its parent."""
        self.parents[child] = self.add(self.parents[child], point, name=name)

    def between(self, start, end, share):
        return self.points[start] + share * (self.points[end] - self.points[start])

    def remove(self, pattern):
        for joint in [joint for joint in self.points if re.search(pattern, joint)]:
            above = self.parents.pop(joint)
            self.parents = {j: above if p == joint else p for j, p in self.parents.items()}
            del self.points[joint]

    def character(self, rng=None, axes=None):
        """With `rng`, siblings come in a random order."""
        joints, parents = [], []

        def visit(parent, index):
            children = [joint for joint in self.points if self.parents[joint] == parent]
            for joint in rng.permutation(children).tolist() if rng else children:
                joints.append(joint)
                parents.append(index)
                visit(joint, len(joints) - 1)

        visit(None, -1)
        points = np.array([self.points[joint] for joint in joints])
        return rigs.Character(joints, parents, axes.apply(points) if axes else points)


def body(rng=None, bends=None):
    """Symmetric. With `rng`, its parts are of random sizes and it rests in a T or an A pose.

    `bends` holds rotation vectors in degrees for the left side's joints, such as "LowerArm".
    """
    sizes = {}
    if rng:
        sizes = {part: rng.uniform(0.8, 1.2) for part in ("Leg|Foot|Toes", "Arm|Hand", "[a-z]")}
        sizes = {"|".join(FINGERS): rng.uniform(0.8, 1.4)} | sizes
        bends = {"UpperArm": (0, 0, -rng.uniform(0, 60)), "LowerArm": (0, -rng.uniform(0, 30), 0)}
    matrices = []
    for joint, offset in zip(HUMANOID.joints, HUMANOID.offsets, strict=True):
        size = next((size for part, size in sizes.items() if re.search(part, joint)), 1)
        bend = (bends or {}).get(re.sub("left|right", "", joint), (0, 0, 0))
        bend = np.multiply(bend, (1, -1, -1) if "right" in joint else 1)
        matrices.append(rigs.matrix(size * offset, Rotation.from_rotvec(bend, True).as_quat()))
    points = rigs.positions(HUMANOID.joints, HUMANOID.parents, matrices)
    floor = np.array([0, points["leftToes"][1], 0])
    parents = [None, *(HUMANOID.joints[parent] for parent in HUMANOID.parents[1:])]
    return Body(dict(zip(points, parents, strict=True)), {j: p - floor for j, p in points.items()})


def twists(body, rng):
    """In each limb's chain, as in Daz, or beside it, as in Unreal."""
    shares = [(0.5,), (0.33, 0.67), (0.25, 0.5, 0.75)][rng.integers(3)]
    in_chain = rng.random() < 0.5
    for side in SIDES:
        for end in (side + end for end in ("LowerArm", "Hand", "LowerLeg", "Foot")):
            start = body.parents[end]
            last = body.add(start, *(body.between(start, end, s) for s in shares), name="twist")
            body.parents[end] = last if in_chain else start


def tips(body, rng):
    body.add("head", body.points["head"] + (0, 0.2, 0))
    for joint in [j for j in body.points if j.endswith(("Distal", "Toes"))]:
        step = body.between(body.parents[joint], joint, 1.8)
        body.add(joint, body.points[joint] + (0, 0, 0.06) if "Toes" in joint else step)


def metacarpals(body, rng):
    for knuckle in (side + finger + "Proximal" for side in SIDES for finger in FINGERS[1:]):
        body.insert(knuckle, body.between(body.parents[knuckle], knuckle, 0.3))


def helpers(body, rng):
    """Lone joints that correct the skin, anywhere."""
    for joint in rng.choice([j for j in HUMANOID.joints if j in body.parents.values()], 8):
        body.add(str(joint), body.points[joint] + rng.normal(0, 0.01, 3))


def controls(body, rng):
    """A root on the floor, with IK targets and poles."""
    body.insert("hips", (0, 0, 0), "root")
    for side in SIDES:
        for end, middle, ahead in (("Hand", "LowerArm", -0.4), ("Foot", "LowerLeg", 0.4)):
            body.add("root", body.points[side + end], name=f"ik_{end}_{side}")
            body.add("root", body.points[side + middle] + (0, 0, ahead))


def face(body, rng):
    for offset in ((0.03, 0.08, 0.08), (-0.03, 0.08, 0.08), (0, 0.01, 0.03)):
        body.add("head", body.points["head"] + offset)


def hair(body, rng):
    """Two tails, which may reach the knees."""
    steps = np.arange(rng.integers(3, 10))[:, None] * (0.02, -0.13, -0.01) + (0.1, 0.15, -0.05)
    for mirror in SIDES.values():
        body.add("head", *(body.points["head"] + mirror * steps))


def skirt(body, rng):
    count, length = rng.integers(3, 6), rng.uniform(0.3, 0.75)
    for angle in np.radians(np.arange(22.5, 360, 45)):
        out = np.array([np.sin(angle), 0, np.cos(angle)])
        steps = [(0.15 + 0.15 * s) * out - (0, length * s, 0) for s in np.linspace(0, 1, count)]
        body.add("hips", *(body.points["hips"] + steps))


def wings(body, rng):
    steps = np.arange(4)[:, None] * rng.uniform(0.6, 1.3) * np.array([0.25, 0.08, -0.1])
    for mirror in SIDES.values():
        body.add(
            "upperChest", *(body.points["upperChest"] + mirror * np.add(steps, (0.06, 0, -0.12)))
        )


def tail(body, rng):
    body.add("hips", *(body.points["hips"] + np.arange(1, 7)[:, None] * (0, -0.05, -0.12)))


def sword(body, rng):
    grip = body.between("rightHand", "rightMiddleProximal", 0.7)
    body.add("rightHand", grip, grip + np.array([0, 0, 0.8]))


PADDINGS = [tips, metacarpals, twists, helpers, controls, face, hair, skirt, wings, tail, sword]


def _naming(pattern, trunk, limbs, finger, sides=("L", "R")):
    """`pattern` takes a side and a part, and `finger` a finger's place and its bone's number."""
    trunk = dict(zip(HUMANOID.joints[:6], trunk.split(","), strict=True))
    parts = ["Shoulder", "UpperArm", "LowerArm", "Hand", "UpperLeg", "LowerLeg", "Foot", "Toes"]
    limbs = dict(zip(parts, limbs.split(), strict=True))

    def name(joint):
        side, part, number = rigs.split(joint)
        if not side:
            return trunk[part]
        part = finger(FINGERS.index(part), number) if number else limbs[part]
        return pattern.format(side=sides[side == "right"], part=part)

    return name


def _fingers(pattern, names):
    return lambda finger, number: pattern.format(names.split()[finger], number)


NAMINGS = {
    "character creator": _naming(
        "CC_Base_{side}_{part}",
        ",".join(
            "CC_Base_" + n for n in ["Hip", "Waist", "Spine01", "Spine02", "NeckTwist01", "Head"]
        ),
        "Clavicle Upperarm Forearm Hand Thigh Calf Foot ToeBase",
        _fingers("{}{}", "Thumb Index Mid Ring Pinky"),
    ),
    "daz": _naming(
        "{side}{part}",
        "hip,abdomenLower,abdomenUpper,chestLower,neckLower,head",
        "Collar ShldrBend ForearmBend Hand ThighBend Shin Foot Toe",
        _fingers("{}{}", "Thumb Index Mid Ring Pinky"),
        sides="lr",
    ),
    "biped": _naming(
        "Bip01 {side} {part}",
        "Bip01 Pelvis,Bip01 Spine,Bip01 Spine1,Bip01 Spine2,Bip01 Neck,Bip01 Head",
        "Clavicle UpperArm Forearm Hand Thigh Calf Foot Toe0",
        lambda finger, number: f"Finger{finger}{number - 1 or ''}",
    ),
    "rigify": _naming(
        "DEF-{part}.{side}",
        "DEF-spine,DEF-spine.001,DEF-spine.002,DEF-spine.003,DEF-spine.004,DEF-spine.006",
        "shoulder upper_arm forearm hand thigh shin foot toe",
        _fingers("{}.0{}", "thumb f_index f_middle f_ring f_pinky"),
    ),
    "advanced skeleton": _naming(
        "{part}_{side}",
        "Root_M,Spine1_M,Spine2_M,Chest_M,Neck_M,Head_M",
        "Scapula Shoulder Elbow Wrist Hip Knee Ankle Toes",
        _fingers("{}Finger{}", "Thumb Index Middle Ring Pinky"),
    ),
    "makehuman": _naming(
        "{part}.{side}",
        "root,spine05,spine03,spine01,neck01,head",
        "clavicle upperarm01 lowerarm01 wrist upperleg01 lowerleg01 foot toe1-1",
        lambda finger, number: f"finger{finger + 1}-{number}",
    ),
    "mikumikudance": _naming(
        "{side}{part}",
        "センター,上半身,上半身2,上半身3,首,頭",
        "肩 腕 ひじ 手首 足 ひざ 足首 つま先",
        _fingers("{}{}", "親指 人指 中指 薬指 小指"),
        sides="左右",
    ),
    "sketchfab": lambda joint: f"{rigs.mixamo(joint)}_0{HUMANOID.joints.index(joint)}",
    "unreal": rigs.unreal,
}
