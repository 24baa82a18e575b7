import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.errors import UserError
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.bvh_writer import animated_bvh
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.rig import Rig
from cospeech_client.wire import Skeleton
from files import rigs
from files.rig_variants import FINGERS, NAMINGS, PADDINGS, SIDES, body, face

MOTION = rigs.wild_motion(frames=2)


def rig_of(figure, names):
    offsets = figure.points - np.r_[figure.points, [[0, 0, 0]]][figure.parents]
    return Rig(Skeleton(tuple(names), tuple(figure.parents), offsets.astype("f4")))


def numbered(figure):
    return [f"Bone.{number:03}" for number in range(len(figure.joints))]


def mistakes(figure, names):
    """The humanoid joints that are given another joint than their own, or none."""
    found = {name: figure.joints[bone] for name, bone in rig_of(figure, names).bones.items()}
    right = {name: name for name in HUMANOID.joints if name in figure.joints}
    return {n: found.get(n) for n in found | right if found.get(n) != right.get(n)}


def places(figure, names):
    """Of its humanoid joints in the motion, by kinematics that are not the engine's."""
    rotations, translations = rig_of(figure, names).local_transforms(MOTION)
    matrices = list(map(rigs.matrix, translations.swapaxes(0, 1), rotations.swapaxes(0, 1)))
    found = rigs.positions(figure.joints, figure.parents, matrices)
    return np.array([found[joint] for joint in HUMANOID.joints])


def variant(seed):
    """A plain body; the same renamed, reordered and padded; and the latter's names."""
    rng = np.random.default_rng(seed)
    padded = body(rng)
    turns = [rng.choice([0, 90]), rng.choice([0, 90, 180])]
    axes = Rotation.from_euler("XY", turns, degrees=True)
    plain = padded.character(axes=axes)
    for pad in PADDINGS:
        if rng.random() < 0.5:
            pad(padded, rng)
    figure = padded.character(rng, axes)
    naming = list(NAMINGS.values())[rng.integers(len(NAMINGS))]
    return plain, figure, figure.named(naming) if seed % 2 else rng.permutation(numbered(figure))


@pytest.mark.parametrize("seed", range(60))
def test_renamed_reordered_and_padded_rigs_move_alike(seed):
    plain, figure, names = variant(seed)
    assert mistakes(figure, names) == {}
    np.testing.assert_allclose(places(figure, names), places(plain, plain.joints), atol=1e-4)


@pytest.mark.parametrize("naming", NAMINGS)
def test_each_tools_names(naming):
    figure = body().character()
    assert mistakes(figure, figure.named(NAMINGS[naming])) == {}


def test_a_control_called_hips_is_not_the_hips():
    shape = body()
    shape.add("hips", shape.points["hips"], name="control")
    figure = shape.character()
    renamed = {"hips": "torso", "control": "hips"}
    assert mistakes(figure, [renamed.get(joint, joint) for joint in figure.joints]) == {}


def test_a_pelvis_beside_the_waist_as_in_character_creator_and_daz():
    shape = body()
    shape.insert("leftUpperLeg", shape.points["hips"] + (0, 0.01, 0), "CC_Base_Pelvis")
    shape.parents["rightUpperLeg"] = "CC_Base_Pelvis"
    figure = shape.character()
    for names in (figure.named(NAMINGS["character creator"]), numbered(figure)):
        assert mistakes(figure, names) == {}


def test_a_head_that_is_named_as_a_second_neck():
    shape = body()
    face(shape, None)
    figure = shape.character()
    renamed = {"neck": "neckA", "head": "neckB"}
    assert mistakes(figure, [renamed.get(joint, joint) for joint in figure.joints]) == {}


def test_two_fingers_on_one_bone_of_the_palm():
    shape = body()
    for side in SIDES:
        ring, little = side + "RingProximal", side + "LittleProximal"
        shape.insert(ring, shape.between(side + "Hand", ring, 0.3), side + "HandRing")
        shape.parents[little] = shape.parents[ring]
    figure = shape.character()
    for names in (figure.named(rigs.mixamo), numbered(figure)):
        assert mistakes(figure, names) == {}


@pytest.mark.parametrize(
    ("without", "warning"),
    [
        ("Little", "for little on either hand"),
        ("Thumb", "for thumb on either hand"),
        ("left(Ring|Little)", "for ring, little on the left hand"),
        ("Index|Ring|Little", "for index, ring, little on either hand"),
        ("|".join(FINGERS), "for any finger on either hand"),
        ("Distal", None),
    ],
)
def test_hands_with_fewer_fingers_or_joints(without, warning):
    shape = body()
    shape.remove(without)
    figure = shape.character()
    for names in (figure.joints, numbered(figure)):
        assert mistakes(figure, names) == {}
        warnings = rig_of(figure, names).warnings
        assert [warning in each for each in warnings] == ([True] if warning else [])


def test_a_sixth_finger_is_said_to_stay_still():
    shape = body()
    bones = [shape.points["leftLittle" + bone] for bone in ("Proximal", "Intermediate", "Distal")]
    shape.add("leftHand", *(np.array(bones) - (0.005, 0, 0.02)), name="sixth")
    figure = shape.character()
    (warning,) = rig_of(figure, figure.joints).warnings
    assert "'sixth'" in warning and "still" in warning


def test_a_cartoon_with_short_legs_and_long_ears():
    shape = body()
    hips = shape.points["hips"].copy()
    for joint, point in shape.points.items():
        if joint.endswith(("Leg", "Foot", "Toes")):
            shape.points[joint] = hips + (point - hips) * (1.6, 0.35, 1)
    for mirror in SIDES.values():
        shape.add("head", *(shape.points["head"] + mirror * (0.1, y, 0) for y in (0.2, 0.5, 0.8)))
    figure = shape.character()
    assert mistakes(figure, numbered(figure)) == {}


def test_toes_and_thumbs_outvote_names_on_the_wrong_side():
    figure = body().character()
    swapped = {"left": "right", "right": "left"}
    names = [re.sub("left|right", lambda side: swapped[side[0]], joint) for joint in figure.joints]
    assert mistakes(figure, names) == {}
    assert "is mirrored" in rig_of(figure, names).warnings[0]


def test_a_ribbon_behind_the_heel_does_not_turn_a_rig_round():
    shape = body()
    for side in SIDES:
        shape.add(side + "Foot", shape.points[side + "Foot"] - (0, 0, 0.25))
    figure = shape.character()
    assert mistakes(figure, figure.joints) == {}


def test_a_rig_that_shows_no_front_says_so():
    shape = body()
    shape.remove("Toes|" + "|".join(FINGERS))
    shape.points = {joint: point * (1, 1, 0) for joint, point in shape.points.items()}
    figure = shape.character()
    assert mistakes(figure, numbered(figure)) == {}  # It is taken to face +Z.
    assert "which way the rig faces" in rig_of(figure, numbered(figure)).warnings[-1]
    assert len(rig_of(figure, figure.joints).warnings) == 1


def test_a_rig_that_faces_between_two_axes_keeps_its_front():
    axes = Rotation.from_euler("y", 40, degrees=True)
    plain, turned = body().character(), body().character(axes=axes)
    expected = places(plain, plain.joints) @ axes.as_matrix().T
    np.testing.assert_allclose(places(turned, turned.joints), expected, atol=1e-4)


def test_an_animal_is_refused():
    legs_down = Rotation.from_euler("x", 90, degrees=True)
    shape = body(bends={"UpperArm": (0, -90, 0), "UpperLeg": (-90, 0, 0)})
    figure = shape.character(axes=legs_down)
    with pytest.raises(UserError, match="does not stand upright"):
        rig_of(figure, numbered(figure))


def test_missing_hands_are_named():
    shape = body()
    shape.remove("Shoulder|Hand|" + "|".join(FINGERS))
    figure = shape.character()
    with pytest.raises(UserError, match=r"bones: leftHand, rightHand; .*--bone-map"):
        rig_of(figure, figure.joints)


@pytest.mark.parametrize(
    "name",
    [
        "advanced_skeleton",
        "biped_fingers",
        "character_creator",
        "control_bones",
        "daz",
        "numbered_suffix",
        "rigify_deform",
    ],
)
def test_the_shared_rigs_move_as_their_control(shared, name):
    def moved(name):
        bvh = animated_bvh(read_bvh(shared / f"inputs/rigs/{name}.bvh"), MOTION)
        assert not bvh.rig.warnings
        return np.array(list(rigs.bvh_positions(bvh).values()))

    expected = moved("control")
    np.testing.assert_allclose(moved(name)[: len(expected)], expected, atol=0.01)
