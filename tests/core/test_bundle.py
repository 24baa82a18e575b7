import json
import shutil
import subprocess
import sys

import pytest

from cospeech.errors import UserError
from cospeech.model.bundle import STARTER
from cospeech.model.runtime import Model
from released.archive import unpacked


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "bundle")


def test_the_starter_is_at_most_20_megabytes():
    assert 1e6 < sum(path.stat().st_size for path in STARTER.iterdir()) <= 20e6


def test_the_starter_takes_at_most_4_steps(model):
    assert model.sampler == "distilled"
    assert len(model.steps) <= 4


def test_the_starter_is_free_for_any_use(model):
    assert model.bundle.stated["licence"] == "MIT"
    assert "BEAT" not in model.bundle.stated["credits"]


@pytest.mark.parametrize(
    "name", ["manifest.json", "poses.safetensors", "words.json", "student.onnx"]
)
def test_a_damaged_or_missing_file_is_named(copy, tmp_path, name):
    if name == "words.json":
        copy = unpacked(tmp_path / "released") / "starter" / "bundle"
    (copy / name).write_bytes((copy / name).read_bytes()[:-20])
    with pytest.raises(UserError, match=f"{name} is damaged"):
        Model(copy)
    (copy / name).unlink()
    with pytest.raises(UserError, match=name):
        Model(copy)


def test_a_newer_format_asks_for_an_upgrade(copy):
    manifest = json.loads((copy / "manifest.json").read_bytes())
    (copy / "manifest.json").write_text(json.dumps(manifest | {"format": 3}))
    with pytest.raises(UserError, match="upgrade cospeech"):
        Model(copy)


@pytest.mark.parametrize(
    ("kind", "name", "version"),
    [("codec", "spline", 2), ("codec", "wavelet", 1), ("hearing", "causal", 2)],
)
def test_an_unknown_part_is_refused(copy, kind, name, version):
    manifest = json.loads((copy / "manifest.json").read_bytes())
    manifest[kind] = {"name": name, "version": version}
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=f"the {kind} '{name}' version {version}.*upgrade cospeech"):
        Model(copy)


def test_parts_are_never_guessed(copy, model):
    (copy / "hearing").mkdir()
    assert Model(copy).bundle.hearing.feature_count == model.bundle.hearing.feature_count
    manifest = json.loads((copy / "manifest.json").read_bytes())
    del manifest["codec"]
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=r"manifest\.json is damaged.*codec"):
        Model(copy)


@pytest.mark.parametrize(
    ("sampler", "steps", "message"),
    [("euler", None, "choose distilled"), ("ddim", 0, "1 to 1000"), (None, 9, "ddim or ddpm")],
)
def test_a_bad_sampler_names_the_choices(sampler, steps, message):
    with pytest.raises(UserError, match=message):
        Model(sampler=sampler, steps=steps)


def test_the_engine_runs_without_importing_torch():
    script = (
        "import sys, cospeech.cli, cospeech.offline, cospeech.service.server;"
        "cospeech.cli.build_parser(); cospeech.Model(); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
