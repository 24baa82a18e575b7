"""Characters for the tests, and kinematics by SciPy, which shares nothing with the engine's."""

import json
import re
import struct
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion

_CHAINS = [("UpperArm", "LowerArm", "Hand", "MiddleProximal"), ("UpperLeg", "LowerLeg", "Foot")]
_CHAINS += [("ThumbMetacarpal", "ThumbProximal", "ThumbDistal")]
_CHAINS += [
    (f"{finger}Proximal", f"{finger}Intermediate", f"{finger}Distal")
    for finger in ("Index", "Middle", "Ring", "Little")
]
LIMBS = [
    (side + chain[at], side + chain[at + 1])
    for side in ("left", "right")
    for chain in _CHAINS
    for at in range(len(chain) - 1)
]


def wild_motion(frames=6, spread=0.5):
    """Every joint turns its own way in every frame, so no pose is symmetric."""
    rng = np.random.default_rng(0)
    turns = Rotation.from_rotvec(rng.normal(0, spread, (frames * len(HUMANOID.joints), 3)))
    root = HUMANOID.offsets[0] + rng.normal(0, 0.1, (frames, 3))
    return Motion(turns.as_quat().reshape(frames, -1, 4).astype("f4"), root.astype("f4"))


def matrix(translation=(0, 0, 0), rotation=(0, 0, 0, 1), scale=(1, 1, 1), **_):
    """(..., 4, 4)"""
    turn = Rotation.from_quat(np.array(rotation, float)).as_matrix() * scale
    result = np.zeros((*np.broadcast_shapes(turn.shape[:-2], np.shape(translation)[:-1]), 4, 4))
    result[..., :3, :3], result[..., :3, 3], result[..., 3, 3] = turn, translation, 1
    return result


def positions(names, parents, matrices):
    """By name, (frames, 3), from each joint's local matrices."""

    def world(joint):
        return matrices[joint] if parents[joint] < 0 else world(parents[joint]) @ matrices[joint]

    return {name: world(joint)[..., :3, 3] for joint, name in enumerate(names)}


def motion_positions(motion):
    translations = [motion.root, *HUMANOID.offsets[1:]]
    matrices = list(map(matrix, translations, motion.rotations.swapaxes(0, 1)))
    return positions(HUMANOID.joints, HUMANOID.parents, matrices)


def bvh_positions(bvh):
    columns, matrices = iter(bvh.values.T), []
    for offset, channels in zip(bvh.skeleton.offsets, bvh.channels, strict=True):
        values = {name: next(columns) for name in channels}
        order = "".join(name[0] for name in channels if "rot" in name)
        angles = np.transpose([values[axis + "rotation"] for axis in order])
        if "Xposition" in values:
            offset = np.transpose([values[axis + "position"] for axis in "XYZ"])
        matrices.append(matrix(offset, Rotation.from_euler(order, angles, degrees=True).as_quat()))
    return positions(bvh.skeleton.joints, bvh.skeleton.parents, matrices)


def glb_positions(path):
    content = path.read_bytes()
    (size,) = struct.unpack_from("<I", content, 12)
    document = json.loads(content[20 : 20 + size])
    nodes, animation = document["nodes"], document["animations"][0]
    for channel in animation["channels"]:
        if channel["target"]["path"] == "weights":
            continue
        accessor = document["accessors"][animation["samplers"][channel["sampler"]]["output"]]
        start = 28 + size + document["bufferViews"][accessor["bufferView"]]["byteOffset"]
        width = int(accessor["type"][-1])
        track = np.frombuffer(content, "<f4", accessor["count"] * width, start)
        nodes[channel["target"]["node"]][channel["target"]["path"]] = track.reshape(-1, width)
    parents = {child: at for at, node in enumerate(nodes) for child in node.get("children", [])}
    return positions(
        [node["name"] for node in nodes],
        [parents.get(at, -1) for at in range(len(nodes))],
        [np.reshape(n["matrix"], (4, 4)).T if "matrix" in n else matrix(**n) for n in nodes],
    )


def worst_degrees(found, motion, name=str, axes=None, limbs=LIMBS):
    """The largest angle between a limb in `found` and in the motion. `axes` turns ours to its."""
    wanted, cosines = motion_positions(motion), []
    for start, end in limbs:
        ours = wanted[end] - wanted[start]
        ours = axes.apply(ours) if axes else ours
        theirs = np.subtract(found[name(end)], found[name(start)])
        lengths = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
        cosines.append((ours * theirs).sum(-1) / lengths)
    return np.degrees(np.arccos(np.min(cosines).clip(-1, 1)))


def split(joint):
    """Side, part, and the number of a finger's bone."""
    side, part, bone = re.fullmatch(
        "(left|right|)(.+?)(Metacarpal|Proximal|Intermediate|Distal|)", joint
    ).groups()
    first = ["Metacarpal", "Proximal"] if part == "Thumb" else ["Proximal", "Intermediate"]
    return side, part, bone and [*first, "Distal"].index(bone) + 1


def mixamo(joint):
    side, part, number = split(joint)
    renamed = {"chest": "Spine1", "upperChest": "Spine2", "UpperArm": "Arm", "LowerArm": "ForeArm"}
    renamed |= {"UpperLeg": "UpLeg", "LowerLeg": "Leg", "Toes": "ToeBase", "Little": "Pinky"}
    part = renamed.get(part, part.capitalize())
    return f"mixamorig:{side.capitalize()}{'Hand' if number else ''}{part}{number}"


def unreal(joint):
    side, part, number = split(joint)
    renamed = {"hips": "pelvis", "spine": "spine_01", "chest": "spine_02", "upperChest": "spine_03"}
    renamed |= {"neck": "neck_01", "Shoulder": "clavicle", "UpperLeg": "thigh", "LowerLeg": "calf"}
    renamed |= {"Toes": "ball", "Little": "pinky"}
    words = [renamed.get(part, part.lower()), number and f"0{number}", side[:1]]
    return "_".join(filter(None, words))


def genea(joint):
    side, part, number = split(joint)
    renamed = {"hips": "root", "UpperArm": "arm", "LowerArm": "forearm", "Hand": "wrist"}
    renamed |= {"UpperLeg": "upleg", "LowerLeg": "leg", "Little": "pinky", "neck": "neck0"}
    return f"b_{side and side[0] + '_'}{renamed.get(part, part.lower())}{number}"


def vrm0(joint):
    return joint.replace("ThumbProximal", "ThumbIntermediate").replace("Metacarpal", "Proximal")


def unity(joint):
    return joint[0].upper() + vrm0(joint)[1:]


@dataclass
class Character:
    """Humanoid joints, and helper joints, with other proportions than the engine's."""

    joints: list
    parents: list
    points: np.ndarray  # (joints, 3) at rest, metres

    def named(self, name):
        return [name(joint) if joint in HUMANOID.joints else joint for joint in self.joints]


def character(a_pose=False, without="^$", axes=None):
    rng = np.random.default_rng(1)
    offsets = HUMANOID.offsets * rng.uniform(0.7, 0.9, (len(HUMANOID.joints), 1))
    offsets += rng.normal(0, 0.06, offsets.shape) * np.linalg.norm(offsets, axis=1)[:, None]
    offsets[0] = 0, 0.72, 0
    bends = {"UpperArm": (0, 0, -50), "LowerArm": (0, -25, 0), "Hand": (30, 0, 0)}
    bends |= {"UpperLeg": (0, 0, 8), "Foot": (0, 0, -8), "Intermediate": (0, 0, -20)}
    matrices = []
    for joint, offset in zip(HUMANOID.joints, offsets, strict=True):
        bend = next((bend for end, bend in bends.items() if joint.endswith(end)), (0, 0, 0))
        bend = np.multiply(bend, (1, -1, -1) if "right" in joint else 1) * a_pose
        matrices.append(matrix(offset, Rotation.from_rotvec(bend, degrees=True).as_quat()))
    points = positions(HUMANOID.joints, HUMANOID.parents, matrices)
    parents = {j: HUMANOID.joints[p] for j, p in zip(points, HUMANOID.parents, strict=True)}
    parents["hips"] = None
    for joint in ("leftLowerArm", "leftHand", "rightHand"):
        twist = f"twist{len(points)}"
        points[twist] = (points[joint] + points[parents[joint]]) / 2
        parents[twist], parents[joint] = parents[joint], twist
    result = Character([], [], np.zeros((0, 3)))

    def add(parent, index):
        for joint in (joint for joint in points if parents[joint] == parent):
            if re.search(without, joint):
                add(joint, index)
                continue
            result.joints.append(joint)
            result.parents.append(index)
            add(joint, len(result.joints) - 1)

    add(None, -1)
    result.points = np.array([points[joint] for joint in result.joints])
    result.points = axes.apply(result.points) if axes else result.points
    return result


def bvh_text(figure, name=str, order="ZXY", unit=100, six_channels=False):
    """Its skeleton, with no frames."""
    names = figure.named(name)

    def lines(joint):
        parent = figure.parents[joint]
        offset = unit * (figure.points[joint] - (figure.points[parent] if joint else 0))
        channels = [axis + "position" for axis in "XYZ"] if six_channels or not joint else []
        channels += [axis + "rotation" for axis in order]
        yield from (f"{'JOINT' if joint else 'ROOT'} {names[joint]}", "{")
        yield "OFFSET {:.6f} {:.6f} {:.6f}".format(*offset)
        yield f"CHANNELS {len(channels)} {' '.join(channels)}"
        for child in np.flatnonzero(np.equal(figure.parents, joint)):
            yield from lines(child)
        if joint not in figure.parents:
            yield from ("End Site", "{", "OFFSET {:.6f} {:.6f} {:.6f}".format(*offset), "}")
        yield "}"

    return "\n".join(["HIERARCHY", *lines(0), "MOTION", "Frames: 0", "Frame Time: 0.008333", ""])


def glb_bytes(figure, name=str, vrm=None, matrices=False, turned=True, armature=None):
    """Each bone has its own axes if `turned`. The armature node may be turned and scaled."""
    count = len(figure.joints)
    turns = Rotation.random(count, rng=2) if turned else Rotation.identity(count)
    armature = {"name": "Armature", "children": [0]} | (armature or {})
    scale = np.abs(armature.get("scale", (1, 1, 1))).max()
    worlds = [*matrix(figure.points, turns.as_quat(), scale), matrix(**armature)]
    nodes = []
    for joint, label in enumerate(figure.named(name)):
        local = np.linalg.inv(worlds[figure.parents[joint]]) @ worlds[joint]
        node = {"matrix": local.T.ravel().tolist()}
        if not matrices:
            rotation = Rotation.from_matrix(local[:3, :3]).as_quat()
            node = {"translation": local[:3, 3].tolist(), "rotation": rotation.tolist()}
        if children := np.flatnonzero(np.equal(figure.parents, joint)).tolist():
            node["children"] = children
        nodes.append({"name": label, **node})
    document = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [count]}]}
    document["nodes"] = [*nodes, armature]
    bones = {joint: at for at, joint in enumerate(figure.joints) if joint in HUMANOID.joints}
    if vrm == 1:
        humanoid = {"humanBones": {joint: {"node": at} for joint, at in bones.items()}}
        meta = {"name": "test", "authors": ["test"], "licenseUrl": "https://vrm.dev/licenses/1.0/"}
        extension = {"specVersion": "1.0", "meta": meta, "humanoid": humanoid}
        document |= {"extensionsUsed": ["VRMC_vrm"], "extensions": {"VRMC_vrm": extension}}
    if vrm == 0:
        humanoid = {"humanBones": [{"bone": vrm0(j), "node": at} for j, at in bones.items()]}
        document |= {"extensionsUsed": ["VRM"], "extensions": {"VRM": {"humanoid": humanoid}}}
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text


def vrm_t_pose():
    """As the VRM specification draws it: straight limbs, and level thumbs at 45 degrees."""
    offsets = HUMANOID.offsets * 0.8
    for at, joint in enumerate(HUMANOID.joints):
        if joint.endswith(("LowerLeg", "Foot")):
            offsets[at] = 0, -0.32, 0
        if joint.endswith(("ThumbProximal", "ThumbDistal")):
            offsets[at] = (0.02 if "left" in joint else -0.02), 0, 0.02
    points = positions(HUMANOID.joints, HUMANOID.parents, matrix(offsets))
    return Character(list(points), list(HUMANOID.parents), np.array(list(points.values())))


def opaque(joint):
    """Names that say nothing, as a VRM file's may."""
    return f"骨{HUMANOID.joints.index(joint)}"
