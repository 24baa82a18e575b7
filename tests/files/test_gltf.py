"""A .gltf with its side files becomes one whole GLB."""

import json
from urllib.parse import quote

import pytest

from cospeech.errors import UserError
from cospeech.formats.glb import read_glb
from cospeech.formats.output import motion_writer
from files import characters, rigs
from files.test_other_programs import node

MOTION = rigs.wild_motion()


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    return characters.as_gltf(characters.with_sign(), tmp_path / "model/hero.gltf")


def pointed(model, kind, uri):
    document = json.loads(model.read_text())
    document[kind][0]["uri"] = uri
    model.write_text(json.dumps(document))
    return model


def written(model, output):
    motion_writer(".glb", model)(output, MOTION, None)
    return output


@pytest.mark.parametrize("inline", [False, True])
def test_the_output_holds_all_the_data_and_the_texture(tmp_path, inline):
    model = characters.as_gltf(characters.with_sign(), tmp_path / "hero.gltf", inline)
    output = written(model, tmp_path / "elsewhere/out.glb")
    assert b'"uri"' not in output.read_bytes()
    assert rigs.worst_degrees(rigs.glb_positions(output), MOTION) < 0.1
    found, wanted = (
        read_glb(output),
        read_glb(characters.saved(characters.with_sign(), tmp_path / "a.glb")),
    )
    assert found.view(found.document["images"][0]["bufferView"]) == characters.picture()
    for index in range(len(wanted.document["accessors"])):
        assert (found.accessor(index) == wanted.accessor(index)).all()


def test_windows_habits_are_read(model):
    text = pointed(model, "images", ".\\my textures\\é 100%.png").read_text()
    model.write_text(text.replace(",", ",\r\n"), "utf-8-sig")
    glb = read_glb(model)
    assert glb.view(glb.document["images"][0]["bufferView"]) == characters.picture()


@pytest.mark.parametrize("kind", ["images", "buffers"])
@pytest.mark.parametrize(
    "uri",
    [
        "../private.png",
        "%2E%2E%2Fprivate.png",
        "..\\private.png",
        "link.png",
        "{}",
        "file://{}",
        "https://example.invalid/a.png",
    ],
)
def test_nothing_is_taken_from_outside_the_models_folder(model, tmp_path, kind, uri):
    (private := tmp_path / "private.png").write_bytes(characters.picture() * 10_000)
    (model.parent / "link.png").symlink_to(private)
    with pytest.raises(UserError, match="outside its folder"):
        read_glb(pointed(model, kind, uri.format(quote(str(private)))))


@pytest.mark.parametrize("name", ["gone.png", "notes.txt"])
def test_what_is_not_an_image_is_named_and_left_out(model, tmp_path, caplog, name):
    (model.parent / "notes.txt").write_text("my private notes")
    output = written(pointed(model, "images", name), tmp_path / "out.glb")
    assert name in caplog.text
    assert b"private" not in output.read_bytes() and b"baseColorTexture" not in output.read_bytes()


def test_missing_or_short_data_is_named(model):
    (model.parent / "part 3.bin").write_bytes(b"abc")
    with pytest.raises(UserError, match=r"needs part 3\.bin, which is cut short"):
        read_glb(model)
    (model.parent / "part 3.bin").unlink()
    with pytest.raises(UserError, match=r"needs part 3\.bin, which is missing"):
        read_glb(model)


@pytest.mark.parametrize("text", ["", "[]", '{"buffers": 3}', '{"asset": {"version": "1.0"}}'])
def test_other_text_is_refused(tmp_path, text):
    (path := tmp_path / "a.gltf").write_text(text)
    with pytest.raises(UserError, match="not a whole glTF file"):
        read_glb(path)


def test_the_validator_has_no_complaint(model, tmp_path):
    whole = written(model, tmp_path / "whole.glb")
    bare = written(pointed(model, "images", "gone.png"), tmp_path / "bare.glb")
    assert node("validate", whole, bare) == [[], []]
