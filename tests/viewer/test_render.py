import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.pose.humanoid import FINGERS, HUMANOID, JOINT
from cospeech.pose.rig import at_rest
from cospeech.viewer.mannequin import BACKGROUND, mannequin
from cospeech.viewer.mesh import joined
from cospeech.viewer.render import render_frames


def picture(motion, **options):
    (image,) = render_frames(motion, (240, 240), **options)
    return np.asarray(image).astype(int)


def skin(pixels):
    return pixels[..., 0] > pixels[..., 2] + 20


def test_the_left_hand_is_raised_on_the_pictures_right():
    motion = at_rest(HUMANOID)
    motion.rotations[0, JOINT["leftUpperArm"]] = Rotation.from_euler("z", 1.2).as_quat()
    rows, columns = np.nonzero(skin(picture(motion)))
    assert rows.min() < 10 and columns[rows.argmin()] > 150


def test_the_face_shows_from_the_front_and_is_hidden_from_behind():
    front, back = (
        skin(picture(at_rest(HUMANOID), yaw_degrees=yaw, upper_body=True))[:68, 90:150].sum()
        for yaw in (0, 180)
    )
    assert front > 200 and back < front / 3


def test_the_shirt_is_solid_and_lit_from_the_left():
    pixels = picture(at_rest(HUMANOID))
    chest = pixels[75:100, 106:134]
    assert (chest[..., 2] > chest[..., 0] + 40).all()
    assert chest[:, :5].mean() > chest[:, -5:].mean() + 5
    assert tuple(pixels[0, 0]) == BACKGROUND


def test_each_frame_gives_a_picture_even_far_off_screen():
    motion = at_rest(HUMANOID)[np.zeros(2, int)]
    motion.root[:, 0] = -50, 50
    pictures = list(render_frames(motion, (40, 30)))
    assert [image.getcolors() for image in pictures] == [[(1200, BACKGROUND)]] * 2
    assert list(render_frames(motion[:0])) == []


def test_every_finger_bone_has_flesh_and_faces_point_outwards():
    assert set(mannequin()["skin"].joints[:, 0]) >= set(FINGERS)
    for mesh in mannequin().values():
        assert mesh.weights.sum(1) == pytest.approx(1)
    whole = joined(list(mannequin().values()))
    for mesh in [whole, *(mannequin()[name] for name in ("skin", "shirt", "trousers"))]:
        assert np.linalg.det(mesh.vertices[mesh.faces]).sum() > 0  # six times the volume
    for mesh in mannequin().values():  # The face's meshes are open, so they have no volume.
        a, b, c = mesh.vertices[mesh.faces.T]
        assert np.vecdot(np.cross(b - a, c - a), mesh.normals[mesh.faces[:, 0]]).sum() > 0
