"""Ways to run a bundle's graphs, and the choice between them."""

import logging
import timeit
from functools import partial
from importlib.metadata import entry_points
from importlib.util import find_spec

import numpy as np
import onnxruntime

from cospeech.choices import BACKENDS
from cospeech.errors import UserError, needs_extra
from cospeech.model.backends.base import Backend, example_feed, planned_frames, relative_error
from cospeech.model.backends.cpu import CpuBackend
from cospeech.model.backends.cuda import PROVIDER, CudaBackend
from cospeech.model.bundle import STUDENT_INT8, Bundle
from cospeech.speech.hearing import WINDOW_FRAMES

GRAPH_CAPTURING = ("cuda", "tensorrt", "torch-cuda")  # backends that capture each new shape
_AGREEMENT = 0.05  # the most that a backend may differ from the CPU's float32, relative
_MARGIN = 1.25  # how much faster a rival must be, so that a near tie cannot change between runs

log = logging.getLogger(__name__)


def open_backend(
    name: str, bundle: Bundle, distilled: bool, threads: int, frames: int = WINDOW_FRAMES
) -> Backend:
    """A backend that is asked for by name either runs or raises; only "auto" falls back.

    "auto" takes the backend that is fastest at a step that plans `frames` frames.
    """
    match name:
        case "auto":
            return _fastest(bundle, distilled, threads, planned_frames(bundle, frames))
        case "cpu" | "cpu-int8":
            return CpuBackend(bundle, distilled, threads, int8=name == "cpu-int8")
        case "cuda":
            return CudaBackend(bundle, distilled)
        case "tensorrt":
            with needs_extra("gpu"):
                from cospeech.model.backends.tensor_rt import TensorRtBackend
            return TensorRtBackend(bundle, distilled)
        case "torch":
            # The training package offers it as an entry point, so the engine need not import it.
            for offered in entry_points(group="cospeech.backends", name=name):
                with needs_extra("train"):
                    return offered.load()(bundle, distilled)
            raise UserError('the torch backend is not registered; run: pip install ".[train]"')
    raise UserError(f"there is no backend {name!r}; choose from {', '.join(BACKENDS)}")


def _fastest(bundle: Bundle, distilled: bool, threads: int, frames: int) -> Backend:
    present = {
        "cpu-int8": distilled and bundle.has(STUDENT_INT8),  # slower than float32 on some CPUs
        "cuda": PROVIDER in onnxruntime.get_available_providers(),
        "tensorrt": find_spec("tensorrt"),
    }
    best: Backend = CpuBackend(bundle, distilled, threads)
    job = bundle, distilled, frames
    for name in filter(present.get, present):
        try:
            rival = open_backend(name, bundle, distilled, threads)
            if not (error := error_of(rival, *job)) < _AGREEMENT:
                raise UserError(f"it differs from the CPU by {error:.2g}")
            if _MARGIN * seconds_of(rival, *job) < seconds_of(best, *job):
                best = rival
        except Exception as reason:  # GPU libraries fail in many ways, none of which is fatal here.
            log.info("Not using %s: %s", name, reason)
    return best


def error_of(
    backend: Backend, bundle: Bundle, distilled: bool, frames: int = WINDOW_FRAMES
) -> float:
    """The worst relative error against the CPU's float32, which export checked against PyTorch.

    Shapes run in the order A, B, A, because running one shape can corrupt another's CUDA graph.
    """
    first, other = (example_feed(bundle, distilled, batch, frames) for batch in (1, 2))
    again = {name: array[1:] for name, array in other.items()}  # new values expose a stale output
    exact = CpuBackend(bundle, distilled, 1)
    errors = [relative_error(backend.run(feed), exact.run(feed)) for feed in (first, other, again)]
    return float(np.max(errors))  # Python's own max can pass over a NaN.


def seconds_of(
    backend: Backend, bundle: Bundle, distilled: bool, frames: int = WINDOW_FRAMES
) -> float:
    """The shortest of a few runs that each plan `frames` frames for one stream."""
    run = partial(backend.run, example_feed(bundle, distilled, 1, frames))
    # Short steps are cheap and their timings are noisy, so they get more runs.
    return min(timeit.repeat(run, number=1, repeat=3 if frames >= WINDOW_FRAMES else 15))
