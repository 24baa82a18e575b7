"""FBX, in and out. Blender's importer and three.js's judge what is written."""

import io
import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from cospeech.errors import UserError
from cospeech.formats import blender as finding
from cospeech.formats.fbx import MAGIC, Fbx, Record
from cospeech.formats.fbx_models import Model
from cospeech.formats.glb import read_glb
from cospeech.formats.output import motion_writer
from files import characters, rigs
from files.characters import LINES
from files.test_many_clips import assert_shows_the_lines
from files.test_other_programs import blender, node

LONG = "a_prefix_that_makes_each_name_longer_than_the_63_bytes_of_blender:"


def empty_fbx(version=7400):
    return MAGIC + version.to_bytes(4, "little") + bytes(200)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Its bones have pre-rotations, as Maya's do, and every order of rotation."""
    folder = tmp_path_factory.mktemp("fbx")
    (folder / "textures").mkdir()
    (texture := folder / "textures/sign.png").write_bytes(characters.picture())
    source = characters.saved(characters.with_sign(), folder / "source.glb")
    blender("blender_fbx.py", source, path := folder / "rig.fbx", texture)
    fbx = Fbx(path.read_bytes())
    for number, bone in enumerate(r for r in fbx.objects().values() if r[2] == "LimbNode"):
        angles = bone.properties().get("Lcl Rotation", [0.0] * 3)
        bone.set_property("PreRotation", "Vector3D", "Vector", "", *angles)
        bone.set_property("Lcl Rotation", "Lcl Rotation", "", "A", 0.0, 0.0, 0.0)
        bone.set_property("RotationActive", "bool", "", "", 1)
        bone.set_property("RotationOrder", "enum", "", "", number % 6)
    path.write_bytes(fbx.to_bytes())
    return path


@pytest.fixture(scope="module")
def writer(rig):
    return motion_writer(".fbx", rig)


@pytest.fixture(scope="module")
def written(rig, writer):
    """From an FBX, from the mannequin, and from a GLB that Blender cannot read as it is."""
    paths = [rig.with_stem(name) for name in ("own", "mannequin", "compressed")]
    source = characters.saved(characters.with_sign("webp"), rig.with_name("webp.glb"))
    compressed = characters.with_meshopt(characters.with_draco(source))
    writers = [writer, motion_writer(".fbx"), motion_writer(".fbx", compressed)]
    for write, path in zip(writers, paths, strict=True):
        write.write_clips(path, LINES)
    return paths


def test_blender_finds_the_right_poses_and_faces_in_each_take(written):
    blender("blender_clips.py", *written)
    found = [json.loads(path.with_suffix(".fbx.json").read_text()) for path in written]
    for clips in found:
        assert_shows_the_lines(clips)
    assert found[0].keys() == {*LINES, "hello.001"}


def test_three_js_finds_them_too(written):
    found = node("takes", written[1])
    assert list(found) == list(LINES)
    for name, motion in LINES.items():
        assert rigs.worst_degrees(found[name], motion) < 0.1


def test_a_rigs_own_objects_units_and_axes_are_unchanged(rig, written):
    before, after = (Fbx(path.read_bytes()) for path in (rig, written[0]))

    def content(record):
        rows = [content(child) for child in record.children if child.kind != "Properties70"]
        return record.kind, record.values, rows

    now = after.objects()
    for key, record in before.objects().items():
        if record.kind != "AnimationStack":
            assert content(now[key]) == content(record)
            assert now[key].properties().items() >= record.properties().items()
    for name, value in before.root.child("GlobalSettings").properties().items():
        if "Axis" in name or "Unit" in name:
            assert after.root.child("GlobalSettings").properties()[name] == value


def test_textures_are_carried_both_ways(writer, written):
    glb = writer.avatar.glb
    images = glb.view(glb.document["images"][0]["bufferView"]), characters.picture()
    assert np.array_equal(*(Image.open(io.BytesIO(data)).convert("RGBA") for data in images))
    (video,) = Fbx(written[2].read_bytes()).root.child("Objects").all("Video")
    assert video.child("Content")[0].startswith(b"\x89PNG")


def test_long_names_survive_and_a_texture_elsewhere_is_not_taken(rig, tmp_path, caplog):
    fbx = Fbx(rig.read_bytes())
    for model in fbx.root.child("Objects").all("Model"):
        model.name = LONG + model.name
    (moved := tmp_path / "moved.fbx").write_bytes(fbx.to_bytes())
    motion_writer(".glb", moved)(output := tmp_path / "out.glb", LINES["hello"], None)
    assert rigs.worst_degrees(rigs.glb_positions(output), LINES["hello"], LONG.__add__) < 0.1
    assert "images" not in read_glb(output).document and "sign.png" in caplog.text


def test_angles_take_the_short_way_past_a_pole():
    turns = Rotation.from_euler("y", np.arange(1, 400, 10)[:, None], degrees=True).as_quat()
    model = Model(Record.of("Model"), np.eye(4), None)
    angles = model.placed(turns, np.zeros(3))["Lcl Rotation"]
    assert np.diff(angles, axis=0) == pytest.approx(np.tile([0, 10, 0], (39, 1)), abs=1e-3)


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"; FBX 7.4.0 project file\n", "a text FBX"),
        (b"", "is not FBX"),
        (empty_fbx(6100), "FBX 6.1, too old"),
        (empty_fbx()[:27] + b"\xff" * 99, "not a whole FBX file"),
    ],
)
def test_a_file_that_blender_cannot_read_is_refused_with_the_cause(tmp_path, content, cause):
    (path := tmp_path / "a.fbx").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_glb(path)


def test_without_blender_the_message_says_so(tmp_path, monkeypatch):
    (path := tmp_path / "a.fbx").write_bytes(empty_fbx())
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(finding.SETTING, raising=False)
    monkeypatch.setattr(finding, "_USUAL_PLACES", {})
    with pytest.raises(UserError, match=r"reading .*a\.fbx needs Blender"):
        motion_writer(".glb", path)
    with pytest.raises(UserError, match="writing FBX needs Blender"):
        motion_writer(".fbx")
    monkeypatch.setenv(finding.SETTING, str(tmp_path / "none"))
    with pytest.raises(UserError, match="none, which is not a program"):
        motion_writer(".fbx")


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a system that runs scripts")
def test_blenders_own_error_is_passed_on(tmp_path, monkeypatch):
    program = tmp_path / "broken blender"
    program.write_text(f"#!{sys.executable}\nimport a_module_that_it_lacks\n")
    program.chmod(0o755)
    monkeypatch.setenv(finding.SETTING, str(program))
    with pytest.raises(UserError, match="No module named 'a_module_that_it_lacks'"):
        motion_writer(".fbx")(tmp_path / "a.fbx", LINES["hello"], None)
    assert not (tmp_path / "a.fbx").exists()
