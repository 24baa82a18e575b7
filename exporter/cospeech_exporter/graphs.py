"""The bundle's ONNX graphs."""

import json
from collections.abc import Sequence

import onnx
import onnxscript.optimizer
import torch
from onnx_ir.passes.common import DeduplicateHashedInitializersPass
from torch import Tensor, nn

from cospeech.model.bundle import TEACHER_WEIGHTS
from cospeech_exporter.tracing import traced, without_notes
from cospeech_training.model.clip_model import ClipModel, TeacherStep
from cospeech_training.train.checkpoint import Checkpoint

_CONDITIONS = ["seed", "speech", "speaker"]
_FOLD_LIMIT = 2**24  # values; large enough to fold whole weight matrices


class StudentSampler(nn.Module):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.model = checkpoint.model("student")
        self._steps, self._scale = checkpoint.sampler_steps, checkpoint.noise_scale

    def forward(self, noise: Tensor, seed: Tensor, speech: Tensor, speaker: Tensor) -> Tensor:
        return self.model.sample(self._scale * noise, seed, speech, speaker, self._steps)


def student_graph(sampler: StudentSampler, example: Sequence[Tensor]) -> onnx.ModelProto:
    """Noise and conditions in, tokens out: every step in one graph, with constants folded."""
    program = _export(sampler, ["noise", *_CONDITIONS], example)
    onnxscript.optimizer.optimize(
        program.model, input_size_limit=_FOLD_LIMIT, output_size_limit=_FOLD_LIMIT
    )
    DeduplicateHashedInitializersPass()(program.model)  # Each step folded a copy of its own.
    return without_notes(program)


def teacher_graph(model: ClipModel, example: Sequence[Tensor], weights: bytes) -> onnx.ModelProto:
    """One step. Its weights point into `weights`, a safetensors file, so they are stored once."""
    step = torch.zeros(len(example[0]), dtype=torch.int64)
    program = _export(TeacherStep(model), ["noisy", *_CONDITIONS, "step"], [*example, step])
    for name in model.state_dict():  # As inputs they are not folded into copies.
        weight = program.model.graph.initializers.pop(f"model.{name}")
        weight.const_value = None
        program.model.graph.inputs.append(weight)
    program.optimize()
    proto = without_notes(program)

    data_start = 8 + int.from_bytes(weights[:8], "little")
    header = json.loads(weights[8:data_start])
    del proto.graph.input[-len(header) :]
    for name, entry in header.items():
        first, end = entry["data_offsets"]
        place = {"location": TEACHER_WEIGHTS, "offset": data_start + first, "length": end - first}
        proto.graph.initializer.add(
            name=f"model.{name}",
            data_type=onnx.TensorProto.FLOAT,
            dims=entry["shape"],
            data_location=onnx.TensorProto.EXTERNAL,
            external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
        )
    return proto


def _export(
    module: StudentSampler | TeacherStep, names: list[str], example: Sequence[Tensor]
) -> torch.onnx.ONNXProgram:
    axes = [{0: torch.export.Dim.DYNAMIC} for _ in names]
    if "live" in module.model.modes:  # Otherwise every clip has one length.
        axes[0][1] = axes[2][1] = torch.export.Dim.DYNAMIC
    options = {"input_names": names, "output_names": ["motion"], "dynamic_shapes": axes}
    return traced(module, example, optimize=False, **options)
