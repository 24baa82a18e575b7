import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from cospeech_exporter.int8 import quantised


def row_errors(x, weight, operator):
    bias = np.linspace(-1e-3, 1e-3, weight.shape[1], dtype=np.float32) * (operator == "Gemm")
    if operator == "Gemm":
        node, constants = helper.make_node("Gemm", "xwb", "y", transB=1), {"w": weight.T, "b": bias}
    else:
        node, constants = helper.make_node("MatMul", "xw", "y"), {"w": weight}
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph([node], "layer", *ends, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    content = quantised(model.SerializeToString())
    assert len(content) < weight.nbytes / 2
    actual = onnxruntime.InferenceSession(content).run(None, {"x": x})[0]
    expected = x @ weight + bias
    return np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)


@pytest.mark.parametrize("operator", ["MatMul", "Gemm"])
def test_every_position_is_as_exact_as_rounding_allows(operator):
    rng = np.random.default_rng(0)
    x, weight = rng.standard_normal((8, 256), "f"), rng.standard_normal((256, 320), "f")
    x[0] *= 1e-4
    assert row_errors(x, weight, operator).max() < 0.025  # 1.4% from weights, 0.8% from x


def test_full_scale_products_do_not_saturate():
    spikes = np.zeros((256, 256), np.float32)
    spikes[::64] = 1  # rotated, every weight and activation is at its largest
    assert row_errors(spikes.T.copy(), spikes, "MatMul").max() < 1e-3
