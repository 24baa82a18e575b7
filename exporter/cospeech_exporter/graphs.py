"""The bundle's ONNX graphs."""

import logging
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cospeech_training.model.clip_model import ClipModel

_BATCH = torch.export.Dim.DYNAMIC
_AXES = {
    "noise": {0: _BATCH, 1: torch.export.Dim.DYNAMIC},
    "seed": {0: _BATCH},
    "speech": {0: _BATCH, 1: torch.export.Dim.DYNAMIC},
    "speaker": {0: _BATCH},
}


class _Sampler(nn.Module):
    def __init__(self, model: ClipModel, steps: Sequence[int]) -> None:
        super().__init__()
        self.model, self.steps = model, steps

    def forward(self, noise: Tensor, seed: Tensor, speech: Tensor, speaker: Tensor) -> Tensor:
        return self.model.sample(noise, seed, speech, speaker, self.steps)


class _Step(nn.Module):
    def __init__(self, model: ClipModel) -> None:
        super().__init__()
        self.denoiser = model.denoiser  # so that its weights keep their names in the graph
        self._model = (model,)

    def forward(
        self, noisy: Tensor, seed: Tensor, speech: Tensor, speaker: Tensor, step: Tensor
    ) -> tuple[Tensor, Tensor]:
        clean = self._model[0](noisy, step, seed, speech, speaker)
        return clean, self._model[0].to_tokens(seed, clean)


def student_graph(model: ClipModel, steps: Sequence[int], example: Sequence[Tensor]) -> bytes:
    """Noise and conditions in, tokens out: every step of the sampler in one graph."""
    program = _export(_Sampler(model, steps), example, list(_AXES), list(_AXES.values()), True)
    return _serialised(program)


def teacher_graph(model: ClipModel, example: Sequence[Tensor]) -> bytes:
    """One denoising step, with the weights as further inputs."""
    names = ["noisy", *list(_AXES)[1:], "step"]
    step = torch.zeros(len(example[0]), dtype=torch.int64)
    program = _export(_Step(model), [*example, step], names, [*_AXES.values(), {0: _BATCH}], False)
    graph = program.model.graph
    for name in model.state_dict():
        weight = graph.initializers.pop(name)
        weight.const_value = None
        graph.inputs.append(weight)
    program.optimize()
    return _serialised(program)


def _export(
    module: nn.Module, example: Sequence[Tensor], names: list[str], axes: list, optimise: bool
) -> torch.onnx.ONNXProgram:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(example),
            input_names=names,
            dynamic_shapes=axes,
            opset_version=20,
            optimize=optimise,
            verbose=False,
        )
    assert program is not None
    return program


def _serialised(program: torch.onnx.ONNXProgram) -> bytes:
    """Without the exporter's notes, which hold stack traces and local paths."""
    model = program.model_proto
    graph = model.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]:
        part.ClearField("metadata_props")
    return model.SerializeToString()
