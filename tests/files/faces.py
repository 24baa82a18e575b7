"""Faces for the tests: values to show, and small avatars to show them on."""

import json

import numpy as np
from scipy.spatial.transform import Rotation

from cospeech.face.lips_shapes import VISEME_SHAPES, VISEMES
from cospeech.formats.glb import Glb
from cospeech.pose.face import FACE, FACE_NAMES, SHAPE
from cospeech.pose.motion import Motion
from files import rigs

OCULUS = [f"viseme_{name}" for name in VISEMES]
VOWELS = ["aa", "ih", "ou", "ee", "oh"]
EYES_AND_JAW = {"LeftEye": (0.03, 0.07, 0.07), "RightEye": (-0.03, 0.07, 0.07), "Jaw": (0, 0, 0.02)}


def values(**shapes):
    return np.array([shapes.get(name, 0) for name in FACE_NAMES], "f4")


FACES = dict(zip(VISEMES, VISEME_SHAPES, strict=True)) | {
    "wink": values(eyeBlinkLeft=1),
    "blink": values(eyeBlinkLeft=1, eyeBlinkRight=1),
    "left": values(eyeLookOutLeft=0.5, eyeLookInRight=0.5),
    "up": values(eyeLookUpLeft=0.5, eyeLookUpRight=0.5),
    "grin": values(mouthSmileLeft=0.9, mouthSmileRight=0.9, browInnerUp=0.3),
    "pleasant": values(mouthSmileLeft=0.2, mouthSmileRight=0.2),
}
FRAME = {name: frame for frame, name in enumerate(FACES)}
FACE_VALUES = np.array(list(FACES.values()))
_STILL = rigs.wild_motion(len(FACES), spread=0)
MOTION = Motion(_STILL.rotations, _STILL.root, channels={FACE: FACE_VALUES})


def track(name):
    return FACE_VALUES[:, SHAPE[name]]


def with_face_bones(figure, bones=EYES_AND_JAW, axes=None):
    head = figure.joints.index("head")
    offsets = (axes or Rotation.identity()).apply(list(bones.values()))
    points = np.r_[figure.points, figure.points[head] + offsets]
    return rigs.Character([*figure.joints, *bones], figure.parents + [head] * len(bones), points)


def avatar(path, meshes, figure=None, vrm=None, face=None, empty=(), weights=None, **options):
    """`meshes` holds the names of each mesh's targets. `face` is added to the VRM extension.

    The meshes' nodes come last. Each target lifts a triangle by 1 cm, unless it is in `empty`.
    """
    figure = figure or rigs.character()
    glb = Glb(json.loads(rigs.glb_bytes(figure, vrm=vrm, **options)[20:]))
    triangle = glb.add_accessor(np.eye(3, dtype="f4"), True, target=34962)
    lifts = [np.tile(np.float32([0, up, 0]), (3, 1)) for up in (0.01, 0)]
    lifted, still = (glb.add_accessor(lift, True, target=34962) for lift in lifts)
    nodes = {}
    for label, names in meshes.items():
        targets = [{"POSITION": still if name in empty else lifted} for name in names]
        mesh = {"primitives": [{"attributes": {"POSITION": triangle}, "targets": targets}]}
        mesh["extras"] = {"targetNames": list(names)}
        mesh["weights"] = [(weights or {}).get(name, 0) for name in names]
        nodes[label] = glb.add("nodes", {"name": label, "mesh": glb.add("meshes", mesh)})
        glb.document["scenes"][0]["nodes"].append(nodes[label])
    if vrm is not None:
        (extension,) = glb.document["extensions"].values()
        extension |= face(nodes) if face else {}
        bones = extension["humanoid"]["humanBones"]
        for name in EYES_AND_JAW.keys() & figure.joints:
            role, node = name[0].lower() + name[1:], figure.joints.index(name)
            if vrm:
                bones[role] = {"node": node}
            else:
                bones.append({"bone": role, "node": node})
    glb.write(path)
    return path


PRESETS = [*VOWELS, "blink", "blinkLeft", "blinkRight", "happy", "lookLeft", "lookRight"]
_PRESETS_0 = [*"aiueo", "blink", "blink_l", "blink_r", "joy", "lookleft", "lookright"]


def vrm_avatar(path, version, custom=(), by_shapes=False, eye_degrees=8):
    """Its targets have numbers for names. Expression `i` sets target `i` of the face to 0.8.

    `aa` also opens the teeth. Its `custom` expressions follow `PRESETS`.
    """
    names = [*PRESETS, *custom]
    binds = [[("Face", at, 0.8)] + [("Teeth", 0, 1)] * (at == 0) for at in range(len(names))]
    ranges = ["HorizontalInner", "HorizontalOuter", "VerticalUp", "VerticalDown"]

    def version_1(nodes):
        expressions = {"preset": {}, "custom": {}}
        for name, rows in zip(names, binds, strict=True):
            rows = [{"node": nodes[mesh], "index": at, "weight": w} for mesh, at, w in rows]
            expressions["preset" if name in PRESETS else "custom"][name] = {
                "morphTargetBinds": rows
            }
        look = {f"rangeMap{r}": {"inputMaxValue": 30, "outputScale": eye_degrees} for r in ranges}
        look["type"] = "expression" if by_shapes else "bone"
        return {"expressions": expressions, "lookAt": look}

    def version_0(nodes):
        groups = []
        for at, rows in enumerate(binds):
            rows = [
                {"mesh": list(nodes).index(m), "index": i, "weight": 100 * w} for m, i, w in rows
            ]
            preset, name = (_PRESETS_0[at], "?") if at < len(PRESETS) else ("unknown", names[at])
            groups.append({"presetName": preset, "name": name, "binds": rows})
        look = {f"lookAt{r}": {"xRange": 30, "yRange": eye_degrees} for r in ranges}
        look["lookAtTypeName"] = "BlendShape" if by_shapes else "Bone"
        return {"blendShapeMaster": {"blendShapeGroups": groups}, "firstPerson": look, "meta": {}}

    facing = Rotation.from_euler("y", 0 if version else 180, degrees=True)
    figure = with_face_bones(rigs.character(without="twist", axes=facing), axes=facing)
    meshes = {"Teeth": ["0"], "Face": list(map(str, range(len(names))))}
    face = version_1 if version else version_0
    return avatar(path, meshes, figure, version, face, turned=bool(version))


def yaw_and_pitch(turns, axes=None):
    """Degrees to the character's left and down, from world rotations; the first is at rest."""
    axes = axes or Rotation.identity()
    x, y, z = (axes.inv() * turns * turns[0].inv() * axes).apply((0, 0, 1)).T
    return np.degrees([np.arctan2(x, z), -np.arcsin(y)]).T
