"""Prepared data and checkpoints that release 0.1.0 made load whole."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from cospeech.errors import UserError
from cospeech.model import parts
from cospeech.model.backends.base import example_feed, relative_error
from cospeech.model.runtime import Model
from cospeech_exporter.export import export_bundle
from cospeech_training.data.prepared import Prepared
from cospeech_training.train.checkpoint import CHECKPOINT, load_checkpoint
from training.tiny import cospeech


def flat(tensors):
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])


def sampled(bundle, *sampler):
    model = Model(bundle, *sampler)
    feed = example_feed(model.bundle, True)
    return model.sample(feed["seed"], feed["speech"], feed["speaker"], [np.random.default_rng(0)])


@pytest.mark.parametrize("run", ["starter/teacher", "starter/student", "paper/teacher"])
def test_a_checkpoint_keeps_every_tensor_in_the_new_format(released, tmp_path, run):
    checkpoint = load_checkpoint(released.parent / run)
    checkpoint.save(tmp_path / "again")
    before, after = (
        safetensors.torch.load_file(folder / CHECKPOINT)
        for folder in (released.parent / run, tmp_path / "again")
    )
    assert before.keys() == after.keys()
    assert all(torch.equal(before[name], after[name]) for name in before)
    again = load_checkpoint(tmp_path / "again")
    assert replace(again, tensors={}) == replace(checkpoint, tensors={})


def test_a_run_resumes_as_the_release_resumed_it(released, job):
    start = flat(load_checkpoint(released / "teacher").tensors["teacher"])
    cospeech("train", *job, "--steps", 7, "-o", released / "teacher")
    ours = flat(load_checkpoint(released / "teacher").tensors["teacher"])
    theirs = flat(safetensors.torch.load_file(released / "teacher_at_step_7.safetensors"))
    assert (ours - theirs).norm() < 0.02 * (theirs - start).norm()


def test_a_student_exports_over_its_bundle_and_resumes(released, job):
    before = sampled(released / "bundle")
    cospeech("export", released / "student", "-o", released / "bundle")
    assert json.loads((released / "bundle" / "manifest.json").read_bytes())["format"] == 2
    assert relative_error(sampled(released / "bundle"), before) < 1e-4
    cospeech("distill", released / "teacher", *job, "--steps", 3, "-o", released / "student")
    assert load_checkpoint(released / "student").step == 3


def test_the_paper_recipe_distils_exports_and_resumes(released, tmp_path):
    paper = released.parent / "paper"
    job = [paper / "data", "--config", paper / "recipe.toml", "--precision", "fp32"]
    assert Prepared(paper / "data").description.hearing == parts.PAPER
    cospeech("distill", paper / "teacher", *job, "--steps", 2, "-o", tmp_path / "student")
    # The checkpoint names the folder that its hearing was in before it was archived.
    student = replace(load_checkpoint(tmp_path / "student"), hearing=str(paper / "data/hearing"))
    export_bundle(student, tmp_path / "bundle")
    assert relative_error(sampled(tmp_path / "bundle"), sampled(paper / "bundle")) < 1e-3
    cospeech("train", *job, "--steps", 5, "-o", paper / "teacher")
    assert load_checkpoint(paper / "teacher").hearing == str((paper / "data/hearing").resolve())


def test_data_and_checkpoints_with_a_newer_part_are_refused(released):
    checkpoint, index = load_checkpoint(released / "teacher"), released / "data" / "prepared.json"
    checkpoint.description.hearing = parts.Part("causal", 2)
    checkpoint.save(released / "teacher")
    with pytest.raises(UserError, match="needs the hearing 'causal' version 2"):
        load_checkpoint(released / "teacher")
    stated = json.loads(index.read_bytes()) | {"format": 2}
    stated["description"]["codec"] = {"name": "wavelet", "version": 1}
    index.write_text(json.dumps(stated))
    with pytest.raises(UserError, match="needs the codec 'wavelet' version 1"):
        Prepared(released / "data")
