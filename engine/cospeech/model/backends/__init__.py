"""Ways to run a bundle's graphs."""

from cospeech.model.backends.base import Backend
from cospeech.model.backends.cpu import CpuBackend
from cospeech.model.bundle import Bundle


def open_backend(name: str, bundle: Bundle, distilled: bool, threads: int) -> Backend:
    return CpuBackend(bundle, distilled, threads, int8=name != "cpu-fp32")
