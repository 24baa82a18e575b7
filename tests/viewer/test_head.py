"""The mannequin's face, judged by the pixels that it gives."""

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.assets import SAMPLE
from cospeech.formats.video import write_video
from cospeech.pose.face import FACE, FACE_NAMES, SHAPE
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion, concatenate
from cospeech.pose.rig import at_rest
from cospeech.viewer.mannequin import mannequin
from cospeech.viewer.render import render_frames
from cospeech_client import Pose

SIZE = 200
EYES, MOUTH = np.s_[82:104, 65:135], np.s_[120:165, 75:125]


def with_face(**values):
    """One frame. A name without its side sets both sides."""
    face = np.zeros((1, len(FACE_NAMES)), np.float32)
    for name, value in values.items():
        for whole in [name] if name in SHAPE else [name + "Left", name + "Right"]:
            face[0, SHAPE[whole]] = value
    rest = at_rest(HUMANOID)
    return Motion(rest.rotations, rest.root.copy(), channels={FACE: face})


def close_up(motion):
    (image,) = render_frames(motion, (SIZE, SIZE), close_up=True)
    return np.asarray(image).astype(int)


def white(pixels):
    return (pixels.min(-1) > 130) & (np.ptp(pixels, axis=-1) < 14)


def dark(pixels):
    return pixels.max(-1) < 75


def test_a_motion_without_a_face_shows_a_neutral_one():
    assert (close_up(at_rest(HUMANOID)) == close_up(with_face())).all()


def test_the_mouth_opens_and_mouth_close_shuts_it_over_an_open_jaw():
    wide, shut = (close_up(with_face(jawOpen=0.7, mouthClose=v))[MOUTH] for v in (0, 0.7))
    assert dark(wide).sum() > 100 and white(wide).sum() > 30
    assert dark(shut).sum() < 15 and not white(shut).any()


def test_oo_is_narrow_and_f_shows_teeth_with_no_gap():
    oo = close_up(with_face(jawOpen=0.2, mouthPucker=0.8, mouthFunnel=0.4))[MOUTH]
    ah = close_up(with_face(jawOpen=0.5))[MOUTH]
    assert 3 < dark(oo).any(0).sum() < 0.6 * dark(ah).any(0).sum()
    f = close_up(with_face(jawOpen=0.08, mouthRollLower=0.7, mouthUpperUp=0.3))[MOUTH]
    assert white(f).sum() > 30 and dark(f).sum() < 5


@pytest.mark.parametrize("look", ["eyeLookUp", "eyeLookIn", "eyeLookOut", "eyeLookDown"])
def test_a_blink_hides_the_eyes_wherever_they_look(look):
    assert white(close_up(with_face(**{look: 0.8}))[EYES]).sum() > 40
    assert not white(close_up(with_face(eyeBlink=1, **{look: 0.8}))[EYES]).any()


def test_left_is_the_characters_own_which_is_the_pictures_right():
    for name in ("eyeBlinkLeft", "browOuterUpLeft", "mouthSmileLeft", "eyeLookOutLeft"):
        change = np.abs(close_up(with_face(**{name: 1})) - close_up(with_face())).sum((0, 2))
        assert change[SIZE // 2 :].sum() > 3 * change[: SIZE // 2].sum(), name
    morphs = mannequin()["iris"].morphs
    for name in ("eyeLookOutLeft", "eyeLookInRight"):  # Both look to the character's left, +X.
        assert morphs[name][:, 0].sum() > 0


def test_a_close_up_follows_the_head():
    moved = with_face(jawOpen=0.5)
    moved.root[:] += 1, -0.4, 0
    moved.rotations[0, JOINT["hips"]] = Rotation.from_euler("y", 0.02).as_quat()
    assert np.abs(close_up(moved) - close_up(with_face(jawOpen=0.5))).mean() < 3


def test_slices_and_joins_keep_the_face_and_a_run_without_one_is_neutral():
    joined = concatenate([at_rest(HUMANOID), with_face(jawOpen=0.5), at_rest(HUMANOID)])
    assert joined.channels[FACE][:, SHAPE["jawOpen"]].tolist() == [0, 0.5, 0]
    assert joined[1:].channels[FACE].sum(1).tolist() == [0.5, 0]


def test_the_streams_poses_keep_their_face():
    one = with_face(jawOpen=0.5)
    poses = [
        Pose(0, 0, one.root[0], one.rotations[0], face) for face in (None, *one.channels[FACE])
    ]
    assert Motion.of(poses).channels[FACE][:, SHAPE["jawOpen"]].tolist() == [0, 0.5]
    assert FACE not in Motion.of(poses[:1]).channels


def test_a_video_has_a_close_up_only_of_a_motion_with_a_face(tmp_path):
    motions = [with_face(jawOpen=0.8), at_rest(HUMANOID)]
    write_video(tmp_path / "both.mp4", motions, SAMPLE)
    with av.open(str(tmp_path / "both.mp4")) as video:
        pixels = next(video.decode(video=0)).to_ndarray(format="rgb24").astype(int)
    skin = pixels[-170:, :, 0] > pixels[-170:, :, 2] + 20
    assert skin[:, :150].mean() > 0.15 and not skin[:, 480:630].any()
