import json

import pytest

from cospeech.cli import main
from cospeech.errors import UserError
from cospeech.formats.avatar import read_avatar
from cospeech.formats.bone_map import read_bone_map
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.bvh_writer import animated_bvh
from cospeech.pose.humanoid import HUMANOID
from files import rigs
from files.rig_variants import body


@pytest.fixture
def bones(tmp_path, capsys):
    """What `cospeech bones` prints for a rig's content, given a bone map's."""

    def bones(name, content, bone_map=None):
        (rig := tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        (tmp_path / "map").write_text(json.dumps(bone_map or {}))
        assert main(["bones", str(rig), "--bone-map", str(tmp_path / "map")]) == 0
        return json.loads(capsys.readouterr().out)

    return bones


@pytest.mark.parametrize(("name", "content"), [("a.bvh", rigs.bvh_text), ("a.glb", rigs.glb_bytes)])
def test_what_is_printed_can_be_corrected_and_given_back(bones, name, content):
    content = content(body().character(), rigs.opaque)
    printed = bones(name, content)
    assert printed == {joint: rigs.opaque(joint) for joint in HUMANOID.joints}
    swap = {"leftIndexProximal": printed["leftRingProximal"], "leftToes": None}
    swap["leftRingProximal"] = printed["leftIndexProximal"]
    corrected = bones(name, content, swap)
    assert corrected | swap == corrected
    assert corrected["leftIndexDistal"] == printed["leftRingDistal"]  # The rest of it follows.
    assert corrected["leftMiddleDistal"] == printed["leftMiddleDistal"]
    edited = printed | {"chest": None, "upperChest": printed["chest"]}
    assert bones(name, content, edited) == edited


def test_one_stated_hand_turns_the_whole_guess_round(bones):
    content = rigs.glb_bytes(body().character(), rigs.opaque)
    printed = bones("a.glb", content, {"leftHand": rigs.opaque("rightHand")})
    assert printed["leftUpperLeg"] == rigs.opaque("rightUpperLeg")
    assert printed["rightThumbDistal"] == rigs.opaque("leftThumbDistal")


def test_a_stated_foot_that_hangs_from_the_hips_completes_its_leg(bones):
    shape = body()
    shape.parents |= {"leftFoot": "hips", "rightFoot": "hips"}
    parts = [side + part for side in ("left", "right") for part in ("LowerLeg", "Foot")]
    stated = {joint: rigs.opaque(joint) for joint in parts}
    printed = bones("a.glb", rigs.glb_bytes(shape.character(), rigs.opaque), stated)
    assert printed == {joint: rigs.opaque(joint) for joint in HUMANOID.joints}


def test_bones_that_share_a_name_go_by_number(bones):
    figure = body().character()
    content = rigs.glb_bytes(figure, lambda joint: "Bone")
    printed = bones("a.glb", content)
    assert printed == {joint: figure.joints.index(joint) for joint in HUMANOID.joints}
    assert bones("a.glb", content, printed) == printed


@pytest.mark.parametrize("version", [0, 1])
def test_a_vrms_table_beats_names_and_a_bone_map_beats_that(bones, version):
    def misleading(joint):
        return joint.replace("Index", "#").replace("Ring", "Index").replace("#", "Ring")

    content = rigs.glb_bytes(body().character(), misleading, vrm=version)
    printed = bones("a.vrm", content)
    assert printed == {joint: misleading(joint) for joint in HUMANOID.joints}
    changed = bones("a.vrm", content, {"neck": "upperChest"})
    assert changed == printed | {"neck": "upperChest", "upperChest": None}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('{"leftHand": "手.L", "leftToes": null}', "utf-8"),
        ('{\r\n  "LeftHand": "手.L",\r\n  "leftToes": ""\r\n}\r\n', "utf-16"),
        ('{"bones": {"left_hand": "手.L", "Left Toes": false}}', "utf-8-sig"),
        ('# The hero.\nleftHand = "手.L"\nleftToes = ""\n', "utf-8-sig"),
        ("[bones]\nleft_hand = '手.L'\nleftToes = false\n", "utf-8"),
    ],
)
def test_forms_that_users_write(tmp_path, text, encoding):
    (path := tmp_path / "map.txt").write_bytes(text.encode(encoding))
    assert read_bone_map(path).bones == {"leftHand": "手.L", "leftToes": None}


def test_unitys_names_for_the_thumb(tmp_path):
    (path := tmp_path / "map.toml").write_text(
        'LeftThumbProximal = "a"\nLeftThumbIntermediate = "b"'
    )
    assert read_bone_map(path).bones == {"leftThumbMetacarpal": "a", "leftThumbProximal": "b"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('leftHnad = "hand_l"', "has no 'leftHnad'; the nearest are leftHand,"),
        ('leftHand = "Hand_L2"', "'Hand_L2', which the rig lacks; its nearest names are hand_l,"),
        ('hand_l = "leftHand"', "humanoid's name first"),
        ("leftHand = 999", "999, which the rig lacks"),
        ('leftHand = "hand_l"\nrightHand = "hand_l"', "to both leftHand and rightHand"),
        ('leftHand = "hand_l"\nleft_hand = "hand_r"', "names leftHand twice"),
        ("leftHand = [1]", "give a bone's name"),
        ("leftHand: hand_l", "is not JSON or TOML"),
        ('leftHand = ""', "lacks these bones: leftHand"),
        (
            'leftLowerArm = "hand_l"\nleftHand = "lowerarm_l"',
            "leftLowerArm .* hangs from its leftHand",
        ),
    ],
)
def test_mistakes_are_explained(tmp_path, text, message):
    (rig := tmp_path / "a.glb").write_bytes(rigs.glb_bytes(body().character(), rigs.unreal))
    (path := tmp_path / "map.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_avatar(rig, read_bone_map(path))


def test_a_bvh_rig_warns_once_of_its_missing_fingers(tmp_path, caplog):
    shape = body()
    shape.remove("Little")
    (path := tmp_path / "a.bvh").write_text(rigs.bvh_text(shape.character()))
    template = read_bvh(path)
    for _ in range(2):
        animated_bvh(template, rigs.wild_motion())
    (message,) = caplog.messages
    assert "a.bvh: no bones were found for little" in message
