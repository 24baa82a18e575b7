"""The library's names, users' own gestures, and the IK."""

import numpy as np
import pytest

from cospeech.errors import UserError
from cospeech.gestures import load_library
from cospeech.gestures.clip import ClipGesture
from cospeech.gestures.preview import STROKE_FRAME, preview
from cospeech.gestures.standing import standing
from cospeech.pose.arm_ik import solve_arm
from cospeech.pose.humanoid import JOINT, joints_named
from gestures.anatomy import Body, degrees_between, steps
from gestures.playing import LIBRARY, play, tag

NAMES = """wave bow thanks sorry welcome clap cheer thumbs_up thumbs_down ok hush nod shake shrug
laugh think offer stop calm_down beckon warn me you we here point left right up down behind ahead
big small grow shrink all none together apart cycle compare precise one two three four five phone
time"""
TOAST = """format = 1
description = "Raise a glass: cheers."
triggers = ["cheers", "à votre santé"]
hand = "left"

[[key]]
time = 0
wrist = [25, 15, 35]
fingers = "forward"
palm = "in"
shape = "cup"
"""


def test_the_library_has_its_fifty_names_each_described():
    assert sorted(NAMES.split()) == list(LIBRARY)
    assert len({gesture.description for gesture in LIBRARY.values()}) == 50
    assert all(gesture.description == gesture.file.description for gesture in LIBRARY.values())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_users_gesture_plays_where_its_file_says(tmp_path, encoding):
    (tmp_path / "Toast.toml").write_text(TOAST, encoding, newline="\r\n")
    (tmp_path / "._Toast.toml").write_bytes(b"\0\5\x16\7")  # as macOS leaves on shared drives
    (tmp_path / "notes.txt").write_text("not a gesture")
    library = load_library(tmp_path)
    assert len(library) == 51 and library["toast"].triggers == ("cheers", "à votre santé")

    assert play([tag("toast", 24)], library=library)[1] == [("toast", 24)]
    body = Body(preview(library["toast"])[STROKE_FRAME:])
    assert (
        np.linalg.norm(body.left.wrist - body.on("upperChest", (0.25, 0.15, 0.35)), axis=1)[0]
        < 0.06
    )


def test_a_users_file_replaces_ours_and_names_can_be_switched_off(tmp_path):
    (tmp_path / "wave.toml").write_text(TOAST, "utf-8")
    library = load_library(tmp_path, off=["ok", "thumbs_up"])
    assert library["wave"].description == "Raise a glass: cheers."
    assert LIBRARY.keys() - library.keys() == {"ok", "thumbs_up"}
    with pytest.raises(UserError, match=r"'okay'.*ahead, all, apart"):
        load_library(off=["okay"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "upgrade"),
        ("format = 1", "", "format = 1"),
        ("format = 1", 'format = "1"', "format = 1"),
        ("[[key]]", "[[key]", "not TOML"),
        ("Raise a glass: cheers.", " ", "description"),
        ("hand =", "hnad =", "hnad"),
        ('"cup"', '"claw"', "choose from relaxed"),
        ('"forward"', '"forwards"', "choose from out"),
        ('"forward"', '"up down"', "points nowhere"),
        ('"forward"', '"in"', "right angles"),
        ('palm = "in"', "", "needs `wrist`, `fingers` and `palm`"),
        ("[25, 15, 35]", "[25, nan, 35]", r"key\[0\].wrist"),
        ("[25, 15, 35]", "[250, 150, 350]", r"key\[0\].wrist"),
        ('"cup"', '"cup"\n[[key]]\ntime = 0', "later"),
        ('"left"', '"both"\nanchor = "head"', "chest"),
    ],
)
def test_a_wrong_file_is_named_with_its_fault(tmp_path, old, new, message):
    (tmp_path / "toast.toml").write_text(TOAST.replace(old, new), "utf-8")
    with pytest.raises(UserError, match=r"toast\.toml.*" + message):
        load_library(tmp_path)


def test_a_missing_folder_and_a_name_that_no_tag_could_hold_are_refused(tmp_path):
    with pytest.raises(UserError, match="cannot read the gesture folder"):
        load_library(tmp_path / "missing")
    (tmp_path / "a toast.toml").write_text(TOAST, "utf-8")
    with pytest.raises(UserError, match="letters, digits"):
        load_library(tmp_path)


def test_a_clip_plays_as_recorded_and_leaves_its_idle_arm_to_the_model():
    recorded = preview(LIBRARY["wave"])[20:65]
    recorded.rotations[::2] *= -1  # the same rotations
    library = {"hello": ClipGesture("hello", "Wave.", recorded, stroke=10 / 30)}
    under, _ = play([tag("right", 40)])  # stands in for a model that is moving the left arm
    motion, strokes = play([tag("hello", 40)], under, library=library, step=1)

    assert strokes == [("hello", 40)] and steps(motion.rotations).max() < 25
    right, left = joints_named("right"), joints_named("left")
    same = np.abs(np.vecdot(motion.rotations[40:75, right], recorded.rotations[10:, right]))
    assert same.min() > 0.99999
    assert np.array_equal(motion.rotations[:, left], under.rotations[:, left])
    with pytest.raises(UserError, match="outside its clip"):
        ClipGesture("hello", "Wave.", recorded, stroke=3)


def test_a_preview_runs_from_rest_to_rest():
    for gesture in LIBRARY.values():
        rotations = preview(gesture).rotations
        assert steps(rotations).max() > 1
        assert np.array_equal(rotations[[0, -1]], standing(2).rotations)


def test_ik_finds_the_pose_that_gave_its_goals():
    motion = standing(200)
    arm = slice(JOINT["leftUpperArm"], JOINT["leftHand"] + 1)
    low = [[-0.6, -0.8, -0.9, 1], [0, -2, 0, 1], [-0.7, -0.12, -0.3, 1]]
    high = [[0.4, 0.2, 0.3, 1], [0, -0.2, 0, 1], [0.7, 0.12, 0.3, 1]]
    drawn = np.random.default_rng(0).uniform(low, high, (200, 3, 4))
    motion.rotations[:, JOINT["leftShoulder"]] = 0, 0, 0, 1
    motion.rotations[:, arm] = drawn / np.linalg.norm(drawn, axis=-1, keepdims=True)
    wanted = Body(motion).left

    goals = (
        wanted.wrist - wanted.shoulder,
        wanted.along,
        wanted.palm,
        wanted.elbow - wanted.shoulder,
    )
    motion.rotations[:, arm] = solve_arm(*goals)

    found = Body(motion).left
    np.testing.assert_allclose([found.wrist, found.elbow], [wanted.wrist, wanted.elbow], atol=1e-4)
    assert degrees_between(found.along, wanted.along).max() < 0.2
    assert degrees_between(found.palm, wanted.palm).max() < 0.2


def test_ik_gives_a_rotation_for_any_goals():
    vectors = np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 0.3, 0], [0, 0, 5.0]])
    goals = vectors[np.indices([len(vectors)] * 4).reshape(4, -1)]
    np.testing.assert_allclose(np.linalg.norm(solve_arm(*goals), axis=-1), 1, atol=1e-6)
