"""Train a teacher, and distil it into a student. Run again on the same folder, each resumes."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from cospeech.errors import UserError
from cospeech.model.bundle import MANIFEST, POSES
from cospeech_training.data.prepare import prepare
from cospeech_training.data.prepared import INDEX, Prepared
from cospeech_training.recipe import load_recipe
from cospeech_training.train.checkpoint import (
    CHECKPOINT,
    Checkpoint,
    inherited_files,
    load_checkpoint,
)
from cospeech_training.train.loop import fit, start_accelerator
from cospeech_training.train.objectives import denoising, imitating


@dataclass(frozen=True)
class Job:
    data: Path
    out: Path
    config: Path | None = None
    steps: int | None = None
    seed: int = 0
    precision: str = "auto"


def train(job: Job, start: Path | None = None) -> None:
    """`start` is a bundle or run to fine-tune."""
    data = Prepared(job.data)
    recipe = load_recipe(data.description.recipe, job.config)
    checkpoint = _resumed(job, data, "teacher")
    if checkpoint is None and start:
        checkpoint = _fitting(load_checkpoint(start), data, start)
        checkpoint = replace(
            checkpoint,
            description=data.description,
            tensors={"teacher": checkpoint.tensors["teacher"]},
            sampler_steps=[],
            step=0,
        )
    elif checkpoint is None:
        _, frames, values = data.speech.shape
        widths = {
            "motion": data.tokens.shape[1],
            "speech": frames * (values + 1),
            "speaker": data.speakers.shape[1],
        }
        checkpoint = Checkpoint(data.description, recipe.model, widths, *inherited_files(job.data))
        torch.manual_seed(job.seed)
        checkpoint.tensors["teacher"] = checkpoint.model().state_dict()
    settings = replace(recipe.train, steps=job.steps or recipe.train.steps)
    accelerator = start_accelerator(job.precision)
    fit(accelerator, checkpoint, "teacher", denoising, data, settings, job.out, job.seed)


def distill(teacher_run: Path, job: Job) -> None:
    """With a bundle as the teacher, the data may be a plain folder of speech."""
    if (teacher_run / MANIFEST).is_file() and not (job.data / INDEX).is_file():
        prepare(job.data, job.out / "data", model=teacher_run)
        job = replace(job, data=job.out / "data")
    data = Prepared(job.data)
    settings = load_recipe(data.description.recipe, job.config).distill
    settings = replace(settings, steps=job.steps or settings.steps)
    checkpoint = _resumed(job, data, "student")
    if checkpoint is None:
        checkpoint = _fitting(load_checkpoint(teacher_run), data, teacher_run)
        weights = checkpoint.tensors["teacher"]
        checkpoint = replace(checkpoint, tensors={"teacher": weights, "student": weights}, step=0)
    checkpoint.sampler_steps, checkpoint.noise_scale = settings.sampler_steps, settings.noise_scale
    accelerator = start_accelerator(job.precision)
    lesson = imitating(checkpoint.model("teacher").to(accelerator.device), settings)
    fit(accelerator, checkpoint, "student", lesson, data, settings, job.out, job.seed)


def _fitting(checkpoint: Checkpoint, data: Prepared, source: Path) -> Checkpoint:
    if checkpoint.files[POSES] != data.poses:
        raise UserError(
            f"{source} and {data.folder} are normalised differently; give the data that it was "
            "trained on, or prepare this again with --model and its bundle"
        )
    return checkpoint


def _resumed(job: Job, data: Prepared, role: str) -> Checkpoint | None:
    if not (job.out / CHECKPOINT).exists():
        return None
    checkpoint = _fitting(load_checkpoint(job.out), data, job.out)
    if ("student" in checkpoint.tensors) != (role == "student"):
        raise UserError(f"{job.out} holds another stage's run; choose a new output folder")
    return checkpoint
