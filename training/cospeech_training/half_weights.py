"""Store an ONNX graph's weights in float16, which halves its file."""

import numpy as np
import onnx
from onnx import numpy_helper


def store_as_halves(graph: onnx.GraphProto, larger_than: int = 0) -> None:
    """Only tensors of over `larger_than` values. ONNX Runtime widens them again as it loads."""
    for weights in graph.initializer:
        name, values = weights.name, numpy_helper.to_array(weights)
        if values.dtype == np.float32 and values.size > larger_than:
            weights.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
