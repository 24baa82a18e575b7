"""Rigs whose hierarchy, scales or rest pose are unlike the humanoid's."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.errors import UserError
from cospeech.formats.avatar import node_transform, read_avatar
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.bvh_writer import animated_bvh, bvh_skeleton, write_bvh
from cospeech.formats.from_rig import bvh_to_humanoid
from cospeech.formats.glb import read_glb
from cospeech.formats.glb_animation import animation_to_humanoid
from cospeech.formats.output import motion_writer
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import concatenate
from cospeech.pose.rig import at_rest
from files import rigs
from files.rig_variants import NAMINGS, SIDES, body

MOTION = rigs.wild_motion(frames=3)
RIGIFY = NAMINGS["rigify"]


def glb_file(path, figure, name=str, **options):
    path.write_bytes(rigs.glb_bytes(figure, name, **options))
    return path


def skinned(path, names, unbind=None):
    """Give the file a mesh with a vertex on each of these joints."""
    glb = read_glb(path)
    joints = [at for at, node in enumerate(glb.document["nodes"]) if node["name"] != "Armature"]
    slots = [joints.index(at) for at in joints if glb.document["nodes"][at]["name"] in names]
    attributes = {
        "JOINTS_0": glb.add_accessor(np.outer(slots, [1, 0, 0, 0]).astype(np.uint16)),
        "WEIGHTS_0": glb.add_accessor(np.tile(np.float32([1, 0, 0, 0]), (len(slots), 1))),
    }
    skin = {"joints": joints}
    if unbind is not None:
        skin["inverseBindMatrices"] = glb.add_accessor(unbind.swapaxes(1, 2).astype("f4"))
    mesh = glb.add("meshes", {"primitives": [{"attributes": attributes}]})
    glb.add("nodes", {"name": "Skin", "mesh": mesh, "skin": glb.add("skins", skin)})
    glb.write(path)
    return path


def played(path, motion=MOTION):
    """By name, where the file's joints go. It gains the motion as an animation."""
    motion_writer(".glb", path)(path, motion, None)
    return rigs.glb_positions(path)


def assert_same_places(found, expected, name=str, unit=1, joints=HUMANOID.joints):
    for joint in joints:
        np.testing.assert_allclose(found[name(joint)] / unit, expected[joint], atol=2e-4)


def biped(shape):
    for side in SIDES:
        shape.parents |= {side + "UpperLeg": "spine", side + "Shoulder": "neck"}
    return NAMINGS["biped"]


def ik_feet(shape):
    shape.insert("hips", (0, 0, 0), "root")
    for side in SIDES:
        shape.parents[side + "Foot"] = shape.add("root", shape.points[side + "Foot"], name="IK")
    return rigs.unreal


def rigify(shape):
    shape.insert("hips", (0, 0, 0), "root")
    for part in ("Shoulder", "UpperArm", "UpperLeg"):
        shape.parents |= {side + part: "root" for side in SIDES}
    return RIGIFY


def flat(shape):
    shape.parents = dict.fromkeys(shape.parents, shape.add(None, (0, 0, 0), name="root"))
    shape.parents["root"] = None
    return rigs.mixamo


@pytest.mark.parametrize("layout", [biped, ik_feet, rigify, flat])
def test_limbs_that_hang_from_other_parents_stay_on_the_body(tmp_path, layout):
    expected = played(glb_file(tmp_path / "plain.glb", body().character()))
    name = layout(shape := body())
    path = glb_file(tmp_path / "a.glb", shape.character(), name)
    as_bvh = animated_bvh(bvh_skeleton(read_avatar(path).rig), MOTION)
    assert_same_places(played(path), expected, name)
    assert_same_places(
        rigs.bvh_positions(as_bvh), expected, lambda j: name(j).replace(" ", "_"), 100
    )
    assert rigs.worst_degrees(expected, animation_to_humanoid(path, read_avatar(path))) < 0.1

    (path := tmp_path / "a.bvh").write_text(
        rigs.bvh_text(shape.character(), name, six_channels=True)
    )
    write_bvh(path, animated_bvh(read_bvh(path), MOTION))
    assert_same_places(rigs.bvh_positions(read_bvh(path)), expected, name, 100)


@pytest.mark.parametrize("layout", [ik_feet, rigify])
def test_a_bvh_gains_position_channels_for_its_loose_joints(tmp_path, layout):
    expected = played(glb_file(tmp_path / "plain.glb", body().character()))
    name = layout(shape := body())
    (path := tmp_path / "a.bvh").write_text(rigs.bvh_text(shape.character(), name))
    assert_same_places(
        rigs.bvh_positions(animated_bvh(read_bvh(path), MOTION)), expected, name, 100
    )


def test_skinned_joints_outside_the_body_move_with_it_and_controls_do_not(tmp_path):
    def with_extras(shape):
        shape.add("head", shape.points["head"] + (0, 0.03, 0.1), name="DEF-nose")
        shape.add("head", shape.points["head"], name="copy")
        shape.add("copy", shape.points["head"] + (0.07, 0.05, 0), name="DEF-ear")
        shape.add("upperChest", shape.points["upperChest"] + (0.05, 0, 0.1), name="DEF-breast")
        return shape

    expected = played(glb_file(tmp_path / "plain.glb", with_extras(body()).character()))
    rigify(shape := with_extras(body()))
    extras = ["DEF-nose", "DEF-ear", "DEF-breast"]
    shape.parents |= dict.fromkeys(["DEF-nose", "copy", "DEF-breast"], "root")
    for control in ("head", "leftHand", "hips"):  # They have the better names, but no skin.
        shape.add("root", shape.points[control] + (0, 0, 0.01), name=control.upper())
    path = glb_file(tmp_path / "a.glb", shape.character(), RIGIFY)
    found = played(skinned(path, [*map(RIGIFY, HUMANOID.joints), *extras]))
    assert_same_places(found, expected, RIGIFY)
    assert_same_places(found, expected, joints=extras)
    assert found["HEAD"].shape == (3,)  # It is not animated.


def test_the_hips_are_the_joint_that_a_rigid_trunk_hangs_from(tmp_path):
    shape = body()
    shape.insert("spine", shape.points["hips"] + (0, 0.01, 0), "Hips")
    shape.add("hips", shape.points["hips"], name="trunk")
    figure = shape.character()
    path = glb_file(tmp_path / "a.glb", figure, lambda joint: joint.replace("hips", "Body"))
    glb = read_glb(skinned(path, HUMANOID.joints[1:]))
    glb.document["nodes"][figure.joints.index("trunk")]["mesh"] = 0
    glb.write(path)
    rig = read_avatar(path).rig
    assert rig.skeleton.joints[rig.bones["hips"]] == "Body"


def test_fingers_that_no_skin_follows_are_named(tmp_path, caplog):
    path = glb_file(tmp_path / "a.glb", body().character())
    read_avatar(skinned(path, [joint for joint in HUMANOID.joints if "leftRing" not in joint]))
    (message,) = caplog.messages
    assert "a.glb: no skin follows leftRingProximal" in message


@pytest.mark.parametrize(
    "scales",
    [
        {"Armature": [-1, 1, 1]},
        {"Armature": [-2, -2, -2]},
        {"rightUpperArm": [-1, -1, -1]},
        {"rightShoulder": [1, -1, 1], "rightHand": [-1, 1, 1], "hips": [-1, -1, 1]},
    ],
)
def test_mirrored_nodes(tmp_path, scales):
    """Each node keeps its place, so the body should move as it does without the mirrors."""
    expected = played(glb_file(tmp_path / "plain.glb", body().character()))
    glb = read_glb(path := glb_file(tmp_path / "a.glb", body().character(), matrices=True))
    nodes = glb.document["nodes"]
    nodes[-1]["matrix"] = np.eye(4).ravel().tolist()
    for node in (node for node in nodes if node["name"] in scales):
        mirror = np.diag([*scales[node["name"]], 1.0])
        node["matrix"] = (mirror @ np.reshape(node["matrix"], (4, 4))).ravel().tolist()
        for child in (nodes[at] for at in node["children"]):
            rows = np.reshape(child["matrix"], (4, 4)) @ np.linalg.inv(mirror)
            child["matrix"] = rows.ravel().tolist()
    for node in nodes:
        parts = (part.tolist() for part in node_transform(node))
        node.update(zip(("translation", "rotation", "scale"), parts, strict=True))
        del node["matrix"]
    glb.write(path)
    assert_same_places(played(path), expected)
    assert rigs.worst_degrees(expected, animation_to_humanoid(path, read_avatar(path))) < 0.1


@pytest.mark.parametrize(("stretch", "works"), [(1.05, True), (1.5, False)])
def test_a_stretched_rig(tmp_path, stretch, works):
    glb = read_glb(path := glb_file(tmp_path / "a.glb", body().character()))
    glb.document["nodes"][-1]["scale"] = [1, stretch, 1]
    glb.write(path)
    if works:
        assert rigs.worst_degrees(played(path), MOTION) < 2
    else:
        with pytest.raises(UserError, match=r"'Armature' is stretched.*apply its scale"):
            read_avatar(path)


@pytest.mark.parametrize("mesh_axes", [Rotation.identity(), Rotation.from_euler("x", 90, True)])
def test_a_rig_whose_nodes_are_posed_starts_from_its_bind_pose(tmp_path, mesh_axes):
    figure = body().character()
    expected = played(glb_file(tmp_path / "plain.glb", figure, turned=False))
    glb = read_glb(path := glb_file(tmp_path / "a.glb", figure, turned=False))
    sitting = {"UpperLeg": (-80, 0, 0), "LowerLeg": (80, 0, 0), "spine": (20, 30, 0)}
    sitting |= {"head": (0, 50, 0), "leftShoulder": (0, 0, 25), "leftFoot": (40, 0, 0)}
    for node in glb.document["nodes"]:
        for part in (part for part in sitting if node["name"].endswith(part)):
            node["rotation"] = Rotation.from_rotvec(sitting[part], True).as_quat().tolist()
    glb.document["nodes"][0]["translation"][1] = 0.5
    glb.write(path)
    bound = rigs.matrix(mesh_axes.apply(figure.points), mesh_axes.as_quat())
    found = played(skinned(path, figure.joints, np.linalg.inv(bound)))
    lift = found["hips"] - expected["hips"]
    assert np.abs(lift).max() < 0.02
    assert_same_places({joint: found[joint] - lift for joint in HUMANOID.joints}, expected)


def along_x(path, frames):
    """Every bone lies along X, and each frame is the humanoid's pose in `frames`."""
    figure = body().character()
    path.write_text(rigs.bvh_text(figure, rigs.mixamo))
    plain = read_bvh(path)
    skeleton, parents = plain.skeleton, list(plain.skeleton.parents)
    tips = [parents.index(at) if at in parents else at for at in range(len(parents))]
    axes = Rotation.concatenate(
        [Rotation.align_vectors(skeleton.offsets[t], [1, 0, 0])[0] for t in tips]
    )
    above = Rotation.concatenate([Rotation.identity(), axes[parents[1:]]])
    values = []
    for root, rotations in zip(frames.root, frames.rotations, strict=True):
        turns = Rotation.from_quat(rotations[[HUMANOID.joints.index(j) for j in figure.joints]])
        angles = (above.inv() * turns * axes).as_euler("ZXY", degrees=True)
        values.append([*100 * root, *angles.ravel()])
    offsets = above.inv().apply(skeleton.offsets).astype("f4")
    values = np.reshape(values, (-1, plain.values.shape[1]))
    write_bvh(
        path,
        replace(
            plain,
            skeleton=replace(skeleton, offsets=offsets),
            end_sites={},
            values=values,
            frame_time=1 / 30,
        ),
    )
    return path


@pytest.mark.filterwarnings("ignore:Gimbal lock")
def test_a_bvh_that_stands_only_in_its_frames(tmp_path):
    aside = np.tile([0, 0, 0, 1.0], (len(HUMANOID.joints), 1))
    aside[0] = Rotation.from_euler("y", 70, degrees=True).as_quat()
    standing = replace(at_rest(HUMANOID, aside), root=body().points["hips"][None] + (2, 0, 1))
    take = concatenate([MOTION[:1], standing, standing, standing, MOTION[1:2]])
    bvh = read_bvh(along_x(tmp_path / "a.bvh", take))
    expected = played(glb_file(tmp_path / "plain.glb", body().character()))
    found = rigs.bvh_positions(animated_bvh(bvh, MOTION))
    assert_same_places(found, expected, rigs.mixamo, 100)
    assert rigs.worst_degrees(rigs.motion_positions(take), bvh_to_humanoid(bvh)) < 0.1


def test_a_bvh_that_never_stands_is_refused_with_the_cure(shared):
    with pytest.raises(UserError, match="T or A pose, or with a frame in which it stands"):
        animated_bvh(read_bvh(shared / "inputs/rigs/bones_along_x.bvh"), MOTION)
