"""Write a bundle from a checkpoint, and check its graphs against PyTorch."""

import hashlib
import json
import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16

from cospeech.errors import UserError
from cospeech.files import contents, file_checksum, link_tree, written_whole
from cospeech.model import bundle, parts
from cospeech.model.backends.base import relative_error
from cospeech.onnx_session import cpu_session
from cospeech.perform.schedule import LIVE
from cospeech.pose.encoding import SEED_FRAMES
from cospeech.speech.hearing import WINDOW_FRAMES
from cospeech_exporter.graphs import StudentSampler, student_graph, teacher_graph
from cospeech_exporter.int8 import quantised
from cospeech_training.model.clip_model import ClipModel, TeacherStep
from cospeech_training.outputs import needs_space
from cospeech_training.train.checkpoint import Checkpoint

# The most that a graph's output may differ from PyTorch's, as a share of its RMS.
TOLERANCES = {
    bundle.TEACHER_GRAPH: 1e-4,
    bundle.STUDENT_GRAPH: 1e-4,
    bundle.STUDENT_FP16: 0.01,
    bundle.STUDENT_INT8: 0.05,
}
_OPTIONAL = (bundle.STUDENT_FP16, bundle.STUDENT_INT8)

log = logging.getLogger("cospeech")


def export_bundle(checkpoint: Checkpoint, out: Path) -> dict[str, float]:
    """Returns each graph's error. A graph of lower precision that harms the motion is left out."""
    check_replaceable(out, checkpoint)
    if checkpoint.hearing and not Path(checkpoint.hearing).is_dir():
        raise UserError(f"this run's speech encoder was in {checkpoint.hearing}; put it back there")
    with needs_space(out), written_whole(out.resolve()) as folder:
        folder.mkdir()
        for name, content in (checkpoint.files | _graphs(checkpoint)).items():
            (folder / name).write_bytes(content)
        errors = {n: _error(checkpoint, folder / n) for n in TOLERANCES if (folder / n).exists()}
        for name in [name for name, error in errors.items() if not error < TOLERANCES[name]]:
            if name not in _OPTIONAL:
                raise UserError(
                    f"{name} differs from PyTorch by {errors[name]:.2g}; upgrade onnxruntime"
                )
            log.info("%s differs by %.2g, so it is left out.", name, errors.pop(name))
            (folder / name).unlink()
        manifest = _manifest(checkpoint, folder) | {"errors": errors}
        (folder / bundle.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")
        if checkpoint.hearing:
            link_tree(Path(checkpoint.hearing), folder / bundle.HEARING)
    return errors


def check_replaceable(out: Path, checkpoint: Checkpoint) -> None:
    """`out` must be new or empty, or hold nothing but an earlier export of the same run."""
    names = {path.name for path in contents(out)}
    if not names and not out.is_file():
        return
    if bundle.MANIFEST not in names:
        raise UserError(f"{out} is not empty; choose a new folder")
    manifest, stated = bundle.read_manifest(out)
    exported = {bundle.MANIFEST, *manifest.checksums}
    if manifest.hearing == parts.PAPER:
        exported.add(bundle.HEARING)
    if others := names - exported:
        raise UserError(f"{out} is not empty: it also holds {min(others)}; choose a new folder")
    is_earlier = (
        stated.get("job") == _job_checksum(checkpoint) and stated["step"] <= checkpoint.step
    )
    if not is_earlier and not _has_the_weights(out, manifest, checkpoint):
        raise UserError(f"{out} is not empty: it holds another model; choose a new folder")


def _job_checksum(checkpoint: Checkpoint) -> str:
    """It stays the same while a run takes more steps."""
    job = json.dumps([checkpoint.job, asdict(checkpoint.sizes)], sort_keys=True)
    return hashlib.sha256(job.encode()).hexdigest()


def _has_the_weights(out: Path, manifest: bundle.Manifest, checkpoint: Checkpoint) -> bool:
    """Whether a new export would hold all that the bundle in `out` has learnt."""
    weights = safetensors.torch.save(checkpoint.model("teacher").state_dict())
    if hashlib.sha256(weights).hexdigest() != manifest.checksums.get(bundle.TEACHER_WEIGHTS):
        return False
    student = out / bundle.STUDENT_GRAPH
    return not student.exists() or (
        "student" in checkpoint.tensors
        and file_checksum(student) == manifest.checksums.get(student.name)
        and _error(checkpoint, student) < TOLERANCES[student.name]
    )


def _graphs(checkpoint: Checkpoint) -> dict[str, bytes]:
    teacher = checkpoint.model("teacher")
    example = list(_random_inputs(checkpoint, teacher, batch=2).values())
    weights = safetensors.torch.save(teacher.state_dict())
    files = {
        bundle.TEACHER_WEIGHTS: weights,
        bundle.TEACHER_GRAPH: teacher_graph(teacher, example, weights).SerializeToString(),
    }
    if "student" in checkpoint.tensors:
        student = student_graph(StudentSampler(checkpoint), example)
        exact = files[bundle.STUDENT_GRAPH] = student.SerializeToString()
        half = convert_float_to_float16(student, max_finite_val=65504, keep_io_types=True)
        files[bundle.STUDENT_FP16] = half.SerializeToString()
        if len(int8 := quantised(exact)) < 0.9 * len(exact):  # A narrow model has nothing to gain.
            files[bundle.STUDENT_INT8] = int8
    return files


def _manifest(checkpoint: Checkpoint, folder: Path) -> dict:
    model, description = checkpoint.model(), checkpoint.description
    codec = parts.parse_codec(description.codec, checkpoint.files[bundle.POSES])
    engine_fields = bundle.Manifest(
        description.codec,
        description.hearing,
        description.speakers,
        model.modes,
        checkpoint.sampler_steps,
        model.noised_seed,
        model.guided,
        checkpoint.widths,
        {path.name: file_checksum(path) for path in sorted(folder.iterdir())},
    )
    return {
        "format": bundle.FORMAT_VERSION,
        **asdict(description),
        "skeleton": codec.skeleton.joints,
        "job": _job_checksum(checkpoint) if checkpoint.job else None,
        "step": checkpoint.step,
        "sizes": asdict(checkpoint.sizes),
        **asdict(engine_fields),
    }


@torch.no_grad()
def _error(checkpoint: Checkpoint, graph: Path) -> float:
    """The worst over batch sizes and lengths that export did not trace."""
    is_teacher = graph.name == bundle.TEACHER_GRAPH
    module = TeacherStep(checkpoint.model("teacher")) if is_teacher else StudentSampler(checkpoint)
    model = module.model
    session = cpu_session(graph)
    errors = []
    for batch, frames in ((1, WINDOW_FRAMES), (3, LIVE.horizon))[: len(model.modes)]:
        inputs = _random_inputs(checkpoint, model, batch, frames)
        if is_teacher:
            inputs |= {"noisy": inputs.pop("noise"), "step": torch.full((batch,), 500)}
        expected = module(**inputs).numpy()
        [actual] = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        errors.append(relative_error(actual, expected))
    return float(np.max(errors))


def _random_inputs(
    checkpoint: Checkpoint, model: ClipModel, batch: int, frames: int = WINDOW_FRAMES
) -> dict[str, torch.Tensor]:
    motion, speech, speaker = (checkpoint.widths[key] for key in ("motion", "speech", "speaker"))
    new = frames * model.seed_tokens // SEED_FRAMES
    generator = torch.Generator().manual_seed(batch)
    return {
        "noise": torch.randn(batch, model.noised_seed + new, motion, generator=generator),
        "seed": torch.randn(batch, model.seed_tokens, motion, generator=generator) / 5,
        "speech": torch.randn(batch, model.seed_tokens + new, speech, generator=generator) / 3,
        "speaker": torch.eye(speaker)[torch.arange(batch) % (speaker - 1)],
    }
