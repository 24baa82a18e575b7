"""The face in files. three.js plays each GLB, and three-vrm each VRMA."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.errors import UserError
from cospeech.face.lips_shapes import VISEME_SHAPES, VISEMES
from cospeech.formats.avatar import read_avatar
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.face_fit import controls_of, fit_face
from cospeech.formats.glb import read_glb
from cospeech.formats.output import motion_writer
from cospeech.pose.face import EYE_DEGREES, FACE, FACE_NAMES, SHAPE
from cospeech.pose.motion import Motion
from cospeech.viewer.mannequin import mannequin
from files import faces, rigs
from files.faces import FRAME, MOTION, OCULUS, PRESETS, VOWELS
from files.test_other_programs import blender, node

BODY = Motion(MOTION.rotations, MOTION.root)
SAID = dict(zip(VOWELS, ["aa", "I", "U", "E", "O"], strict=True))
BACKWARDS = Rotation.from_euler("y", 180, degrees=True)


def written(folder, rig=None, suffix=".glb", motion=MOTION):
    motion_writer(suffix, rig)(path := folder / f"out{suffix}", motion, None)
    return path


def played(path, *avatar):
    """Each mesh's weights by target name, and each node's world rotations, over the frames."""
    found = node("face", len(MOTION), path, *avatar)
    weights = {
        mesh: {name: np.array(track) for name, track in tracks.items()}
        for mesh, tracks in found["weights"].items()
    }
    return weights, {name: Rotation.from_quat(turns) for name, turns in found["turns"].items()}


def moving(tracks):
    return {name for name, track in tracks.items() if np.ptp(track) > 1e-4}


def shown(tracks, face):
    """The weights that are on in one frame."""
    return {name: round(w, 1) for name, t in tracks.items() if (w := t[FRAME[face]]) > 0.05}


def test_visemes_put_together_again_give_the_mouth_back():
    """Two neighbouring sounds at a time, at any strength, as in speech."""
    rng = np.random.default_rng(0)
    mouths = (
        rng.dirichlet([1, 1, 1], 2000)[:, :2, None] * rng.choice(VISEME_SHAPES, (2000, 2))
    ).sum(1)
    controls = controls_of(mouths)
    again = sum(
        np.outer(controls.get(n, np.zeros(2000)), VISEME_SHAPES[at]) for at, n in enumerate(OCULUS)
    )
    assert np.percentile(np.abs(again - mouths).max(1), 95) < 0.1


@pytest.mark.parametrize("viseme", [name for name in VISEMES if name not in ("U", "O", "CH", "RR")])
def test_only_rounded_sounds_round_the_lips(viseme):
    controls = controls_of(faces.FACES[viseme][None])
    assert controls["ou"] + controls["oh"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("control", "names"),
    [
        ("eyeBlinkLeft", "EyeBlinkLeft eyeBlink_L eyeBlink.L blendShape1.eyeBlink_L Eye_Blink_L"),
        (
            "eyeBlinkLeft",
            "blendShape1.AK_09_EyeBlinkLeft A14_Eye_Blink_Left vrc.blink_left Blink_L",
        ),
        ("eyeBlinkLeft", "Fcl_EYE_Close_L Face.M_F00_000_00_Fcl_EYE_Close_L ns:eyeBlinkLeft"),
        ("viseme_U", "viseme_U viseme_ou vrc.v_ou blendShape10.vrc_v_ou AA_VI_14_U VISEME_U"),
        ("ou", "U ou う Fcl_MTH_U Face.M_F00_000_00_Fcl_MTH_U"),
        (None, "Hair_U Fcl_EYE_Joy_L Left_Eye_Blink Fcl_MTH_Up Fcl_ALL_Joy"),
    ],
)
def test_shapes_are_found_in_the_spellings_that_tools_export(control, names):
    others = {"viseme_U": [name for name in OCULUS if name != control], "ou": [*"AIEO"]}
    for name in names.split():
        (shapes,) = fit_face([[name, "eyeBlinkRight", *others.get(control, [])]], []).shapes
        assert [each for each, at in shapes.items() if at == 0] == [control] * bool(control), name


def test_arkit_shapes_move_on_every_mesh_and_no_second_set_does(tmp_path):
    meshes = {
        "Head": [
            "fix_jawOpen",
            *OCULUS,
            *FACE_NAMES,
            "mouthOpen",
            "mouthSmile",
            "eyesClosed",
            "tall",
        ],
        "Teeth": ["viseme_aa", "blendShape1.jawOpen", "mouthOpen"],
        "Lashes": ["eyeBlink_R", "eyeBlink_L"],
        "Beard": ["mouthOpen"],
        "Shirt": ["tall"],
    }
    figure, rest = faces.with_face_bones(rigs.character()), {"tall": 0.7, "eyeBlink_L": 0.25}
    path = written(tmp_path, faces.avatar(tmp_path / "a.glb", meshes, figure, weights=rest))
    weights, turns = played(path)
    for name in FACE_NAMES:
        assert weights["Head"][name] == pytest.approx(faces.track(name), abs=1e-4)
    assert moving(weights["Head"]) <= set(FACE_NAMES)
    assert moving(weights["Teeth"]) == {"blendShape1.jawOpen"}
    assert weights["Lashes"]["eyeBlink_L"] == pytest.approx(
        0.25 + 0.75 * faces.track("eyeBlinkLeft"), abs=1e-4
    )
    assert shown(weights["Beard"], "aa") == {"mouthOpen": 1}
    assert [*weights["Head"]["tall"], *weights["Shirt"]["tall"]] == pytest.approx(
        [0.7] * 2 * len(MOTION)
    )
    assert all(np.abs(faces.yaw_and_pitch(turns[bone])).max() < 0.01 for bone in faces.EYES_AND_JAW)
    assert node("validate", path) == [[]]


def test_visemes_take_over_from_an_empty_jaw_open(tmp_path):
    rig = faces.avatar(tmp_path / "a.glb", {"Head": [*FACE_NAMES, *OCULUS]}, empty=["jawOpen"])
    head = played(written(tmp_path, rig))[0]["Head"]
    for viseme in ("PP", "FF", "CH", "SS", "aa", "E", "I", "O", "U"):
        assert shown(head, viseme) == {f"viseme_{viseme}": 1}
    assert shown(head, "sil") == {}
    assert shown(head, "wink") == {"eyeBlinkLeft": 1}


def test_a_vroid_character_in_a_plain_glb(tmp_path):
    names = [f"Fcl_MTH_{end}" for end in (*"AIUEO", "Fun")] + ["Fcl_ALL_Joy", "Fcl_BRW_Surprised"]
    names += ["Fcl_EYE_Close", "Fcl_EYE_Close_L", "Fcl_EYE_Close_R"]
    eyes = {
        f"J_Adj_{name[0]}_FaceEye": at for name, at in faces.EYES_AND_JAW.items() if "Eye" in name
    }
    rig = faces.avatar(
        tmp_path / "a.glb", {"Face": names}, faces.with_face_bones(rigs.character(), eyes)
    )
    weights, turns = played(written(tmp_path, rig))
    for letter, viseme in zip("AIUEO", SAID.values(), strict=True):
        assert shown(weights["Face"], viseme) == {f"Fcl_MTH_{letter}": 1}
    assert shown(weights["Face"], "PP") == {}
    assert shown(weights["Face"], "blink") == {"Fcl_EYE_Close_L": 1, "Fcl_EYE_Close_R": 1}
    assert shown(weights["Face"], "grin") == {"Fcl_MTH_Fun": 0.9}
    assert faces.yaw_and_pitch(turns["J_Adj_R_FaceEye"])[FRAME["left"]] == pytest.approx(
        (5, 0), abs=0.01
    )


@pytest.mark.parametrize("name", ["mouthOpen", "jawOpen", "A"])
def test_one_shape_is_enough_to_talk(tmp_path, name):
    rig = faces.avatar(tmp_path / "a.glb", {"Head": [name]})
    track = played(written(tmp_path, rig))[0]["Head"][name]
    assert track[FRAME["aa"]] > track[FRAME["E"]] > 0.2 > 0.05 > track[FRAME["PP"]]


def assert_bones_follow(turns, axes=None, eye_degrees=EYE_DEGREES, names=faces.EYES_AND_JAW):
    *eyes, jaw = (faces.yaw_and_pitch(turns[name], axes) for name in names)
    for eye in eyes:
        assert eye[FRAME["left"]] == pytest.approx((eye_degrees / 2, 0), abs=0.05)
        assert eye[FRAME["up"]] == pytest.approx((0, -eye_degrees / 2), abs=0.05)
    assert jaw[FRAME["PP"]] == pytest.approx((0, 0), abs=0.05)
    assert 8 < jaw[FRAME["aa"], 1] < 15


@pytest.mark.parametrize("matrices", [False, True])
def test_a_jaw_and_eyes_turn_whatever_their_axes(tmp_path, matrices):
    axes = Rotation.from_euler("xy", (90, 90), degrees=True)
    figure = faces.with_face_bones(rigs.character(axes=axes), axes=axes)
    rig = faces.avatar(tmp_path / "a.glb", {}, figure, matrices=matrices)
    assert_bones_follow(played(path := written(tmp_path, rig))[1], axes)
    assert node("validate", path) == [[]]


@pytest.mark.parametrize(
    "names",
    [
        "b_l_eye b_r_eye b_jaw b_jaw_null",
        "eye.L eye.R jaw_master eyelid.L",
        "LEye REye MJaw LEyeBlinkTop",
        "lEye rEye lowerJaw upperJaw",
    ],
)
def test_a_bvh_rigs_jaw_and_eyes_turn(tmp_path, names):
    *names, other = names.split()
    bones = {other: (0, 0.1, 0)} | dict(zip(names, faces.EYES_AND_JAW.values(), strict=True))
    figure = faces.with_face_bones(rigs.character(), bones)
    (rig := tmp_path / "a.bvh").write_text(rigs.bvh_text(figure, order="YZX"))
    bvh = read_bvh(written(tmp_path, rig, ".bvh"))
    angles = dict(
        zip(
            bvh.skeleton.joints,
            bvh.values[:, 3:].reshape(len(MOTION), -1, 3).swapaxes(0, 1),
            strict=True,
        )
    )
    turns = {name: Rotation.from_euler("YZX", angles[name], degrees=True) for name in names}
    assert_bones_follow(turns, names=names)
    assert not angles[other].any()


def assert_presets_follow(weights):
    face = dict(zip(PRESETS, weights["Face"].values(), strict=False))
    for vowel, viseme in SAID.items():
        assert shown(face, viseme) == {vowel: 0.8}
    assert shown(face, "PP") == shown(face, "pleasant") == {}
    assert shown(face, "wink") == {"blinkLeft": 0.8}
    assert shown(face, "blink") in ({"blink": 0.8}, {"blinkLeft": 0.8, "blinkRight": 0.8})
    assert shown(face, "grin").keys() == {"happy"}
    assert shown(weights["Teeth"], "aa") == {"0": 1}


@pytest.mark.parametrize("suffix", [".glb", ".vrma"])
@pytest.mark.parametrize("version", [0, 1])
def test_a_vrm_avatars_expressions_and_eyes(tmp_path, version, suffix):
    rig = faces.vrm_avatar(tmp_path / "a.vrm", version)
    if suffix == ".glb":
        weights, turns = played(written(tmp_path, rig))
    else:
        weights, turns = played(path := written(tmp_path, suffix=suffix), rig)
        assert node("validate", path) == [[]]
    assert_presets_follow(weights)
    for eye in ("LeftEye", "RightEye"):
        angles = faces.yaw_and_pitch(turns[eye], None if version else BACKWARDS)
        assert angles[[FRAME["left"], FRAME["up"]]].ravel() == pytest.approx(
            (4, 0, 0, -4), abs=0.05
        )
    assert np.abs(faces.yaw_and_pitch(turns["Jaw"])).max() < 0.01


@pytest.mark.parametrize("version", [0, 1])
def test_perfect_sync_replaces_the_vowels_and_a_vrm_may_look_by_shapes(tmp_path, version):
    custom = ["JawOpen", "MouthFunnel", "MouthPucker"]
    rig = faces.vrm_avatar(tmp_path / "a.vrm", version, custom, by_shapes=True)
    weights, turns = played(written(tmp_path, rig))
    face = dict(zip([*PRESETS, *custom], weights["Face"].values(), strict=True))
    assert moving(face).isdisjoint(VOWELS)
    assert face["JawOpen"] == pytest.approx(0.8 * faces.track("jawOpen"), abs=1e-4)
    assert shown(weights["Teeth"], "aa") == {"0": 1}
    assert shown(face, "left") == {"lookLeft": 0.4}
    assert np.abs(faces.yaw_and_pitch(turns["LeftEye"])).max() < 0.01


def test_the_mannequin_has_the_shapes_that_move_and_blender_shows_them(tmp_path):
    path = written(tmp_path)
    assert node("validate", path) == [[]]
    for tracks in played(path)[0].values():
        assert moving(tracks) == tracks.keys() >= {"jawOpen", "eyeBlinkLeft", "mouthPucker"}
        assert all(
            track == pytest.approx(faces.track(name), abs=1e-4) for name, track in tracks.items()
        )
    blender("blender_vertices.py", len(MOTION), path)
    found = np.load(f"{path}.npy")[..., [0, 2, 1]] * (1, 1, -1)  # Blender's Z is up.
    head = [mesh for mesh in mannequin().values() if mesh.morphs]
    for frame, face in enumerate(faces.FACE_VALUES):
        moved = [m.vertices + sum(face[SHAPE[n]] * m.morphs[n] for n in m.morphs) for m in head]
        wanted = np.concatenate(moved) + MOTION.root[frame] - MOTION.skeleton.offsets[0]
        assert found[frame] == pytest.approx(wanted, abs=1e-4)


def test_meshes_with_the_same_targets_share_their_weights(tmp_path):
    rig = faces.avatar(tmp_path / "a.glb", dict.fromkeys(["Head", "Teeth"], FACE_NAMES))
    (animation,) = read_glb(written(tmp_path, rig)).document["animations"]
    assert [channel["target"]["path"] for channel in animation["channels"][-2:]] == ["weights"] * 2
    assert animation["samplers"][-1] == animation["samplers"][-2]


@pytest.mark.parametrize("kind", ["mannequin", "rig", "vrma"])
def test_a_motion_without_a_face_moves_only_the_body(tmp_path, kind):
    rig = faces.vrm_avatar(tmp_path / "a.vrm", 1) if kind == "rig" else None
    document = read_glb(
        written(tmp_path, rig, ".vrma" if kind == "vrma" else ".glb", BODY)
    ).document
    assert len(document["animations"][0]["channels"]) == 1 + len(BODY.skeleton.joints)
    assert rig or not any(word in str(document) for word in ("targets", "expressions", "lookAt"))


@pytest.mark.parametrize("suffix", [".glb", ".bvh"])
def test_an_avatar_with_no_mouth_says_so_once(tmp_path, caplog, suffix):
    write = motion_writer(suffix, faces.avatar(tmp_path / "a.glb", {"Shirt": ["tall"]}))
    write(body := tmp_path / f"body{suffix}", BODY, None)
    assert not caplog.messages
    for _ in range(2):
        write(path := tmp_path / f"face{suffix}", MOTION, None)
    (message,) = caplog.messages
    assert "a.glb" in message and "mouth stays still" in message
    assert path.read_bytes() == body.read_bytes()


def test_a_neutral_face_makes_valid_files(tmp_path):
    neutral = Motion(MOTION.rotations, MOTION.root, channels={FACE: 0 * faces.FACE_VALUES})
    paths = [written(tmp_path, None, suffix, neutral) for suffix in (".glb", ".vrma")]
    assert node("validate", *paths) == [[], []]


def test_a_bind_to_a_deleted_target_is_passed_over(tmp_path):
    glb = read_glb(rig := faces.vrm_avatar(tmp_path / "a.vrm", 0))
    groups = glb.document["extensions"]["VRM"]["blendShapeMaster"]["blendShapeGroups"]
    groups[0]["binds"] += [{"mesh": 1, "index": -1, "weight": 100}, {"mesh": 9, "index": 0}]
    glb.write(rig)
    assert_presets_follow(played(written(tmp_path, rig))[0])
    groups[0]["binds"][0]["weight"] = "full"
    glb.write(rig)
    with pytest.raises(UserError, match=r"face data is damaged.*--no-face"):
        written(tmp_path, rig)
    assert read_avatar(rig).rig.bones  # The body is still of use.
