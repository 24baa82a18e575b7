"""ONNX Runtime on the CPU."""

import numpy as np

from cospeech.errors import UserError
from cospeech.model.backends.base import Feed, float_graph
from cospeech.model.bundle import STUDENT_INT8, Bundle
from cospeech.onnx_session import cpu_session


class CpuBackend:
    def __init__(self, bundle: Bundle, distilled: bool, threads: int, int8: bool = False) -> None:
        if int8 and not (distilled and bundle.has(STUDENT_INT8)):
            raise UserError("only a wide, distilled model has an int8 graph; choose cpu")
        self.name = "cpu-int8" if int8 else "cpu"
        graph = str(bundle.checked(STUDENT_INT8)) if int8 else float_graph(bundle, distilled)
        self._session = cpu_session(graph, threads)

    def run(self, feed: Feed) -> np.ndarray:
        return self._session.run(None, feed)[0]
