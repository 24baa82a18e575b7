"""The package poses avatars in three.js as the engine poses them in files."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.formats.avatar import node_transform, read_avatar
from cospeech.formats.avatar_body import measure_avatar
from cospeech.formats.face_fit import controls_of
from cospeech.formats.glb import read_glb
from cospeech.pose.face import FACE, FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion
from cospeech.web import Access, Gateway
from files import faces, rigs
from service.harness import free_address
from web import node

_WILD = rigs.wild_motion(len(faces.FACES))
MOTION = Motion(_WILD.rotations, _WILD.root, channels={FACE: faces.FACE_VALUES})


def in_three_js(paths):
    poses = [
        {"root": root.tolist(), "rotations": rotations.ravel().tolist(), "face": face.tolist()}
        for root, rotations, face in zip(
            MOTION.root, MOTION.rotations, faces.FACE_VALUES, strict=True
        )
    ]
    stream = {"skeleton": {"parents": HUMANOID.parents, "face_names": FACE_NAMES}, "poses": poses}
    with Gateway(free_address(), access=Access(port=0)) as gateway:
        script = node.built_tests() / "avatars.driver.js"
        output = node.run("node", script, node.socket_of(gateway), *paths, input=json.dumps(stream))
    return json.loads(output.splitlines()[-1])


def in_the_engine(avatar):
    """By node, the world matrices (frames, 4, 4) of those that it moves."""
    turns = avatar.face.bones.rotations(avatar.face.fit.bones, controls_of(faces.FACE_VALUES))
    tracks = avatar.tracks(MOTION) + [(avatar.nodes[j], "rotation", q) for j, q in turns.items()]
    worlds = {0: np.eye(4)}
    for joint, index in enumerate(avatar.nodes[1:], 1):
        rest = node_transform(avatar.glb.document["nodes"][index])
        parts = dict(zip(("translation", "rotation", "scale"), rest, strict=True))
        parts |= {path: values for at, path, values in tracks if at == index}
        worlds[joint] = worlds[avatar.rig.skeleton.parents[joint]] @ rigs.matrix(**parts)
    return {index: worlds[avatar.nodes.index(index)] for index, *_ in tracks}


def worst_errors(avatar, result):
    """Degrees of any moved node's axes, its distance in the engine's metres, and morph weight."""
    assert "error" not in result, result
    matrices = np.array([frame["matrices"] for frame in result["frames"]])
    matrices = matrices.reshape(len(MOTION), -1, 4, 4).swapaxes(2, 3)
    degrees = metres = weight = 0
    for index, wanted in in_the_engine(avatar).items():
        axes = [each[..., :3, :3] for each in (matrices[:, index], wanted)]
        ours, theirs = (each / np.linalg.norm(each, axis=-2, keepdims=True) for each in axes)
        degrees = max(degrees, np.degrees(np.arccos((ours * theirs).sum(-2).min().clip(-1, 1))))
        metres = max(metres, np.abs(matrices[:, index, :3, 3] - wanted[..., :3, 3]).max())
    for index, wanted in avatar.face.weights(controls_of(faces.FACE_VALUES)).items():
        found = [frame["weights"][index] for frame in result["frames"]]
        weight = max(weight, np.abs(found - wanted).max())
    return degrees, metres / avatar.rig.scale, weight


def check(path, result):
    avatar = read_avatar(path)
    degrees, metres, weight = worst_errors(avatar, result)
    assert degrees < 0.2 and metres < 0.001 and weight < 0.001
    # The limbs are also checked against the stream itself, with none of the engine's retargeting.
    matrices = np.array([frame["matrices"] for frame in result["frames"]])
    places = {name: matrices[:, avatar.nodes[j], 12:15] for name, j in avatar.rig.bones.items()}
    limbs = [limb for limb in rigs.LIMBS if limb[0].endswith(("Arm", "Leg"))]
    axes = Rotation.from_quat(avatar.rig.axes)
    assert rigs.worst_degrees(places, MOTION, axes=axes, limbs=limbs) < 2
    np.testing.assert_allclose(result["ahead"], np.array([0.5, 1, 2]) / avatar.rig.scale, atol=1e-5)
    hips = np.array([frame["hips"] for frame in result["frames"]])
    np.testing.assert_allclose(hips[:, ::2], MOTION.root[:, ::2], atol=1e-3)
    assert result["measures"].keys() == measure_avatar(avatar).fields().keys()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """By name, the path of an avatar of our own making, and what three.js made of it."""
    folder = tmp_path_factory.mktemp("avatars")
    for name, version in (("vrm0", 0), ("vrm1", 1), ("combined", 1)):
        faces.vrm_avatar(folder / name, version)
    z_up = Rotation.from_euler("x", 90, degrees=True)
    armature = {"rotation": z_up.as_quat().tolist(), "scale": [0.01] * 3}
    figure = faces.with_face_bones(rigs.character(a_pose=True, without="upperChest"))
    meshes = {"Face": [*faces.OCULUS, "eyeBlinkLeft", "eyeBlinkRight"]}
    options = {"name": rigs.mixamo, "armature": armature, "matrices": True}
    faces.avatar(folder / "mixamo", meshes, figure, weights={"eyeBlinkLeft": 0.3}, **options)
    glb = read_glb(folder / "mixamo")
    glb.document["images"] = [{"bufferView": glb._add_view(np.zeros(2**20, "u1"))}]
    glb.write(folder / "mixamo")
    figure = rigs.character()
    figure.parents[figure.joints.index("leftFoot")] = 0  # as under an IK target
    figure.points += (3, 0, 1)
    (folder / "loose").write_bytes(rigs.glb_bytes(figure))
    document = json.loads(rigs.glb_bytes(figure)[20:])
    document["nodes"][-1]["mesh"] = 0
    document |= {
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"uri": "beside.bin", "byteLength": 36}],
    }
    (folder / "linked").write_text(json.dumps(document))
    paths = sorted(folder.iterdir())
    return {
        path.name: (path, result) for path, result in zip(paths, in_three_js(paths), strict=True)
    }


@pytest.mark.parametrize("name", ["vrm0", "vrm1", "mixamo", "loose"])
def test_body_and_face_match_the_engines(made, name):
    check(*made[name])


def test_a_vrm_whose_morphs_were_combined_still_talks(made):
    weights = np.array([frame["weights"][-1] for frame in made["combined"][1]["frames"]])
    wanted = controls_of(faces.FACE_VALUES)["aa"]
    assert wanted.max() > 0.9 and np.abs(weights.T - wanted).max(1).min() < 1e-4


def test_images_are_not_sent(made):
    path, result = made["mixamo"]
    assert result["sent"] < path.stat().st_size - 1_000_000


def test_an_avatar_says_what_will_stay_still(made):
    assert "lips will stay still" in " ".join(made["loose"][1]["warnings"])
    assert not made["vrm1"][1]["warnings"]


def test_a_dropped_file_cannot_make_the_page_fetch_another(made):
    assert "other files" in made["linked"][1]["error"]


def test_real_avatars_match_the_engines(shared):
    paths = sorted((shared / "data" / "avatars").glob("*.glb"))
    assert paths
    for path, result in zip(paths, in_three_js(paths), strict=True):
        check(path, result)
