"""Do the page's heavy work in another process, so that it never delays a pose.

The two sides speak msgpack over the child's standard input and output. A request is the name of a
function in jobs.py and its arguments. A reply is an error's text, or nil, and the result.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

import msgpack

from cospeech.errors import UserError

_LONGEST_JOB_SECONDS = 120.0


class Worker:
    """Any thread may call it. The process starts with the first job, and again after a crash."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Any = None
        self._replies: Any = None
        self._closed = False

    def do(self, job: str, *arguments: object) -> Any:
        with self._lock:
            if self._closed:
                raise UserError("cospeech is stopping; start it again")
            if not self._process or self._process.poll() is not None:
                self._start()
            timer = threading.Timer(_LONGEST_JOB_SECONDS, self._process.kill)
            timer.daemon = True
            timer.start()
            try:
                self._process.stdin.write(msgpack.packb([job, arguments]))
                self._process.stdin.flush()
                problem, result = next(self._replies)
            except (OSError, StopIteration) as error:
                self._stop()
                raise UserError("that crashed or took too long; see the terminal") from error
            finally:
                timer.cancel()
        if problem:
            raise UserError(problem)
        return result

    def close(self) -> None:
        self._closed = True
        if process := self._process:
            process.kill()  # This ends a job that holds the lock.
        with self._lock:
            self._stop()

    def _start(self) -> None:
        self._stop()
        self._process = subprocess.Popen(
            # -P keeps a file in the working folder from standing in for a package.
            [sys.executable, "-P", "-m", "cospeech.web.page.jobs"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # The engine needs the cores.
            start_new_session=True,  # Ctrl-C is the engine's alone to handle.
        )
        self._replies = msgpack.Unpacker(self._process.stdout.raw, max_buffer_size=0)

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:  # Leaving the block closes its pipes.
                process.kill()
