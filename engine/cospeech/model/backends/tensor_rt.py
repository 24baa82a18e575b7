"""TensorRT 10 or 11. The student runs in the float16 of its graph, each shape as a CUDA graph."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import tensorrt as trt
from cuda.bindings import runtime as cudart

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.model import bundle as files
from cospeech.model.backends.base import (
    Feed,
    example_feed,
    float_graph,
    output_shape,
    planned_frames,
    shapes,
)
from cospeech.speech.hearing import WINDOW_FRAMES

_MOST_BATCH = 64
_LOGGER = trt.Logger(trt.Logger.ERROR)
_COPY = cudart.cudaMemcpyKind

log = logging.getLogger(__name__)


def _checked(result: tuple) -> Any:
    status, *values = result
    if status != cudart.cudaError_t.cudaSuccess:
        raise UserError(
            f"CUDA answered {status.name}; check the GPU and its driver with nvidia-smi"
        )
    return values[0] if values else None


class TensorRtBackend:
    name = "tensorrt"

    def __init__(self, bundle: files.Bundle, distilled: bool) -> None:
        plan = cached_engine(bundle, distilled).read_bytes()
        self._runtime = trt.Runtime(_LOGGER)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise UserError(f"TensorRT cannot load its engine; delete {_cache()} and try again")
        self._stream = _checked(cudart.cudaStreamCreate())
        self._captured: dict[tuple, tuple] = {}

    def run(self, feed: Feed) -> np.ndarray:
        if (batch := len(feed["seed"])) > _MOST_BATCH:
            parts = (slice(at, at + _MOST_BATCH) for at in range(0, batch, _MOST_BATCH))
            return np.concatenate([self.run({n: a[p] for n, a in feed.items()}) for p in parts])
        output = np.empty(output_shape(feed), np.float32)
        if (key := shapes(feed)) not in self._captured:
            self._captured[key] = self._capture(feed, output)
        _, addresses, graph = self._captured[key]
        for name, array in feed.items():
            host = np.ascontiguousarray(array)
            self._copy(addresses[name], host.ctypes.data, host.nbytes, _COPY.cudaMemcpyHostToDevice)
        _checked(cudart.cudaGraphLaunch(graph, self._stream))
        place = output.ctypes.data
        self._copy(place, addresses["motion"], output.nbytes, _COPY.cudaMemcpyDeviceToHost)
        _checked(cudart.cudaStreamSynchronize(self._stream))
        return output

    def _copy(self, target: int, source: int, size: int, kind: Any) -> None:
        _checked(cudart.cudaMemcpyAsync(target, source, size, kind, self._stream))

    def _capture(self, feed: Feed, output: np.ndarray) -> tuple:
        """A captured graph holds its context's memory, so each shape has a context of its own."""
        context, addresses = self._engine.create_execution_context(), {}
        for name, array in {**feed, "motion": output}.items():
            addresses[name] = _checked(cudart.cudaMalloc(array.nbytes))
            _checked(cudart.cudaMemset(addresses[name], 0, array.nbytes))
            context.set_tensor_address(name, addresses[name])
            if name in feed:
                context.set_input_shape(name, array.shape)
        # The first run after a change of shape does work that cannot be captured.
        if not context.execute_async_v3(int(self._stream)):
            raise UserError("TensorRT could not run the model; choose another backend")
        _checked(cudart.cudaStreamSynchronize(self._stream))
        mode = cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        _checked(cudart.cudaStreamBeginCapture(self._stream, mode))
        context.execute_async_v3(int(self._stream))
        graph = _checked(cudart.cudaStreamEndCapture(self._stream))
        return context, addresses, _checked(cudart.cudaGraphInstantiate(graph, 0))


def _cache() -> Path:
    return platformdirs.user_cache_path("cospeech") / "tensorrt"


def cached_engine(bundle: files.Bundle, distilled: bool) -> Path:
    """Built on first use. An engine holds only for one model, GPU and TensorRT release."""
    gpu = _checked(cudart.cudaGetDeviceProperties(_checked(cudart.cudaGetDevice())))
    half = distilled and bundle.has(files.STUDENT_FP16)
    graph = str(bundle.checked(files.STUDENT_FP16)) if half else float_graph(bundle, distilled)
    key = repr(
        (bundle.manifest.checksums, Path(graph).name, _sizes(bundle), gpu.name, trt.__version__)
    )
    path = _cache() / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.engine"
    if not path.exists():
        log.info("Building a TensorRT engine. This is done once, and can take minutes.")
        with written_whole(path) as scratch:
            scratch.write_bytes(_build(graph, bundle, distilled))
    return path


def _sizes(bundle: files.Bundle) -> list[tuple[int, int]]:
    """The smallest, usual and largest (batch, frames) that an engine must take."""
    # A window that starts inside a token also plans that token's earlier frames.
    longest = planned_frames(bundle, WINDOW_FRAMES + bundle.codec.token_frames - 1)
    return [(1, planned_frames(bundle, 1)), (1, WINDOW_FRAMES), (_MOST_BATCH, longest)]


def _build(graph: str, bundle: files.Bundle, distilled: bool) -> bytes:
    builder = trt.Builder(_LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _LOGGER)
    if not parser.parse_from_file(graph):
        raise UserError(f"TensorRT cannot read {graph} ({parser.get_error(0)}); upgrade it")
    feeds = [example_feed(bundle, distilled, *size) for size in _sizes(bundle)]
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    for name in feeds[0]:
        profile.set_shape(name, *(feed[name].shape for feed in feeds))
    config.add_optimization_profile(profile)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise UserError("TensorRT could not build an engine; choose another backend")
    return bytes(plan)
