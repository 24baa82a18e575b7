"""`cospeech gestures`, and the paragraph for a system prompt."""

import json

import av
import numpy as np
import pytest
from PIL import Image

import cospeech
from cospeech.cli import main
from cospeech.gestures.preview import preview
from cospeech.viewer.mannequin import BACKGROUND
from cospeech_client.tags import TAG
from gestures.playing import LIBRARY
from gestures.test_library import TOAST


@pytest.fixture
def gestures(tmp_path, monkeypatch, capsys):
    """Runs the command where config.toml adds `toast` and switches off `left`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/toast.toml").write_text(TOAST, "utf-8")
    (tmp_path / "config.toml").write_text('gestures = "mine"\ngestures_off = ["left"]')

    def run(*arguments, code=0):
        assert main(["gestures", *arguments]) == code
        return capsys.readouterr()[code]

    return run


def figures(picture, columns, rows):
    """(rows, columns, height, width): where each tile is not background."""
    drawn = np.abs(np.asarray(picture.convert("RGB"), int) - BACKGROUND).max(2) > 30
    return drawn.reshape(rows, picture.height // rows, columns, -1).swapaxes(1, 2)


def test_the_list_follows_the_config(gestures):
    rows = json.loads(gestures("--json"))
    assert [row["name"] for row in rows] == sorted({*LIBRARY, "toast"} - {"left"})
    assert {"name": "toast", "description": "Raise a glass: cheers."} in rows
    listed = [line.split(maxsplit=1) for line in gestures().splitlines()]
    assert listed == [list(row.values()) for row in rows]
    assert gestures("Toast") == "toast  Raise a glass: cheers.\n"


def test_the_prompt_names_every_gesture_that_is_on_and_no_other(gestures):
    prompt = gestures("--prompt")
    assert set(TAG.findall(prompt)) == {*LIBRARY, "toast"} - {"left"}
    assert "\n[toast] Raise a glass: cheers.\n" in prompt
    assert prompt == cospeech.Performer("mine", ["left"]).prompt() + "\n"
    assert TAG.findall(gestures("--prompt", "nod", "toast")) == ["nod", "toast"]
    assert cospeech.Performer(gestures_off=list(LIBRARY)).prompt() == ""


def test_one_gesture_is_a_strip_from_two_sides(gestures):
    gestures("up", "-o", "up.png")
    tiles = figures(Image.open("up.png"), 5, 2)
    assert tiles.mean((2, 3)).min() > 0.04
    assert (tiles[0, 0] != tiles[0, 1]).mean() > 0.01 < (tiles[0, 1] != tiles[1, 1]).mean()
    assert not tiles[:, :, 0].any(), "the raised hand is cut off"


def test_several_are_a_sheet_with_no_hand_cut_off(gestures):
    gestures("right", "toast", "big", "-o", "new/some.PNG")
    tiles = figures(Image.open("new/some.PNG"), 2, 2)
    assert tiles.any((2, 3)).tolist() == [[True, True], [True, False]]
    assert not tiles[..., [0, -1]].any()


def test_a_video_plays_each_in_turn(gestures, monkeypatch):
    monkeypatch.setattr("cospeech.gestures.pictures._PANEL", (216, 160))  # which is quicker
    gestures("nod", "cheer", "-o", "a.mp4")
    with av.open("a.mp4") as video:
        frames = [frame.to_ndarray(format="gray") for frame in video.decode(video=0)]
    assert len(frames) == sum(len(preview(LIBRARY[name])) for name in ("nod", "cheer"))
    changes = [(np.abs(frame.astype(int) - frames[0]) > 60).sum() for frame in frames]
    assert 0 < changes[30] < changes[len(preview(LIBRARY["nod"])) + 30]


def test_mistakes_are_named(gestures, tmp_path):
    assert "no gesture 'left'; choose from ahead" in gestures("left", code=1)
    assert ".png or .mp4" in gestures("nod", "-o", "config.toml", code=1)
    assert "is a folder" in gestures("-o", "mine", code=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.toml", "mine"]
