"""Ways to run a bundle's graphs, and the choice between them."""

import logging
import timeit
from functools import partial
from importlib.util import find_spec

import onnxruntime

from cospeech.config import BACKENDS
from cospeech.errors import UserError, needs_extra
from cospeech.model.backends.base import Backend, example_feed, relative_error
from cospeech.model.backends.cpu import CpuBackend
from cospeech.model.backends.cuda import PROVIDER, CudaBackend
from cospeech.model.bundle import Bundle

_AGREEMENT = 0.05  # the most that a backend may differ from the CPU's float32, relative

log = logging.getLogger(__name__)


def open_backend(name: str, bundle: Bundle, distilled: bool, threads: int) -> Backend:
    """A backend that is asked for by name either runs or raises; only "auto" falls back."""
    match name:
        case "auto":
            return _fastest(bundle, distilled, threads)
        case "cpu" | "cpu-fp32":
            return CpuBackend(bundle, distilled, threads, int8=name == "cpu")
        case "cuda":
            return CudaBackend(bundle, distilled)
        case "tensorrt":
            with needs_extra("gpu"):
                from cospeech.model.backends.tensor_rt import TensorRtBackend
            return TensorRtBackend(bundle, distilled)
        case "torch":
            with needs_extra("train"):
                from cospeech_training.model.torch_backend import TorchBackend
            return TorchBackend(bundle, distilled)
    raise UserError(f"there is no backend {name!r}; choose from {', '.join(BACKENDS)}")


def _fastest(bundle: Bundle, distilled: bool, threads: int) -> Backend:
    installed = {
        "cuda": PROVIDER in onnxruntime.get_available_providers(),
        "tensorrt": find_spec("tensorrt"),
    }
    working: list[Backend] = [CpuBackend(bundle, distilled, threads)]
    if not any(installed.values()):
        return working[0]
    for name in filter(installed.get, installed):
        try:
            backend = open_backend(name, bundle, distilled, threads)
            if not (error := error_of(backend, bundle, distilled)) < _AGREEMENT:
                raise UserError(f"it differs from the CPU by {error:.2g}")
            working.append(backend)
        except Exception as reason:  # GPU libraries fail in many ways, none of which is fatal here.
            log.info("Not using %s: %s", name, reason)
    return min(working, key=lambda backend: seconds_of(backend, bundle, distilled))


def error_of(backend: Backend, bundle: Bundle, distilled: bool) -> float:
    """Against the CPU's float32, which export has checked against PyTorch."""
    feed, exact = example_feed(bundle, distilled), CpuBackend(bundle, distilled, 1, int8=False)
    return relative_error(backend.run(feed), exact.run(feed))


def seconds_of(backend: Backend, bundle: Bundle, distilled: bool) -> float:
    """For one window, at best."""
    run = partial(backend.run, example_feed(bundle, distilled))
    return min(timeit.repeat(run, number=1, repeat=5))
