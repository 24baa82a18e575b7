import tomllib
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import cospeech
from cospeech import Config, UserError, load_config
from cospeech_client import wire

SHIPPED = Path(__file__).parents[2] / "config.toml"


def test_the_shipped_file_shows_every_default():
    assert list(tomllib.loads(SHIPPED.read_text())) == [field.name for field in fields(Config)]
    assert load_config(SHIPPED) == Config()
    assert (Config.publish, Config.listen) == (wire.POSE_ADDRESS, wire.SPEECH_ADDRESS)


def test_paths_are_relative_to_the_file_and_flags_win(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text('\ufeffmodel = "my model"\nsource = "é.wav"\nseed = 3\nintensity = 2', "utf-8")
    (tmp_path / "é.wav").touch()
    assert load_config(path, seed=0, intensity=None) == Config(
        model=tmp_path / "my model", source=tmp_path / "é.wav", intensity=2
    )


def test_a_flag_can_complete_the_file(tmp_path):
    (tmp_path / "config.toml").write_text("encrypt_poses = true")
    assert load_config(tmp_path / "config.toml", keys=tmp_path).encrypt_poses


def test_the_file_is_optional_unless_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config() == Config()
    with pytest.raises(UserError, match=r"cannot read config\.toml"):
        load_config(Path("config.toml"))
    Path("config.toml").write_text("seed = 4")
    assert load_config().seed == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pubilsh = 'x'", "'pubilsh'; did you mean 'publish'"),
        ("mode = 'windwo'", "mode cannot be 'windwo'; did you mean 'window'"),
        ("backend = 'tensor-rt'", "did you mean 'tensorrt'"),
        ("source = 'microphone'", "did you mean 'mic'"),
        ("source = 'talk.wav'", r"talk\.wav is no file; check the path"),
        ("max_hop = 40", "max_hop cannot be 40; the nearest valid value is 9"),
        ("intensity = nan", "intensity cannot be nan"),
        ("seed = true", "seed cannot be True; give a whole number"),
        ("view = 'yes'", "view cannot be 'yes'; give true or false"),
        ("[model]\nx = 1", "model cannot be"),
        ("encrypt_poses = true", "needs keys"),
        ("threads = 1.5", "threads cannot be 1.5; give a whole number"),
        ("threads = 0", "the nearest valid value is 1"),
        ("source = 3", "source cannot be 3; give text in quotes"),
        ("keys = 3", "keys cannot be 3; give a path"),
        ("seed = ", "not TOML"),
    ],
)
def test_a_mistake_names_itself_and_its_file(tmp_path, text, message):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(UserError, match=rf"my\.toml.*{message}"):
        load_config(tmp_path / "my.toml")


def test_settings_made_in_python_are_checked_too():
    assert replace(Config(seed=3), intensity=np.float64(0.5)) == Config(seed=3, intensity=0.5)
    with pytest.raises(UserError, match="max_hop cannot be 0; the nearest valid value is 1"):
        replace(Config(), max_hop=0)


def test_every_public_name_resolves():
    assert all(getattr(cospeech, name) for name in cospeech.__all__)
    assert not hasattr(cospeech, "nothing")
