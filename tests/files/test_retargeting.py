import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.errors import UserError
from cospeech.formats.avatar import read_avatar
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.from_rig import bvh_to_humanoid
from cospeech.formats.output import motion_writer
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.rig import Rig, at_rest
from cospeech_client.wire import Skeleton
from files import rigs

MOTION = rigs.wild_motion()
Z_UP = Rotation.from_euler("x", 90, degrees=True)
FACING_BACK = Rotation.from_euler("y", 180, degrees=True)
CENTIMETRES_Z_UP = {"rotation": Z_UP.as_quat().tolist(), "scale": [0.01] * 3}


@pytest.fixture
def retarget(tmp_path):
    def retarget(rig_name, content, suffix, motion=MOTION):
        rig, output = tmp_path / rig_name, tmp_path / f"out{suffix}"
        rig.write_bytes(content.encode() if isinstance(content, str) else content)
        motion_writer(suffix, rig)(output, motion, None)
        return (
            rigs.bvh_positions(read_bvh(output)) if suffix == ".bvh" else rigs.glb_positions(output)
        )

    return retarget


@pytest.mark.parametrize("suffix", [".bvh", ".glb", ".vrma"])
def test_files_on_the_humanoid_hold_its_joint_positions(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    motion_writer(suffix)(path, MOTION, None)
    found = rigs.bvh_positions(read_bvh(path)) if suffix == ".bvh" else rigs.glb_positions(path)
    for joint, wanted in rigs.motion_positions(MOTION).items():
        assert found[joint] / (100 if suffix == ".bvh" else 1) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("name", [str, rigs.mixamo, rigs.unreal, rigs.genea, rigs.unity])
def test_each_naming_gives_every_bone(name):
    skeleton = Skeleton(tuple(map(name, HUMANOID.joints)), HUMANOID.parents, HUMANOID.offsets)
    assert Rig(skeleton).bones == JOINT


@pytest.mark.parametrize(
    ("joint", "name"),
    [
        ("leftUpperArm", "J_Bip_L_UpperArm"),
        ("hips", "J_Bip_C_Hips"),
        ("rightHand", "mixamorig1_RightHand"),
        ("rightLowerLeg", "DEF-shin.R"),
        ("leftIndexIntermediate", "f_index.02.L"),
        ("leftUpperLeg", "Bip01 L Thigh"),
        ("rightLowerArm", "Armature|rForeArm"),
        ("leftFoot", "LEFT_ANKLE"),
        ("leftHand", "lefthand"),
    ],
)
def test_other_spellings(joint, name):
    joints = tuple(name if other == joint else other for other in HUMANOID.joints)
    assert Rig(replace(HUMANOID, joints=joints)).bones == JOINT


@pytest.mark.parametrize("a_pose", [False, True])
@pytest.mark.parametrize(
    ("name", "axes", "options"),
    [
        (rigs.mixamo, None, {}),
        (rigs.unreal, Z_UP, {"unit": 1, "order": "XYZ", "six_channels": True}),
        (rigs.genea, FACING_BACK, {"order": "YXZ"}),
    ],
)
def test_bvh_rig_limbs_point_as_ours(retarget, a_pose, name, axes, options):
    text = rigs.bvh_text(rigs.character(a_pose, axes=axes), name, **options)
    assert rigs.worst_degrees(retarget("rig.bvh", text, ".bvh"), MOTION, name, axes) < 0.1


@pytest.mark.parametrize("suffix", [".glb", ".bvh"])
@pytest.mark.parametrize("a_pose", [False, True])
@pytest.mark.parametrize(
    ("name", "axes", "options"),
    [
        (rigs.mixamo, None, {"armature": CENTIMETRES_Z_UP}),
        (rigs.unreal, None, {"matrices": True}),
        (rigs.opaque, None, {"vrm": 1}),
        (rigs.opaque, FACING_BACK, {"vrm": 0, "turned": False}),
    ],
)
def test_gltf_rig_limbs_point_as_ours(retarget, suffix, a_pose, name, axes, options):
    content = rigs.glb_bytes(rigs.character(a_pose, axes=axes), name, **options)
    found = retarget("rig.vrm" if "vrm" in options else "rig.glb", content, suffix)
    if suffix == ".bvh" and "vrm" in options:  # named as the VRM file states, for importers
        name = str if options["vrm"] else rigs.vrm0
    assert rigs.worst_degrees(found, MOTION, name, axes) < 0.1


def test_bones_that_the_rig_lacks_fold_into_their_children(retarget):
    figure = rigs.character(True, "[cC]hest|neck|Shoulder|Toes|Proximal|Inter|Distal|Meta")
    found = retarget("rig.bvh", rigs.bvh_text(figure), ".bvh")
    limbs = [limb for limb in rigs.LIMBS if limb[1] in figure.joints]
    assert len(limbs) == 8
    assert rigs.worst_degrees(found, MOTION, limbs=limbs) < 0.1


def test_palms_and_fingertips_follow_a_rig_whose_hands_rest_rolled_and_curled(retarget):
    figure = rigs.character(a_pose=True)
    distal = figure.joints.index("leftIndexDistal")
    figure.joints.append("tip")
    figure.parents.append(distal)
    figure.points = np.r_[figure.points, [figure.points[distal] + (0, -0.01, 0.01)]]
    found = retarget("rig.glb", rigs.glb_bytes(figure), ".glb", at_rest(HUMANOID))

    def direction(vector):
        return vector[0] / np.linalg.norm(vector)

    assert direction(found["tip"] - found["leftIndexDistal"]) == pytest.approx([1, 0, 0], abs=1e-3)
    across = direction(found["leftIndexProximal"] - found["leftLittleProximal"])
    assert across[1] == pytest.approx(0, abs=1e-3) and across[2] > 0.9


def test_the_hips_move_in_proportion_and_stand_at_the_rigs_own_height(retarget):
    figure = rigs.vrm_t_pose()
    found = retarget("rig.glb", rigs.glb_bytes(figure, armature=CENTIMETRES_Z_UP), ".glb")
    expected = figure.points[0] + (MOTION.root - HUMANOID.offsets[0]) * 0.64 / 0.7936
    assert found["hips"] == pytest.approx(expected, abs=1e-3)


def test_a_rig_drawn_from_its_hips_is_lifted_onto_the_floor(retarget):
    figure = rigs.vrm_t_pose()
    figure.points -= figure.points[0]
    found = retarget("rig.bvh", rigs.bvh_text(figure), ".bvh", at_rest(HUMANOID))
    assert found["leftToes"][0, 1] == pytest.approx(0, abs=2)


@pytest.mark.parametrize("suffix", [".bvh", ".glb"])
def test_missing_bones_are_named(retarget, suffix):
    figure = rigs.character(without="leftUpperArm|rightFoot")
    content = (rigs.bvh_text if suffix == ".bvh" else rigs.glb_bytes)(figure, rigs.mixamo)
    with pytest.raises(UserError, match=r"bones: leftUpperArm, rightFoot;"):
        retarget("rig" + suffix, content, suffix)


def test_a_rig_whose_bones_all_lie_along_one_axis_is_refused(retarget):
    text = re.sub("OFFSET .*", "OFFSET 10 0 0", rigs.bvh_text(rigs.character()))
    with pytest.raises(UserError, match="T or A pose"):
        retarget("rig.bvh", text, ".bvh")


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-40],
        lambda content: content[20:],
        lambda content: content.replace(b'"nodes"', b'"knots"'),
        lambda content: content.replace(b'"children": [2]', b'"children": [0]'),
        lambda content: content.replace(b'"children": [0]', b'"children": "a"'),
    ],
)
def test_a_damaged_glb_is_one_line(tmp_path, damage):
    (path := tmp_path / "rig.glb").write_bytes(damage(rigs.glb_bytes(rigs.character())))
    with pytest.raises(UserError, match=r"^.*rig\.glb .*; export it.*$"):
        read_avatar(path)


@pytest.mark.parametrize("avatar", ["human-male.glb", "human-female.glb"])
def test_real_avatars(retarget, shared, avatar):
    found = retarget(avatar, (shared / "data/avatars" / avatar).read_bytes(), ".glb")
    assert rigs.worst_degrees(found, MOTION, rigs.unreal) < 0.1


@pytest.mark.parametrize(
    ("skeleton", "name"),
    [
        ("genea/genea_header.bvh", rigs.genea),
        ("genea/sample1.bvh", rigs.genea),
        ("beat/wayne_skeleton.bvh", lambda joint: rigs.mixamo(joint).partition(":")[2]),
    ],
)
def test_real_bvh_skeletons(retarget, shared, skeleton, name):
    found = retarget("rig.bvh", (shared / "data" / skeleton).read_bytes(), ".bvh")
    assert rigs.worst_degrees(found, MOTION, name) < 0.1
    sway = found[name("hips")][:, 0]
    assert np.corrcoef(sway, MOTION.root[:, 0])[0, 1] > 0.999


def test_a_real_genea_take_keeps_its_limb_directions(shared):
    bvh = read_bvh(shared / "data/genea/sample1.bvh")
    found, motion = rigs.bvh_positions(bvh), bvh_to_humanoid(bvh)
    assert rigs.worst_degrees(found, motion, rigs.genea) < 2
