from dataclasses import replace

import pytest
from scipy.spatial.transform import Rotation

from clients import peers
from clients.editors import UNREAL, Editor, Puppet
from cospeech.pose.humanoid import HUMANOID
from files import rigs

HELD = rigs.wild_motion(1)


def shown_once(puppet, *overrides, skeleton=HUMANOID):
    stream = peers.publishing(peers.looping(HELD), skeleton)
    with stream as address, puppet.following(address, *overrides) as probe:
        return puppet.shown(probe, 1)[1]


def insert_above(figure, joint, helper):
    at = figure.joints.index(joint)
    middle = (figure.points[at] + figure.points[figure.parents[at]]) / 2
    parents = [parent + (parent >= at) for parent in figure.parents]
    joints, points = list(figure.joints), figure.points[[*range(at + 1), *range(at, len(parents))]]
    joints.insert(at, helper)
    parents.insert(at + 1, at)
    points[at] = middle
    return rigs.Character(joints, parents, points)


def test_the_ue5_spine_neck_and_metacarpals(tmp_path):
    figure = rigs.character(a_pose=True)
    helpers = {"spine": "spine_01", "chest": "spine_03", "head": "neck_02"}
    helpers["leftIndexProximal"] = "index_metacarpal_l"
    for joint, helper in helpers.items():
        figure = insert_above(figure, joint, helper)
    spine = {"spine": "spine_02", "chest": "spine_04", "upperChest": "spine_05"}
    puppet = Puppet(UNREAL, figure, tmp_path, name=lambda j: spine.get(j, rigs.unreal(j)))
    assert rigs.worst_degrees(shown_once(puppet), HELD) < 2
    rest = puppet.turns[figure.parents].inv() * puppet.turns
    turned = (rest.inv() * Rotation.from_quat(puppet.rotations[0])).magnitude() > 1e-4
    assert all(turned[figure.joints.index(joint)] for joint in spine)
    assert not any(turned[figure.joints.index(helper)] for helper in helpers.values())


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_mesh_may_face_any_way(degrees, tmp_path):
    axes = Rotation.from_euler("z", degrees, degrees=True).as_matrix() @ UNREAL.axes
    puppet = Puppet(Editor(UNREAL.probe, UNREAL.name, axes), rigs.character(True), tmp_path)
    assert rigs.worst_degrees(shown_once(puppet), HELD) < 2


@pytest.mark.parametrize("spell", [str, str.upper], ids=["exact", "upper"])
def test_overrides_name_another_rigs_bones(spell, tmp_path):
    puppet = Puppet(UNREAL, rigs.character(), tmp_path, name=rigs.mixamo)
    overrides = [word for joint in HUMANOID.joints for word in (spell(joint), rigs.mixamo(joint))]
    assert rigs.worst_degrees(shown_once(puppet, *overrides), HELD) < 2


@pytest.mark.parametrize(
    "spell",
    [
        lambda name: name.replace("head", "Head"),
        lambda name: name.replace("spine", "Spine").replace("Thumb", "thumb"),
        str.lower,
        str.upper,
    ],
    ids=["Head", "optional-bones", "lower", "upper"],
)
def test_the_case_of_a_name_changes_nothing(spell, tmp_path):
    """In a packaged game, an FName gives back the first spelling that anything registered."""
    figure = rigs.character(a_pose=True)
    usual = Puppet(UNREAL, figure, tmp_path)
    shown_once(usual)
    respelled = Puppet(UNREAL, figure, tmp_path, name=lambda joint: spell(rigs.unreal(joint)))
    shown_once(respelled, skeleton=replace(HUMANOID, joints=tuple(map(spell, HUMANOID.joints))))
    assert respelled.rotations == pytest.approx(usual.rotations, abs=1e-6)
