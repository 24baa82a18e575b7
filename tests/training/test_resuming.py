"""A run resumes only as the same job."""

import shutil

import numpy as np
import pytest

from cospeech_training.train.checkpoint import load_checkpoint
from training.tiny import cospeech, refusal, snapshot


def edit_recipe(released, old, new):
    text = (released / "recipe.toml").read_text()
    assert old in text
    (released / "recipe.toml").write_text(text.replace(old, new))


@pytest.mark.parametrize("made_by_the_release", [True, False])
def test_distill_needs_the_same_teacher(released, job, tmp_path, capsys, made_by_the_release):
    run = released / "student" if made_by_the_release else tmp_path / "run"
    options = [*job, "--steps", 2, "-o", run]
    cospeech("distill", released / "teacher", *options)
    cospeech("train", *job, "--steps", 1, "-o", tmp_path / "other")
    before = snapshot(run)
    assert "another teacher" in refusal(capsys, "distill", tmp_path / "other", *options)
    assert "there is no" in refusal(capsys, "distill", tmp_path / "missing", *options)
    cospeech("distill", released / "bundle", *options)  # It holds the same teacher.
    edit_recipe(released, "[999, 500]", "[999, 400]")
    message = refusal(capsys, "distill", released / "teacher", *options)
    assert "sampler_steps [999, 500] (now [999, 400])" in message
    assert snapshot(run) == before


def test_train_says_what_differs(released, job, tmp_path, capsys):
    train = ["train", *job, "--steps", 2, "-o", tmp_path / "run"]
    cospeech(*train)
    before = snapshot(tmp_path / "run")
    assert "seed 0 (now 1)" in refusal(capsys, *train, "--seed", 1)
    assert "another --from" in refusal(capsys, *train, "--from", released / "bundle")
    assert "there is no" in refusal(capsys, *train, "--from", tmp_path / "missing")
    assert "2 steps already" in refusal(capsys, *train, "--steps", 1)
    edit_recipe(released, "learning_rate = 0.003", "learning_rate = 0.002")
    edit_recipe(released, "layers = 1", "layers = 2")
    assert "layers 1 (now 2), learning_rate 0.003 (now 0.002)" in refusal(capsys, *train)
    np.save(released / "data" / "speech.npy", np.load(released / "data" / "speech.npy")[::-1])
    assert "other data" in refusal(capsys, *train)
    assert snapshot(tmp_path / "run") == before


def test_a_job_resumes_after_its_folders_have_moved(job, tmp_path):
    cospeech("train", *job, "--steps", 1, "-o", tmp_path / "run")
    data, run = shutil.move(job[0], tmp_path / "a"), shutil.move(tmp_path / "run", tmp_path / "b")
    cospeech("train", data, *job[1:], "--steps", 2, "-o", run)
    assert load_checkpoint(run).step == 2


def test_a_diverged_run_may_lower_its_learning_rate(released, job, tmp_path, capsys):
    train = ["train", *job, "-o", tmp_path / "run"]
    edit_recipe(released, "learning_rate = 0.003", "learning_rate = 1e30")
    cospeech(*train, "--steps", 1)
    edit_recipe(released, "1e30", "1e29")
    assert "learning_rate 1e+30" in refusal(capsys, *train, "--steps", 9)
    edit_recipe(released, "1e29", "1e30")
    assert "diverged" in refusal(capsys, *train, "--steps", 9)
    edit_recipe(released, "1e30", "1e29")
    cospeech(*train, "--steps", 1)


def test_a_teacher_needs_data_with_its_word_table(released, job, tmp_path, capsys):
    words = released / "data" / "words.json"
    words.write_text(words.read_text().replace("hello", "howdy"))
    message = refusal(
        capsys, "distill", released / "teacher", *job, "--steps", 1, "-o", tmp_path / "a"
    )
    assert "hear speech differently" in message
