"""The `avatar` request. test_package_avatars.py checks what its reply means."""

import json
import os
import struct

import pytest

from cospeech.formats.glb import Glb, read_glb
from cospeech.web import avatars
from cospeech.web.avatar_reader import reply_to
from files import faces, rigs


def test_a_file_may_come_whole_or_in_parts_and_needs_no_engine(serve, visit, tmp_path):
    content = faces.vrm_avatar(tmp_path / "a.vrm", 0).read_bytes()
    visitor = visit(serve())
    whole = visitor.ask("avatar", file=content)
    assert whole["measures"] and whole["face"]["expressions"]["aa"] == "aa"
    assert visitor.ask("avatar", file=content[:1000], more=True) == {"ok": True}
    assert not visitor.ask("avatar", file="a.vrm")["ok"]  # A refusal drops the earlier parts.
    for at in range(0, len(content), 1000):
        visitor.send(op="avatar", file=content[at : at + 1000], more=at + 1000 < len(content))
    assert visitor.until(lambda message: "bones" in message) == whole


def test_a_file_is_bounded_and_its_room_is_given_back(serve, visit, monkeypatch):
    monkeypatch.setattr(avatars, "MAX_AVATAR_MB", 1)
    monkeypatch.setattr(avatars, "_MOST_HELD_BYTES", 2**20)
    gateway, part = serve(), {"file": bytes(700_000), "more": True}
    first, second = visit(gateway), visit(gateway)
    assert first.ask("avatar", **part)["ok"]
    assert "later" in second.ask("avatar", **part)["error"]
    assert "1 MB" in first.ask("avatar", **part)["error"]
    assert second.ask("avatar", **part)["ok"]


def test_a_bone_map_overrules_the_guess(serve, visit):
    figure, visitor = rigs.character(), visit(serve())
    content = rigs.glb_bytes(figure)
    reply = visitor.ask(
        "avatar", file=content, bone_map={"leftToes": None, "head": "neck", "neck": None}
    )
    nodes = {bone["name"]: bone["node"] for bone in reply["bones"]}
    assert nodes["head"] == figure.joints.index("neck") and "leftToes" not in nodes
    assert "bone_map" in visitor.ask("avatar", file=content, bone_map="map.json")["error"]
    assert "no 'tail'" in reply_to(content, {"tail": "hips"})["error"]


def test_a_reader_that_hangs_is_stopped(serve, visit, monkeypatch):
    monkeypatch.setattr(avatars, "_READING_SECONDS", 0)
    assert "export it again" in visit(serve()).ask("avatar", file=bytes(2**20))["error"]


def container(document):
    text = json.dumps(document).encode()
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text


@pytest.mark.parametrize(
    "content",
    [
        b"x",
        b"Kaydara FBX Binary  \0" + bytes(100),
        rigs.glb_bytes(rigs.character())[:-9],
        container([]),
        container({"nodes": []}),
        container({"nodes": [{"children": [0]}, {"children": [0]}]}),
        container({"nodes": [{"name": "Cube"}]}),
    ],
    ids=lambda content: str(len(content)),
)
def test_a_file_that_is_no_avatar_is_refused_with_a_cure(content):
    reply = reply_to(content, {})
    assert not reply["ok"] and "; " in reply["error"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_path_in_the_file_is_never_opened(serve, visit, tmp_path, monkeypatch):
    os.mkfifo(trap := tmp_path / "trap")  # Opening it would hang the reader.
    monkeypatch.chdir(tmp_path)
    glb, visitor = read_glb(faces.vrm_avatar(tmp_path / "a.vrm", 1)), visit(serve())
    images = {"images": [{"uri": "trap"}, {"uri": str(trap)}, {"uri": trap.as_uri()}]}
    Glb(glb.document | images, glb.blocks).write(tmp_path / "a.vrm")
    assert visitor.ask("avatar", file=(tmp_path / "a.vrm").read_bytes())["ok"]
    linked = container(glb.document | {"buffers": [{"uri": str(trap), "byteLength": 4}]})
    assert "other files" in visitor.ask("avatar", file=linked)["error"]
