"""Share a list of jobs between this process and helper processes on the other cores.

The two sides exchange pickles over a helper's standard input and output. Helpers only save time.
If one fails in any way, its job is done again here, so an error is raised as it is without them.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")
_Reply = tuple[Any, list[logging.LogRecord]] | None  # a result and its log; None after a failure
_Task = tuple[Any, Future[_Reply]]


def shared_out(
    work: Callable[[Job], Result], jobs: Sequence[Job], helpers: int
) -> Iterator[Result]:
    """`map(work, jobs)`. Each helper gets a pickled copy of `work`. Close this to stop them."""
    unreported: deque[_Task] = deque((job, Future()) for job in jobs)
    untaken = unreported.copy()
    with ExitStack() as running:
        copy = pickle.dumps(work)
        for _ in range(helpers):
            running.enter_context(_helping(copy, untaken))
        running.callback(untaken.clear)
        while unreported:
            if not unreported[0][1].done() and (task := _take(untaken)):
                task[1].set_result((work(task[0]), []))
                continue
            job, reply = unreported.popleft()
            result, records = reply.result() or (work(job), [])
            for record in records:
                logging.getLogger(record.name).handle(record)
            yield result


def _take(tasks: deque[_Task]) -> _Task | None:
    try:
        return tasks.popleft()
    except IndexError:
        return None


@contextmanager
def _helping(work: bytes, tasks: deque[_Task]) -> Iterator[None]:
    """A helper, and the thread that hands it tasks."""
    process = subprocess.Popen(
        # -P keeps a file in the working folder from standing in for a package.
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # Its progress bars would overwrite ours.
        start_new_session=True,  # so that Ctrl-C is ours alone to handle
    )
    thread = Thread(target=_hand_out, args=(process, work, tasks))
    try:
        thread.start()
        yield
    finally:
        process.terminate()
        thread.join()


def _hand_out(process: Any, work: bytes, tasks: deque[_Task]) -> None:
    def ask(request: bytes) -> Any:
        process.stdin.write(request)
        process.stdin.flush()
        return pickle.load(process.stdout)

    task = None
    with suppress(OSError, EOFError, pickle.UnpicklingError), process:
        try:
            ask(work)  # It answers once it has started, so no task waits for that.
            while task := _take(tasks):
                task[1].set_result(ask(pickle.dumps(task[0])))
        finally:
            if task and not task[1].done():
                task[1].set_result(None)


def _help() -> None:
    """The helper's side. It ends with an error when its input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions to keep it away.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # This clears away a half-written file.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may get among the replies.
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.getLogger().addHandler(QueueHandler(records))
    logging.getLogger("cospeech").setLevel(logging.INFO)
    work, result = pickle.load(sys.stdin.buffer), None
    while True:
        pickle.dump((result, [records.get() for _ in range(records.qsize())]), replies)
        replies.flush()
        result = work(pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    _help()
