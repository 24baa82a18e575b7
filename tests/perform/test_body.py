"""The body fit, judged on the figures' own meshes."""

from functools import cache

import msgspec
import numpy as np
import pytest
from scipy.spatial import KDTree

from cospeech import UserError
from cospeech.formats.avatar import read_avatar
from cospeech.formats.avatar_body import avatar_surface, measure_avatar, measure_surface
from cospeech.formats.avatar_mesh import avatar_meshes, posed_vertices
from cospeech.gestures.standing import standing
from cospeech.perform.layer import GestureCue
from cospeech.perform.layers.body import BodyLayer
from cospeech.perform.stream import GestureStream
from cospeech.pose import skin
from cospeech.pose.body import Body
from cospeech.pose.build import build_of
from cospeech.pose.humanoid import JOINT, SIDES, joints_named
from cospeech.pose.motion import concatenate
from cospeech.pose.rig import T_POSE
from files import rigs
from gestures.playing import LIBRARY
from perform.figures import AVATARS, avatar_figure, reshaped_mannequin
from perform.posing import perform, perform_all

BUILDS = {
    "child": {"limbs": 0.8, "head": 1.35, "shoulders": 0.68, "girth": 0.9},
    "broad": {"girth": 1.55, "shoulders": 1.2},
    "large-headed": {"head": 2.0},
}
TRUNK = ("hips", "spine", "chest", "upperChest")
PARTS = (*TRUNK, "head", "leftUpperLeg", "rightUpperLeg")
ARMS = joints_named("Arm", "Hand")
STROKE = 30
PLAIN = Body.of(dict(zip(JOINT, T_POSE, strict=True)))


@cache
def figure_and_body(name):
    figure, places, surface = reshaped_mannequin(**BUILDS.get(name, {}))
    return figure, measure_surface(places, surface)


@cache
def library(posture="standing"):
    told = [{"posture": posture, 0: {"cues": [GestureCue(name, 1, STROKE)]}} for name in LIBRARY]
    return dict(zip(LIBRARY, perform_all([standing(75)] * len(told), told), strict=True))


def fitted(motion, body, step=120):
    return perform(motion, {"build": build_of(body)}, layers=[BodyLayer()], step=step)


def some_frames():
    poses = [motion[[0, 22, STROKE, 42]] for motion in library().values()]
    return concatenate(poses + [motion[[STROKE]] for motion in library("seated").values()])


def gap_between_hands(figure, motion):
    transforms = figure.transforms(motion)
    left, right = (figure.skin(transforms, s + "Hand", s + "LittleDistal")[0] for s in SIDES)
    return KDTree(left).query(right)[0].min()


def test_the_stated_skin_is_the_mannequins():
    joints, measured = figure_and_body("mannequin")[1].laid_out()
    assert np.abs(joints + T_POSE[0] - T_POSE).max() < 0.001
    misses = np.linalg.norm(measured.rings + T_POSE[0] - skin.MANNEQUIN.rings, axis=-1)
    assert np.median(misses) < 0.005
    assert np.quantile(misses, 0.9) < 0.02
    assert np.median(np.abs(measured.radii - skin.MANNEQUIN.radii)) < 0.002


@pytest.mark.parametrize("name", BUILDS)
def test_hands_stay_out_of_other_builds(name):
    (figure, body), motion = figure_and_body(name), some_frames()
    assert figure.clearance(motion, PARTS).min() < -0.03
    assert figure.clearance(fitted(motion, body), PARTS).min() > -0.01


@pytest.mark.parametrize("name", AVATARS)
def test_hands_stay_out_of_real_avatars(shared, name):
    body = measure_avatar(read_avatar(shared / "data" / "avatars" / f"human-{name}.glb"))
    figure, motion = avatar_figure(shared, name), some_frames()
    assert figure.clearance(motion, PARTS).min() < -0.03
    assert figure.clearance(fitted(motion, body), PARTS).min() > -0.01


@pytest.mark.parametrize("name", BUILDS)
@pytest.mark.parametrize(
    ("gesture", "parts"), [("me", TRUNK), ("sorry", TRUNK), ("hush", ["head"]), ("think", ["head"])]
)
def test_a_hand_that_touches_the_mannequin_touches_other_builds(name, gesture, parts):
    figure, body = figure_and_body(name)
    motion = fitted(library()[gesture][[STROKE + 2]], body)
    assert -0.005 < figure.clearance(motion, parts).min() < 0.03


@pytest.mark.parametrize("name", ["child", "broad"])
def test_hands_meet_in_a_clap_whatever_the_shoulders(name):
    (figure, body), clap = figure_and_body(name), library()["clap"][[STROKE]]

    def wrists_apart(motion):
        transforms = figure.transforms(motion)
        left, right = (figure.skin(transforms, side + "Hand")[0].mean(0) for side in SIDES)
        return left[0] - right[0]

    wanted = np.subtract(*clap.positions()[0, joints_named("MiddleProximal"), 0])
    assert abs(wrists_apart(clap) - wanted) > 0.025
    assert abs(wrists_apart(fitted(clap, body)) - wanted) < 0.015
    assert gap_between_hands(figure, fitted(clap, body)) < 0.015


def test_hush_finds_the_lips_of_a_large_head():
    figure, body = figure_and_body("large-headed")
    transforms = figure.transforms(fitted(library()["hush"][[STROKE + 2]], body))
    lips = np.append(T_POSE[JOINT["head"]] + 2 * np.array([0, 0.02, 0.092]), 1)
    fingers = [figure.skin(transforms, s + "IndexProximal", s + "IndexDistal")[0] for s in SIDES]
    lips = lips @ transforms[0, JOINT["head"]]
    assert np.linalg.norm(np.concatenate(fingers) - lips, axis=1).min() < 0.05


@pytest.mark.parametrize("name", BUILDS)
def test_the_fit_adds_no_jump(name):
    def largest_step(motion):
        cosines = np.vecdot(motion.rotations[1:, ARMS], motion.rotations[:-1, ARMS])
        return np.degrees(2 * np.arccos(np.abs(cosines).min()))

    motion = concatenate([library()[each] for each in ("hush", "clap", "behind", "none", "me")])
    steps = [
        largest_step(fitted(motion[at : at + 75], figure_and_body(name)[1]))
        for at in range(0, 375, 75)
    ]
    assert max(steps) < 25


def test_only_the_arms_change_and_a_free_hand_keeps_its_direction():
    motion = library()["point"]
    after = fitted(motion, figure_and_body("child")[1])
    others = np.setdiff1d(list(JOINT.values()), ARMS)
    assert np.array_equal(after.rotations[:, others], motion.rotations[:, others])
    hands = (each.world_rotations()[STROKE, joints_named("Hand")] for each in (motion, after))
    assert np.abs(np.vecdot(*hands)).min() > np.cos(np.radians(1) / 2)


def test_the_result_depends_on_neither_the_step_nor_the_other_agents():
    motions = [library()[name] for name in ("think", "wave", "laugh")]
    bodies = [figure_and_body("broad")[1], None, PLAIN]
    told = [{"build": body and build_of(body)} for body in bodies]
    together = perform_all(motions, told, layers=[BodyLayer()], step=75)
    assert np.array_equal(together[1].rotations, motions[1].rotations)
    for at in (0, 2):
        alone = fitted(motions[at], bodies[at], step=1)
        assert np.abs(alone.rotations - together[at].rotations).max() < 1e-3


def test_a_stream_fits_its_arms_until_the_body_is_taken_away(model, voice):
    plain, stream = GestureStream(model), GestureStream(model)
    stream.body(figure_and_body("broad")[1])
    for each in (plain, stream):
        each.gesture("sorry")
        each.push_audio(voice[: 6 * 16000])
    figure = figure_and_body("broad")[0]
    assert figure.clearance(plain.pull(60)[::10], PARTS).min() < -0.01
    assert figure.clearance(stream.pull(60)[::10], PARTS).min() > -0.01
    stream.body(None)
    assert np.allclose(np.abs(np.vecdot(stream.pull().rotations, plain.pull().rotations)), 1)


@pytest.mark.parametrize("without", ["^$", "Thumb|Index|Middle|Ring|Little|[cC]hest|neck|Shoulder"])
def test_a_skeleton_gives_the_same_body_in_any_rest_pose_and_unit(tmp_path, without):
    figure = rigs.character(a_pose=True, without=without)
    (path := tmp_path / "rig.glb").write_bytes(rigs.glb_bytes(figure))
    from_file = measure_avatar(read_avatar(path))
    places = zip(figure.joints, 100 * figure.points, strict=True)
    at_rest = Body.of({name: place for name, place in places if name in JOINT})
    motion = some_frames()[::5]
    assert (
        np.abs(fitted(motion, from_file).positions() - fitted(motion, at_rest).positions()).max()
        < 0.005
    )


def test_width_and_head_make_room_for_a_figure_that_was_not_measured():
    for build, room in (({"girth": 1.7}, {"width": 1.7}), ({"head": 2.0}, {"head": 2.0})):
        figure, places, _ = reshaped_mannequin(**build)
        motion = concatenate([library()[each][[0, STROKE]] for each in ("laugh", "sorry", "hush")])
        assert figure.clearance(fitted(motion, Body.of(places)), PARTS).min() < -0.02
        roomy = msgspec.structs.replace(Body.of(places), **room)
        assert figure.clearance(fitted(motion, roomy), PARTS).min() > -0.01


def test_hands_hang_beside_hips_that_are_one_box(shared):
    avatar = read_avatar(shared / "inputs" / "rigs" / "wide_hips.glb")
    meshes, owners = avatar_meshes(avatar), avatar_surface(avatar).owners

    def gap(motion):
        aside = np.abs(np.concatenate(next(posed_vertices(avatar, meshes, motion)))[:, 0])
        return aside[owners != JOINT["hips"]].min() - aside[owners == JOINT["hips"]].max()

    assert gap(standing(1)) < 0 < gap(fitted(standing(1), measure_avatar(avatar)))


def test_a_tail_is_not_part_of_the_hips():
    _, places, surface = reshaped_mannequin()
    tail = np.array([[0.01, 0.85, -0.1], [-0.01, 1.1, -0.1], [0, 1.0, -0.9]])
    tailed = surface._replace(
        vertices=np.r_[surface.vertices, tail],
        faces=np.r_[surface.faces, [len(surface.vertices) + np.arange(3)]],
        owners=np.r_[surface.owners, [JOINT["hips"]] * 3],
    )
    rings = measure_surface(places, tailed).laid_out()[1].rings
    assert rings[skin.TRUNK, :, 2].min() > -0.25


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"joints": {"hips": (0, 1, 0)}}, "lacks these joints: head, leftUpperArm"),
        ({"joints": PLAIN.joints | {"tail": (0, 0, 0)}}, "no joint 'tail'"),
        ({"joints": dict.fromkeys(JOINT, (0, 0, 0))}, "not an upright humanoid"),
        ({"joints": PLAIN.joints | {"head": (0, np.nan, 0)}}, "not an upright humanoid"),
        ({"joints": {n: (x, z, y) for n, (x, y, z) in PLAIN.joints.items()}}, "not an upright"),
        ({"joints": {n: (-x, y, z) for n, (x, y, z) in PLAIN.joints.items()}}, "not an upright"),
        ({"skin": b"12"}, "measure the avatar again"),
    ],
)
def test_wrong_measures_are_refused(change, cause):
    with pytest.raises(UserError, match=cause):
        build_of(msgspec.structs.replace(PLAIN, **change))


def test_any_measures_that_are_accepted_give_finite_poses():
    random, motion, accepted = np.random.default_rng(0), some_frames()[::10], 0
    measured = figure_and_body("broad")[1]
    for spread in np.geomspace(0.01, 1, 40):
        joints = {n: tuple(random.normal(at, spread / 3)) for n, at in measured.joints.items()}
        values = np.frombuffer(measured.skin, "<f2")
        values = values * random.lognormal(0, spread, values.shape)
        for body in (Body(joints), Body(joints, values.astype("<f2").tobytes())):
            try:
                after = fitted(motion, body)
            except UserError:
                continue
            accepted += 1
            assert np.allclose(np.linalg.norm(after.rotations, axis=-1), 1, atol=1e-4)
    assert accepted > 40
