"""From a PyTorch module to ONNX."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass


def traced(
    module: torch.nn.Module, example: Sequence[torch.Tensor], **options: Any
) -> torch.onnx.ONNXProgram:
    """`options` are those of `torch.onnx.export`."""
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(), tuple(example), opset_version=20, verbose=False, **options
        )
    assert program is not None
    return program


def without_notes(program: torch.onnx.ONNXProgram) -> onnx.ModelProto:
    """The exporter's notes hold stack traces and local paths."""
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto
