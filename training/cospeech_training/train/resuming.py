"""Carry on a saved run, but only if it is the same job."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch

from cospeech.errors import UserError
from cospeech_training.data.prepared import Prepared
from cospeech_training.recipe import Settings
from cospeech_training.train.checkpoint import CHECKPOINT, Checkpoint, load_checkpoint

# How to name the facts that are checksums, whose values would tell a user nothing.
_CHECKSUMS = {
    "teacher": "another teacher",
    "start": "another --from",
    "data": "other data",
    "files": "another normalisation or word table",
}


def job_record(
    data: Prepared, settings: Settings, seed: int, start: Checkpoint | None
) -> dict[str, Any]:
    """What decides a run's weights, except the steps, which may grow, and the hardware."""
    record = asdict(settings) | {"seed": seed, "data": data.checksum}
    del record["steps"]
    record["start"] = start and _weights_checksum(start)
    return json.loads(json.dumps(record))  # This turns tuples into lists, as saving it does.


def saved_run(run: Path, role: str) -> Checkpoint | None:
    if not (run / CHECKPOINT).exists():
        return None
    saved = load_checkpoint(run / CHECKPOINT)
    if ("student" in saved.tensors) != (role == "student"):
        raise UserError(f"{run} holds another stage's run; choose a new output folder")
    return saved


def check_same_teacher(saved: Checkpoint, teacher: Checkpoint, run: Path) -> None:
    _check_same({"teacher": _weights_checksum(saved)}, {"teacher": _weights_checksum(teacher)}, run)


def resumed(saved: Checkpoint | None, fresh: Checkpoint, steps: int, run: Path) -> Checkpoint:
    """`fresh` is how the job would start in an empty folder."""
    if saved is None:
        return fresh
    _check_same(_facts(saved), _facts(fresh), run)
    if saved.step > steps:
        raise UserError(
            f"{run} has taken {saved.step} steps already, not {steps}; "
            "give more --steps, or choose a new output folder"
        )
    saved.job, saved.hearing = fresh.job, fresh.hearing  # The data may have been moved.
    return saved


def allow_another_learning_rate(run: Path) -> None:
    """A run that has diverged may resume with a lower one."""
    if (run / CHECKPOINT).exists():
        saved = load_checkpoint(run / CHECKPOINT)
        saved.job.pop("learning_rate", None)
        saved.save(run)


def _facts(checkpoint: Checkpoint) -> dict[str, Any]:
    """A checkpoint of format 1 has no job record, so only the rest can be compared."""
    return {
        "files": checkpoint.files,
        "speakers": checkpoint.description.speakers,
        "widths": checkpoint.widths,
        **asdict(checkpoint.sizes),
        **checkpoint.job,
        "sampler_steps": checkpoint.sampler_steps,
        "noise_scale": checkpoint.noise_scale,
    }


def _check_same(saved: dict[str, Any], given: dict[str, Any], run: Path) -> None:
    differences = [
        _CHECKSUMS.get(name) or f"{name} {value} (now {given[name]})"
        for name, value in saved.items()
        if value != given[name]
    ]
    if differences:
        raise UserError(
            f"{run} holds a run with {', '.join(differences)}; "
            "repeat that job to resume it, or choose a new output folder"
        )


def _weights_checksum(checkpoint: Checkpoint) -> str:
    return hashlib.sha256(safetensors.torch.save(checkpoint.tensors["teacher"])).hexdigest()
