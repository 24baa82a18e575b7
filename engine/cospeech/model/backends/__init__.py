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
from cospeech.model.bundle import STUDENT_INT8, Bundle

_AGREEMENT = 0.05  # the most that a backend may differ from the CPU's float32, relative
_MARGIN = 1.25  # how much faster a rival must be, so that a near tie cannot change between runs

log = logging.getLogger(__name__)


def open_backend(name: str, bundle: Bundle, distilled: bool, threads: int) -> Backend:
    """A backend that is asked for by name either runs or raises; only "auto" falls back."""
    match name:
        case "auto":
            return _fastest(bundle, distilled, threads)
        case "cpu" | "cpu-int8":
            return CpuBackend(bundle, distilled, threads, int8=name == "cpu-int8")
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
    present = {
        "cpu-int8": distilled and bundle.has(STUDENT_INT8),  # slower than float32 on some CPUs
        "cuda": PROVIDER in onnxruntime.get_available_providers(),
        "tensorrt": find_spec("tensorrt"),
    }
    best: Backend = CpuBackend(bundle, distilled, threads)
    for name in filter(present.get, present):
        try:
            rival = open_backend(name, bundle, distilled, threads)
            if not (error := error_of(rival, bundle, distilled)) < _AGREEMENT:
                raise UserError(f"it differs from the CPU by {error:.2g}")
            if _MARGIN * seconds_of(rival, bundle, distilled) < seconds_of(best, bundle, distilled):
                best = rival
        except Exception as reason:  # GPU libraries fail in many ways, none of which is fatal here.
            log.info("Not using %s: %s", name, reason)
    return best


def error_of(backend: Backend, bundle: Bundle, distilled: bool) -> float:
    """Against the CPU's float32, which export has checked against PyTorch."""
    feed, exact = example_feed(bundle, distilled), CpuBackend(bundle, distilled, 1)
    return relative_error(backend.run(feed), exact.run(feed))


def seconds_of(backend: Backend, bundle: Bundle, distilled: bool) -> float:
    """For one window, at best."""
    run = partial(backend.run, example_feed(bundle, distilled))
    return min(timeit.repeat(run, number=1, repeat=3))
