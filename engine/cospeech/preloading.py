"""Start sooner, by importing modules on one core while the model loads on another."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def importing_meanwhile(*modules: str) -> Iterator[None]:
    """ONNX Runtime frees the interpreter while it loads a graph, which takes as long as these do.

    A module that fails is left for its real import to report.
    """
    with ThreadPoolExecutor(1) as thread:
        for module in modules:
            thread.submit(import_module, module)
        yield
