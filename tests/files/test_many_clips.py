"""A folder of lines as one GLB, with a clip for each."""

import json
import os
import unicodedata

import numpy as np
import pytest

from cospeech.cli import main
from cospeech.formats.glb import read_glb
from cospeech.formats.output import motion_writer
from cospeech.pose.face import FACE, SHAPE
from files import characters, rigs
from files.characters import LINES
from files.sounds import voice, write_sound
from files.test_other_programs import Z_UP, blender, node

VOICE = voice(0.7)


@pytest.fixture
def lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lines").mkdir()
    write_sound(tmp_path / "lines/hello.wav", VOICE)
    write_sound(tmp_path / "lines/bye.wav", VOICE[:8000])
    return tmp_path / "lines"


def generate(*arguments):
    return main(["generate", *map(str, arguments), "--no-recognition"])


def clips_in(path):
    """By name, the values of each node's property."""
    glb = read_glb(path)
    return {
        clip["name"]: {
            tuple(channel["target"].values()): glb.accessor(
                clip["samplers"][channel["sampler"]]["output"]
            )
            for channel in clip["channels"]
        }
        for clip in glb.document["animations"]
    }


def assert_shows_the_lines(clips, name=str):
    """`clips` is what blender_clips.py saves."""
    for clip, motion in LINES.items():
        assert rigs.worst_degrees(clips[clip]["bones"], motion, name, Z_UP) < 0.1
        hips = np.array(clips[clip]["bones"][name("hips")])
        assert hips == pytest.approx(Z_UP.apply(motion.root), abs=1e-3)
        face = motion.channels.get(FACE, np.zeros((len(motion), len(SHAPE))))
        (shapes,) = clips[clip]["shapes"].values()
        assert "jawOpen" in shapes
        for shape, values in shapes.items():
            assert values == pytest.approx(face[:, SHAPE[shape]], abs=1e-4), shape


def test_each_clip_is_its_line_alone_and_the_mesh_is_stored_once(lines, tmp_path):
    rig = characters.saved(characters.with_sign(), tmp_path / "rig.glb")
    assert generate(lines, "-o", "all.glb", "--rig", rig) == 0
    assert generate(lines / "hello.wav", "-o", "one.glb", "--rig", rig) == 0
    clips, (alone,) = clips_in(tmp_path / "all.glb"), clips_in(tmp_path / "one.glb").items()
    assert list(clips) == ["bye", "hello"] and alone[0] == "gesture"
    assert {kind for _, kind in alone[1]} == {"translation", "rotation", "weights"}
    assert all((clips["hello"][track] == values).all() for track, values in alone[1].items())
    assert (tmp_path / "all.glb").stat().st_size < 1.1 * (tmp_path / "one.glb").stat().st_size


def test_an_output_is_replaced_only_with_overwrite_and_only_by_a_whole_one(lines, tmp_path, capsys):
    (output := tmp_path / "all.glb").write_text("last week's")
    assert generate(lines, "-o", output) == 1 and "--overwrite" in capsys.readouterr().err
    (lines / "bye.wav").write_bytes(b"")
    assert generate(lines, "-o", output, "--overwrite") == 1
    assert "was left as it is" in capsys.readouterr().err and output.read_text() == "last week's"
    assert generate(lines, "-o", "new.glb") == 1
    assert "new.glb holds the others" in capsys.readouterr().err
    assert list(clips_in(tmp_path / "new.glb")) == ["hello"]
    (lines / "bye.wav").unlink()
    assert generate(lines, "-o", output, "--overwrite") == 0
    assert list(clips_in(output)) == ["hello"]


def test_odd_file_names_give_clips_that_code_can_name(lines, tmp_path):
    (lines / "hello.wav").rename(lines / unicodedata.normalize("NFD", 'Café "1.5" 你好.wav'))
    try:
        (lines / "bye.wav").rename(lines / os.fsdecode(b"caf\xe9.wav"))
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only Unicode names")
    assert generate(lines, "-o", "all.GLB") == 0
    assert list(clips_in(tmp_path / "all.GLB")) == ['Café "1.5" 你好', "caf\\xe9"]


def test_the_rigs_own_clips_are_kept_under_names_of_their_own(tmp_path, caplog):
    own = {"hello": rigs.wild_motion(2), "walk": rigs.wild_motion(3)}
    motion_writer(".glb").write_clips(rig := tmp_path / "rig.glb", own)
    motion_writer(".glb", rig).write_clips(output := tmp_path / "all.glb", LINES)
    lengths = {name: len(tracks[0, "rotation"]) for name, tracks in clips_in(output).items()}
    assert lengths == {"hello": 5, "Café 2.b": 9, "hello.001": 2, "walk": 3}
    assert "hello.001" in caplog.text


def test_the_body_fit_and_the_bone_map_reach_every_line(lines, tmp_path):
    (tmp_path / "rig.glb").write_bytes(rigs.glb_bytes(figure := rigs.character(True)))
    (tmp_path / "map.toml").write_text('leftToes = ""')
    assert generate(lines, "-o", "fit.glb", "--rig", "rig.glb") == 0
    options = ["--no-body-fit", "--bone-map", "map.toml"]
    assert generate(lines, "-o", "plain.glb", "--rig", "rig.glb", *options) == 0
    fit, plain = clips_in(tmp_path / "fit.glb"), clips_in(tmp_path / "plain.glb")
    arm, leg, toes = (
        (figure.joints.index(j), "rotation") for j in ("leftUpperArm", "leftUpperLeg", "leftToes")
    )
    for name in ("hello", "bye"):
        assert np.abs(fit[name][arm] - plain[name][arm]).max() > 1e-3
        assert fit[name][leg] == pytest.approx(plain[name][leg], abs=1e-5)
        assert fit[name].keys() - plain[name].keys() == {toes}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    rig = characters.as_gltf(characters.with_sign(), folder / "rig.gltf")
    motion_writer(".glb").write_clips(folder / "mannequin.glb", LINES)
    motion_writer(".glb", rig).write_clips(folder / "avatar.glb", LINES)
    return folder / "mannequin.glb", folder / "avatar.glb"


def test_blender_finds_the_right_poses_and_faces_in_each_clip(files):
    blender("blender_clips.py", *files)
    for path in files:
        assert_shows_the_lines(json.loads(path.with_suffix(".glb.json").read_text()))


def test_the_validator_has_no_complaint(files):
    assert node("validate", *files) == [[], []]
