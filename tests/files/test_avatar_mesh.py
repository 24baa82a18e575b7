"""An avatar's meshes, and the pictures of them."""

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.errors import UserError
from cospeech.formats.avatar import read_avatar
from cospeech.formats.avatar_figure import avatar_figure, render_avatar, rig_figure
from cospeech.formats.avatar_mesh import avatar_meshes, posed_vertices
from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.glb import Glb
from cospeech.formats.gltf_primitive import Primitive
from cospeech.formats.output import motion_writer
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.rig import at_rest
from cospeech.viewer.mannequin import mannequin, skinning_transforms
from cospeech.viewer.render import render_frames
from files import characters, faces, rigs
from files.characters import BLUE, GREEN, RED, saved, with_sign
from files.sounds import write_sound

MOTION = rigs.wild_motion(3)
REST = at_rest(HUMANOID)


def picture(path, motion=REST, **options):
    return np.asarray(next(render_avatar(read_avatar(path), motion, (200, 200), **options)), int)


def where(pixels, colour):
    """The rows and columns of that hue, however it is lit."""
    on = np.array(colour) > 0
    return np.nonzero((pixels[..., on].min(-1) > 100) & (pixels[..., ~on].max(-1) < 12))


@pytest.mark.parametrize(
    "stored", [lambda path: path, characters.with_meshopt, characters.with_draco]
)
def test_the_mannequins_file_is_posed_as_the_mannequin_is(tmp_path, stored):
    avatar = read_avatar(stored(saved(with_sign(), tmp_path / "a.glb")))
    meshes = avatar_meshes(avatar)
    at = [mesh.name for mesh in meshes].index("mannequin")
    skin = mannequin()["skin"]
    assert meshes[at].vertices == pytest.approx(skin.vertices, abs=1e-5)
    assert (meshes[at].faces == skin.faces).all()
    frames = zip(posed_vertices(avatar, meshes, MOTION), skinning_transforms(MOTION), strict=True)
    for found, transforms in frames:
        wanted = np.einsum(
            "vi,vik->vk", np.c_[skin.vertices, skin.weights[:, 0]], transforms[skin.joints[:, 0]]
        )
        assert np.abs(found[at] - wanted).max() < 1e-3


def test_what_hangs_from_a_bone_is_kept_and_scenery_is_not(tmp_path):
    glb = with_sign()
    floor = glb.add("nodes", {"name": "floor", "mesh": len(glb.document["meshes"]) - 1})
    glb.document["scenes"][0]["nodes"].append(floor)
    avatar = read_avatar(saved(glb, tmp_path / "a.glb"))
    meshes = {mesh.name: mesh for mesh in avatar_meshes(avatar)}
    assert meshes.keys() == {"mannequin", "face", "sign"}
    chest = rigs.motion_positions(MOTION)["chest"]
    corners = np.array([found for (found,) in posed_vertices(avatar, [meshes["sign"]], MOTION)])
    assert np.linalg.norm(corners - chest[:, None], axis=2) == pytest.approx(0.2 * 3**0.5, abs=1e-4)


@pytest.mark.parametrize("mode, order", [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans_wind_one_way(mode, order):
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], "f4")[order]
    glb = Glb({})
    fields = {"mode": mode, "attributes": {"POSITION": glb.add_accessor(square)}}
    a, b, c = square[Primitive(glb, fields).faces().T]
    assert np.cross(b - a, c - a).tolist() == [[0, 0, 1]] * 2


@pytest.mark.parametrize("stored", [characters.with_meshopt, characters.with_draco])
def test_damaged_compressed_data_is_refused(tmp_path, stored):
    plain = saved(with_sign(), tmp_path / "a.glb")
    content = (path := stored(plain)).read_bytes()
    path.write_bytes(content[:-20000] + bytes(20000))
    with pytest.raises(UserError, match="mesh is damaged"):
        avatar_meshes(read_avatar(path))


@pytest.mark.parametrize("kind", ["png", "webp"])
def test_a_texture_is_the_right_way_round_and_its_hole_shows_the_shirt(tmp_path, kind):
    pixels = picture(saved(with_sign(kind), tmp_path / "a.glb"))
    red, green, blue = (np.mean(where(pixels, colour), 1) for colour in (RED, GREEN, BLUE))
    assert green - red == pytest.approx([0, 19.5], abs=1)  # 20 cm
    assert blue - red == pytest.approx([19.5, 0], abs=1)
    shirt = pixels[round(blue[0]) - 4, round(green[1])]
    assert shirt[2] > shirt[1] > shirt[0] + 40


def test_only_a_two_sided_surface_shows_from_behind(tmp_path):
    for two_sided in (False, True):
        path = saved(with_sign(doubleSided=two_sided), tmp_path / "a.glb")
        assert (len(where(picture(path, yaw_degrees=120), GREEN)[0]) > 20) == two_sided


def test_vertex_colours_are_shown(tmp_path):
    glb = with_sign(pbrMetallicRoughness={})
    colours = glb.add_accessor(np.tile(np.float32([0, 1, 0]), (4, 1)))
    glb.document["meshes"][-1]["primitives"][0]["attributes"]["COLOR_0"] = colours
    assert len(where(picture(saved(glb, tmp_path / "a.glb")), GREEN)[0]) == pytest.approx(
        39**2, 0.1
    )


def test_a_characters_axes_and_units_do_not_change_its_picture(tmp_path):
    plain, glb = saved(with_sign(), tmp_path / "a.glb"), with_sign()
    turn = Rotation.from_euler("yx", [180, 90], degrees=True).as_quat().tolist()
    top = glb.add("nodes", {"children": [0], "rotation": turn, "scale": [100] * 3})
    glb.document["scenes"][0]["nodes"][0] = top
    assert (
        np.abs(picture(saved(glb, tmp_path / "b.glb"), MOTION) - picture(plain, MOTION)).mean()
        < 0.5
    )


def test_a_close_up_shows_the_avatars_own_mouth_open(tmp_path):
    path = saved(with_sign(), tmp_path / "a.glb")
    shut, wide = (
        picture(path, faces.MOTION[at : at + 1], close_up=True)
        for at in (faces.FRAME["PP"], faces.FRAME["aa"])
    )
    rows, columns = np.nonzero(np.abs(wide - shut).max(-1) > 60)
    assert len(rows) > 100 and rows.mean() > 110 and abs(columns.mean() - 100) < 5


def test_an_avatar_whose_face_cannot_move_gets_no_close_up(tmp_path):
    glb = with_sign()
    del glb.document["meshes"][1]["extras"]
    assert not avatar_figure(read_avatar(saved(glb, tmp_path / "a.glb"))).has_expressions


def test_a_rig_without_a_mesh_is_drawn_on_its_own_joints(tmp_path):
    (path := tmp_path / "a.bvh").write_text(rigs.bvh_text(rigs.character(True), rigs.mixamo))
    motion_writer(".bvh", path)(moved := tmp_path / "b.bvh", MOTION, None)
    joints, figure = rigs.bvh_positions(read_bvh(moved)), rig_figure(read_bvh(path).rig)
    skin = mannequin()["skin"]
    for frame, (vertices, *_) in enumerate(figure.poses(MOTION)):
        forearm = vertices.T[np.flatnonzero(skin.joints[:, 0] == JOINT["leftLowerArm"])]
        ends = [joints[rigs.mixamo(name)][frame] for name in ("leftLowerArm", "leftHand")]
        assert forearm.mean(0) == pytest.approx(np.mean(ends, 0), abs=1)  # centimetres
    drawn = np.asarray(next(render_frames(REST, (100, 100), figure=figure)), int)
    assert (drawn[35:45, 48:52, 2] > drawn[35:45, 48:52, 0] + 40).all()  # the shirt


def test_a_video_shows_the_avatar_and_carries_both_voices(tmp_path):
    times = np.arange(16000) / 16000
    own = write_sound(tmp_path / "own.wav", 0.9 * np.sin(2 * np.pi * 300 * times[:4000]))
    partner = write_sound(tmp_path / "partner.wav", 0.9 * np.sin(2 * np.pi * 700 * times))
    write = motion_writer(".mp4", saved(with_sign(), tmp_path / "a.glb"))
    write(video := tmp_path / "a.mp4", REST[np.zeros(15, int)], own, partner)
    with av.open(str(video)) as file:
        pixels = next(file.decode(video=0)).to_ndarray(format="rgb24").astype(int)
    assert len(where(pixels, RED)[0]) > 2000
    with av.open(str(video)) as file:
        left, right = np.hstack([block.to_ndarray() for block in file.decode(audio=0)])
    assert len(left) == pytest.approx(24000, abs=1100)

    def level(samples, hertz):
        return 2 * abs(
            np.mean(samples * np.exp(2j * np.pi * hertz * np.arange(len(samples)) / 48000))
        )

    both = (left + right)[2400:7200]
    assert [level(both, 300), level(both, 700)] == pytest.approx([0.9, 0.9], abs=0.05)
    assert level((left + right)[14400:19200], 700) == pytest.approx(0.9, abs=0.05)
