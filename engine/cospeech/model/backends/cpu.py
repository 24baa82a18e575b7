"""ONNX Runtime on the CPU."""

import numpy as np
import onnxruntime

from cospeech.model.backends.base import Feed, float_graph
from cospeech.model.bundle import STUDENT_INT8, Bundle


class CpuBackend:
    def __init__(self, bundle: Bundle, distilled: bool, threads: int, int8: bool = True) -> None:
        int8 = int8 and distilled and bundle.has(STUDENT_INT8)
        self.name = "cpu-int8" if int8 else "cpu-fp32"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Spinning would burn a core between a live stream's hops.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        graph = str(bundle.checked(STUDENT_INT8)) if int8 else float_graph(bundle, distilled)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def run(self, feed: Feed) -> np.ndarray:
        return self._session.run(None, feed)[0]
