"""ONNX Runtime on CUDA. Tensors stay bound on the GPU, and each shape is a CUDA graph."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
from onnxruntime import OrtValue

from cospeech.errors import UserError
from cospeech.model.backends.base import Feed, float_graph, output_shape, shapes
from cospeech.model.bundle import Bundle

PROVIDER = "CUDAExecutionProvider"
# In earlier releases, a run with one shape corrupts the Concat nodes of another shape's graph.
# https://github.com/microsoft/onnxruntime/pull/32121
_OLDEST = "1.30"
SWAP = (
    "pip uninstall -y onnxruntime onnxruntime-gpu; "
    f'pip install "onnxruntime-gpu[cuda,cudnn]>={_OLDEST}"'
)


class BoundSession:
    """Replaying a CUDA graph needs every tensor at the address where it was captured.

    ONNX Runtime keeps its captured graphs per thread, so every run is made on one thread of ours.
    """

    def __init__(self, session: onnxruntime.InferenceSession, device: str) -> None:
        self._session, self._device = session, device
        self._bound: dict[tuple, tuple] = {}
        self._thread = ThreadPoolExecutor(1, "cuda")

    def run(self, feed: Feed) -> np.ndarray:
        return self._thread.submit(self._run, feed).result()

    def _run(self, feed: Feed) -> np.ndarray:
        if (key := shapes(feed)) not in self._bound:
            self._bound[key] = self._bind(feed)
        inputs, output, binding, options = self._bound[key]
        for name, value in inputs.items():
            value.update_inplace(np.ascontiguousarray(feed[name]))
        self._session.run_with_iobinding(binding, options)
        return output.numpy().copy()

    def _bind(self, feed: Feed) -> tuple:
        def allocate(shape: tuple[int, ...], dtype: type) -> OrtValue:
            return OrtValue.ortvalue_from_shape_and_type(shape, dtype, self._device, 0)

        inputs = {name: allocate(array.shape, array.dtype.type) for name, array in feed.items()}
        output, binding = allocate(output_shape(feed), np.float32), self._session.io_binding()
        for name, value in inputs.items():
            binding.bind_ortvalue_input(name, value)
        binding.bind_ortvalue_output("motion", output)
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("gpu_graph_id", str(len(self._bound) + 1))
        return inputs, output, binding, options


class CudaBackend(BoundSession):
    name = "cuda"

    def __init__(self, bundle: Bundle, distilled: bool) -> None:
        from packaging.version import Version

        if PROVIDER not in onnxruntime.get_available_providers():
            raise UserError(f"this onnxruntime has no CUDA; run: {SWAP}")
        if Version(version := onnxruntime.__version__) < Version(_OLDEST):
            raise UserError(f"onnxruntime {version} gives wrong poses on CUDA; run: {SWAP}")
        onnxruntime.preload_dlls()
        graph, providers = float_graph(bundle, distilled), [(PROVIDER, {"enable_cuda_graph": "1"})]
        try:
            session = onnxruntime.InferenceSession(graph, providers=providers, enable_fallback=0)
        except Exception as error:  # Its errors share no narrower base class.
            raise UserError(f"CUDA did not start ({error!r}); run `cospeech doctor`") from error
        # It lists the provider even without its libraries, and then quietly takes the CPU.
        if session.get_providers()[0] != PROVIDER:
            raise UserError("CUDA's libraries did not load; install NVIDIA's driver and cuDNN")
        super().__init__(session, "cuda")
