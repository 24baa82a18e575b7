"""Worker processes that never outlive the command that started them."""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from cospeech.errors import UserError


@contextmanager
def worker_pool(workers: int | None) -> Iterator[ProcessPoolExecutor]:
    # They are spawned, because ONNX Runtime's threads do not survive a fork.
    context = multiprocessing.get_context("spawn")
    try:
        with ProcessPoolExecutor(workers, context, _follow_parent) as pool:
            yield pool
    except BrokenProcessPool as error:
        raise UserError(
            "a worker was killed, perhaps for lack of memory; run this again with fewer --workers"
        ) from error


def _follow_parent() -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
