"""Each command writes only into a new or empty folder, or its own earlier output."""

import json
import shutil

import pytest

from cospeech.files import file_checksum
from cospeech_exporter.export import check_replaceable
from cospeech_training.data.prepared import Prepared
from cospeech_training.train.checkpoint import load_checkpoint
from training.tiny import cospeech, refusal, snapshot


@pytest.fixture
def commands(released, job, takes, tmp_path):
    return {
        "prepare": ["prepare", takes, "--workers", 1],
        "paper": ["prepare", takes, "--recipe", "paper", "--word-vectors", tmp_path / "no.vec"],
        "train": ["train", *job, "--steps", 5],
        "distill": ["distill", released / "teacher", *job, "--steps", 3],
        "speech": ["distill", released / "bundle", takes, *job[1:], "--steps", 1],
        "export": ["export", released / "teacher"],
        "rebuild": ["rebuild-starter", takes],
    }


@pytest.mark.parametrize(
    "command", ["prepare", "paper", "train", "distill", "speech", "export", "rebuild"]
)
def test_other_folders_are_left_as_they_are(commands, released, tmp_path, capsys, command):
    own = {"prepare": "data", "paper": "data", "train": "teacher"}.get(command)
    folders = [released / name for name in ("data", "teacher", "bundle") if name != own]
    for name in ("words.json", "takes/one.npz", "data/tokens.npy"):
        folders.append(tmp_path / f"users-{len(folders)}")
        (folders[-1] / name).parent.mkdir(parents=True)
        (folders[-1] / name).write_text('{"text": "mine"}')
    folders.append(shutil.copytree(released / "data", tmp_path / "runs" / "data").parent)
    before = snapshot(tmp_path)
    for folder in [*folders, released / "recipe.toml"]:
        assert "choose a new" in refusal(capsys, *commands[command], "-o", folder)
    assert snapshot(tmp_path) == before


def test_a_refused_job_claims_no_folder(takes, tmp_path, capsys):
    assert "needs word vectors" in refusal(
        capsys, "prepare", takes, "--recipe", "paper", "-o", tmp_path
    )
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("lost", [[], ["prepared.json"], ["*.npy", "p*", "takes/*"]])
def test_prepare_carries_on_in_the_releases_output(commands, released, lost):
    for pattern in lost:
        for path in (released / "data").glob(pattern):
            path.unlink()
    (released / "data" / ".writing-cut-short").mkdir()
    cospeech(*commands["prepare"], "-o", released / "data")
    assert len(Prepared(released / "data").speakers) == 2
    assert not (released / "data" / ".writing-cut-short").exists()


def test_the_releases_runs_that_saved_no_checkpoint_carry_on(commands, released, tmp_path):
    (released / "teacher" / "checkpoint.safetensors").unlink()
    cospeech(*commands["train"], "-o", released / "teacher")
    assert load_checkpoint(released / "teacher").step == 5
    (shutil.copytree(released / "data", tmp_path / "run" / "data") / "prepared.json").unlink()
    cospeech(*commands["speech"], "-o", tmp_path / "run")
    cospeech(*commands["speech"], "--steps", 2, "-o", tmp_path / "run")
    assert load_checkpoint(tmp_path / "run").step == 2


def test_prepare_takes_a_new_word_table_only_with_new_arrays(commands, released, tmp_path, capsys):
    words, manifest = released / "bundle" / "words.json", released / "bundle" / "manifest.json"
    words.write_text(json.dumps({"dimensions": ["one"], "vectors": {"hello": [1]}}))
    stated = json.loads(manifest.read_bytes())
    stated["checksums"]["words.json"] = file_checksum(words)
    manifest.write_text(json.dumps(stated))
    options = ["--model", released / "bundle", "-o", released / "data"]
    before = (released / "data" / "words.json").read_bytes()
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad" / "one.wav").write_text("not audio")
    assert "no take" in refusal(capsys, "prepare", tmp_path / "bad", *options)
    assert (released / "data" / "words.json").read_bytes() == before
    cospeech(*commands["prepare"], *options)
    assert (released / "data" / "words.json").read_bytes() == words.read_bytes()
    assert Prepared(released / "data").speech.shape[2] == 13 + 1 + 8


def test_export_replaces_only_an_earlier_export_of_its_run(job, tmp_path, capsys):
    run, bundle = tmp_path / "run", tmp_path / "bundle"
    bundle.mkdir()
    (bundle / ".DS_Store").touch()
    cospeech("train", *job, "--steps", 1, "-o", run)
    early = shutil.copytree(run, tmp_path / "early")
    cospeech("train", *job, "--steps", 2, "-o", run)
    cospeech("export", run, "-o", bundle)
    cospeech("train", *job, "--steps", 3, "-o", run)
    check_replaceable(bundle, load_checkpoint(run))
    assert "another model" in refusal(capsys, "export", early, "-o", bundle)
    (bundle / "notes.txt").touch()
    assert "also holds notes.txt" in refusal(capsys, "export", run, "-o", bundle)
    assert not list(tmp_path.glob(".writing-*"))


def test_export_keeps_another_student_of_the_same_teacher(released, job, tmp_path, capsys):
    cospeech("distill", released / "teacher", *job, "--steps", 9, "-o", tmp_path / "run")
    assert "another model" in refusal(capsys, "export", tmp_path / "run", "-o", released / "bundle")
