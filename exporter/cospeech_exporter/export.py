"""Write a bundle from a checkpoint, and check its graphs against PyTorch."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.model import bundle
from cospeech.model.inputs import SEED_TOKENS
from cospeech.model.runtime import Model
from cospeech.pose.humanoid import HUMANOID
from cospeech.speech.features import FEATURES
from cospeech_exporter.graphs import student_graph, teacher_graph
from cospeech_training.train.checkpoint import Checkpoint

TOLERANCE = 1e-3  # of normalised motion, after all of a sampler's steps


def export_bundle(checkpoint: Checkpoint, out: Path) -> float:
    """Returns the largest difference between ONNX Runtime and PyTorch."""
    if "student" not in checkpoint.tensors:
        raise UserError("this run has no student; run `cospeech distill` on it first")
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty; choose a new folder")
    example = list(map(torch.from_numpy, _random_inputs(checkpoint, batch=2, tokens=7)))
    student, teacher = checkpoint.model("student"), checkpoint.model("teacher")
    files = checkpoint.files | {
        bundle.STUDENT_GRAPH: student_graph(student, checkpoint.sampler_steps, example),
        bundle.TEACHER_GRAPH: teacher_graph(teacher, example),
        bundle.TEACHER_WEIGHTS: safetensors.torch.save(teacher.state_dict()),
    }
    manifest = {
        "format": bundle.FORMAT_VERSION,
        **asdict(checkpoint.description),
        "skeleton": HUMANOID.joints,
        "features": FEATURES,
        "sizes": asdict(checkpoint.sizes),
        "widths": checkpoint.widths,
        "sampler_steps": checkpoint.sampler_steps,
        "checksums": {name: bundle.checksum(content) for name, content in files.items()},
    }
    with written_whole(out) as scratch:
        scratch.mkdir()
        for name, content in files.items():
            (scratch / name).write_bytes(content)
        (scratch / bundle.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")
        difference = largest_difference(checkpoint, scratch)
        if not difference < TOLERANCE:
            raise UserError(f"ONNX differs from PyTorch by {difference:.2g}; upgrade onnxruntime")
        if out.exists():
            out.rmdir()
    return difference


def largest_difference(checkpoint: Checkpoint, folder: Path) -> float:
    """Between a bundle's samplers and the checkpoint's, on shapes that export did not trace."""
    differences = []
    for role, runtime in (("student", Model(folder)), ("teacher", Model(folder, "ddim", 3))):
        for batch, tokens in ((1, 3), (3, 40)):
            noise, *conditions = _random_inputs(checkpoint, batch, tokens)
            generators = [np.random.default_rng(row) for row in range(batch)]
            actual = runtime.sample(*conditions, generators)  # type: ignore[call-arg, arg-type]
            with torch.no_grad():
                inputs = map(torch.from_numpy, (noise, *conditions))
                expected = checkpoint.model(role).sample(*inputs, steps=runtime.steps)
            differences.append(np.abs(actual - expected.numpy()).max())
    return float(np.max(differences))


def _random_inputs(checkpoint: Checkpoint, batch: int, tokens: int) -> list[np.ndarray]:
    """Noise, seed, speech and speaker. Row n's noise is the first draw from seed n."""
    motion, speech, speaker = (checkpoint.widths[key] for key in ("motion", "speech", "speaker"))
    shapes = [(tokens, motion), (SEED_TOKENS, motion), (SEED_TOKENS + tokens, speech), (speaker,)]
    generators = [np.random.default_rng(row) for row in range(batch)]
    return [
        np.stack([rng.standard_normal(shape, np.float32) * scale for rng in generators])
        for shape, scale in zip(shapes, (1, 0.2, 0.3, 0.3), strict=True)
    ]
