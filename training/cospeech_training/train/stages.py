"""Train a teacher, and distil it into a student. Each resumes when the same job is run again."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from cospeech.errors import UserError
from cospeech.model.bundle import MANIFEST, POSES
from cospeech.model.parts import CAUSAL
from cospeech_training.data.hearing_folders import same_hearing
from cospeech_training.data.prepare import prepare
from cospeech_training.data.prepared import INDEX, Description, Prepared
from cospeech_training.outputs import check_own_folder, own_folder
from cospeech_training.recipe import Recipe, Settings, load_recipe
from cospeech_training.train.checkpoint import (
    Checkpoint,
    inherited_files,
    load_checkpoint,
)
from cospeech_training.train.loop import fit, start_accelerator
from cospeech_training.train.objectives import Lesson, denoising, imitating
from cospeech_training.train.resuming import check_same_teacher, job_record, resumed, saved_run

log = logging.getLogger("cospeech")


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
    recipe = _recipe(data.description, job)
    settings = _with_steps(recipe.train, job)
    check_own_folder(job.out, "train")
    source = _fitting(load_checkpoint(start), data, start) if start else None
    inherited = inherited_files(job.data, data.description)
    if source:
        fresh = Checkpoint(data.description, source.sizes, source.widths, *inherited)
        fresh.tensors["teacher"] = source.tensors["teacher"]
    else:
        _, frames, values = data.speech.shape
        widths = {
            "motion": data.tokens.shape[1],
            "speech": frames * (values + 1),
            "speaker": data.speakers.shape[1],
        }
        fresh = Checkpoint(data.description, recipe.model, widths, *inherited)
        torch.manual_seed(job.seed)
        fresh.tensors["teacher"] = fresh.model().state_dict()
    fresh.job = job_record(data, settings, job.seed, source)
    checkpoint = resumed(saved_run(job.out, "teacher"), fresh, settings.steps, job.out)
    with own_folder(job.out, "train"):
        _fit(job, checkpoint, "teacher", data, settings)


def distill(teacher_run: Path, job: Job) -> None:
    """With a bundle as the teacher, the data may be a plain folder of speech."""
    teacher = load_checkpoint(teacher_run)
    settings = _with_steps(_recipe(teacher.description, job).distill, job)
    if saved := saved_run(job.out, "student"):
        check_same_teacher(saved, teacher, job.out)
    check_own_folder(job.out, "distill")
    if (teacher_run / MANIFEST).is_file() and not (job.data / INDEX).is_file():
        with own_folder(job.out, "distill"):
            prepare(job.data, job.out / "data", model=teacher_run)
        job = replace(job, data=job.out / "data")
    data = Prepared(job.data)
    fresh = replace(
        _fitting(teacher, data, teacher_run),
        tensors=dict.fromkeys(["teacher", "student"], teacher.tensors["teacher"]),
        sampler_steps=settings.sampler_steps,
        noise_scale=settings.noise_scale,
        step=0,
        job=job_record(data, settings, job.seed, teacher),
    )
    checkpoint = resumed(saved, fresh, settings.steps, job.out)
    with own_folder(job.out, "distill"):
        _fit(job, checkpoint, "student", data, settings)


def _recipe(description: Description, job: Job) -> Recipe:
    return load_recipe(
        "causal" if description.hearing == CAUSAL else description.recipe, job.config
    )


def _with_steps(settings: Settings, job: Job) -> Settings:
    return settings if job.steps is None else replace(settings, steps=job.steps)


def _fit(job: Job, checkpoint: Checkpoint, role: str, data: Prepared, settings: Settings) -> None:
    if checkpoint.step == settings.steps:
        log.info("%s has taken its %d steps already.", job.out, settings.steps)
        return
    accelerator = start_accelerator()
    lesson: Lesson = denoising
    if role == "student":
        lesson = imitating(checkpoint.model("teacher").to(accelerator.device), settings)
    fit(accelerator, checkpoint, role, lesson, data, settings, job.out, job.seed, job.precision)


def _fitting(checkpoint: Checkpoint, data: Prepared, source: Path) -> Checkpoint:
    """The checkpoint, once it is known to read the data's values as they are meant."""
    files, hearing = inherited_files(data.folder, data.description)
    ours, theirs = checkpoint.description, data.description
    if (ours.codec, checkpoint.files[POSES]) != (theirs.codec, data.poses):
        difference = "are normalised differently"
    elif (ours.hearing, checkpoint.files) != (theirs.hearing, files) or (
        hearing
        and checkpoint.hearing
        and Path(checkpoint.hearing).is_dir()  # If it has moved, export asks for it.
        and not same_hearing(Path(hearing), Path(checkpoint.hearing))
    ):
        difference = "hear speech differently"
    else:
        return checkpoint
    raise UserError(
        f"{source} and {data.folder} {difference}; give the data that it was "
        "trained on, or prepare this again with --model and its bundle"
    )
