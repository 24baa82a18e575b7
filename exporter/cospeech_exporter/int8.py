"""Put a graph's large linear layers in int8, with no calibration data."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.linalg import hadamard

_SMALLEST = 256  # inputs and outputs; a narrower layer gains nothing
# x86 without VNNI adds two products of activation and weight in 16 bits: 2 * 255 * 64 fits.
_WEIGHT_RANGE = 64
_BLOCK = 64
_ROTATION = hadamard(_BLOCK).astype(np.float32) / _BLOCK**0.5
_DOMAIN = "com.microsoft"


def quantised(content: bytes) -> bytes:
    """Weights get a scale per output, and activations one per position.

    A few channels of a trained transformer dwarf the rest. Rotating activations and weights alike
    spreads them out and leaves the product unchanged (Ashkboos et al. 2024, QuaRot).
    """
    model = onnx.load_from_string(content)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes, prepared = [], set()

    def constant(name: str, value: np.ndarray) -> str:
        graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def add(operator: str, inputs: list[str], output: str, domain: str = "") -> str:
        nodes.append(helper.make_node(operator, inputs, [output], domain=domain))
        return output

    rotation = constant("int8.rotation", _ROTATION)
    in_blocks = constant("int8.in_blocks", np.array([-1, _BLOCK]))
    last_axis = constant("int8.last_axis", np.array([-1]))
    tiny = constant("int8.tiny", np.array(1e-12, np.float32))
    for node in graph.node:
        weight = _large_weight(node, weights)
        if weight is None:
            nodes.append(node)
            continue
        x, y, bias = node.input[0], node.output[0], node.input[2:]
        if x not in prepared:
            prepared.add(x)
            blocks = add("Reshape", [x, in_blocks], f"{x}.blocks")
            blocks = add("MatMul", [blocks, rotation], f"{x}.rotated_blocks")
            rotated = add("Reshape", [blocks, add("Shape", [x], f"{x}.shape")], f"{x}.rotated")
            norm = add("ReduceMax", [add("Abs", [rotated], f"{x}.abs"), last_axis], f"{x}.peak")
            add("Div", [rotated, add("Add", [norm, tiny], f"{x}.scale")], f"{x}.unit")
        if (name := node.input[1]) not in prepared:  # A sampler's steps share their weights.
            prepared.add(name)
            weight = (_ROTATION @ weight.reshape(-1, _BLOCK, weight.shape[1])).reshape(weight.shape)
            scale = np.abs(weight).max(0) / _WEIGHT_RANGE + 1e-12
            constant(f"{name}.int8", np.round(weight / scale).astype(np.int8))
            constant(f"{name}.int8_scale", scale)
        inputs = [f"{x}.unit", f"{name}.int8", f"{name}.int8_scale"]
        product = add("DynamicQuantizeMatMul", inputs, f"{y}.product", _DOMAIN)
        product = add("Mul", [product, f"{x}.scale"], f"{y}.unbiased" if bias else y)
        if bias:
            add("Add", [product, *bias], y)

    del graph.node[:]
    graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    return model.SerializeToString()


def _large_weight(node: onnx.NodeProto, weights: dict[str, onnx.TensorProto]) -> np.ndarray | None:
    """(inputs, outputs), if the node is a linear layer worth quantising."""
    if node.op_type not in ("MatMul", "Gemm") or node.input[1] not in weights:
        return None
    weight = numpy_helper.to_array(weights[node.input[1]])
    if any(option.name == "transB" and option.i for option in node.attribute):
        weight = weight.T
    suits = weight.ndim == 2 and min(weight.shape) >= _SMALLEST and len(weight) % _BLOCK == 0
    return weight if suits else None
