"""Work done in another process, so that no delay, hang or crash in it touches a pose.

The two sides speak msgpack over the child's standard input and output. The child's first message
is nil when it is ready, or the reason why it cannot work. After that it answers each request once.
"""

import io
import logging
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import msgpack

from cospeech.errors import UserError

_LOADING_SECONDS = 300.0  # Vosk's large models take minutes.
_RESTART_SECONDS = 1.0
_MOST_FAILED_STARTS = 5  # in a row; a model too large for the memory would be killed every time

log = logging.getLogger(__name__)


class Child:
    """`supervise` and `ask` wait, so they belong to a thread of their own. The rest never waits."""

    def __init__(self, name: str) -> None:
        self.state = "starting"  # then "running"; "off" once it is closed or given up
        self._name = name
        self._process: Any = None
        self._replies: Any = None
        self._hung_at = math.inf
        self._closed = threading.Event()

    def supervise(self, module: str, arguments: list[str], step: Callable[[], None]) -> None:
        """Run a module, and call `step` over and over while it lives. Restart it when it dies."""
        failed_starts = 0
        while not self._closed.is_set():
            try:
                with subprocess.Popen(
                    # -P keeps a file in the working folder from standing in for a package.
                    [sys.executable, "-P", "-m", module, *arguments],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # The engine needs the cores.
                    start_new_session=True,  # so that Ctrl-C is the engine's alone to handle
                ) as self._process:
                    self._replies = msgpack.Unpacker(self._process.stdout.raw)
                    self._hung_at = time.perf_counter() + _LOADING_SECONDS
                    if problem := next(self._replies):
                        raise UserError(problem)
                    self.state, self._hung_at = "running", math.inf
                    while not self._closed.is_set():
                        step()
            except UserError as error:
                log.warning("No words, only audio: %s", error)
                break
            except (OSError, StopIteration):
                failed_starts = 0 if self.state == "running" else failed_starts + 1
                self.state, self._hung_at = "starting", math.inf
                if self._closed.wait(_RESTART_SECONDS):
                    break
                if failed_starts == _MOST_FAILED_STARTS:
                    log.warning("No words, only audio: the %s does not start", self._name)
                    break
                log.warning("The %s hung or crashed; starting it again", self._name)
        self.state = "off"

    def ask(self, request: object, seconds: float) -> Any:
        """For `step` to call. After `seconds` with no answer, the child counts as hung."""
        self._hung_at = time.perf_counter() + seconds
        self._process.stdin.write(msgpack.packb(request, unicode_errors="replace"))
        self._process.stdin.flush()
        reply = next(self._replies)
        self._hung_at = math.inf
        return reply

    def kill_if_hung(self) -> None:
        if time.perf_counter() > self._hung_at:
            self._kill()

    def close(self) -> None:
        self._closed.set()
        self._kill()

    def _kill(self) -> None:
        self._hung_at = math.inf
        if self._process:
            self._process.kill()


def serve(load: Callable[[], Callable[..., object]]) -> None:
    """The child's side. `load` returns the function that answers requests, until input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no sessions to keep it away.

    def reply(value: object) -> None:
        sys.stdout.buffer.write(msgpack.packb(value))
        sys.stdout.buffer.flush()

    try:
        answer = load()
    except UserError as error:
        return reply(str(error))
    reply(None)
    with io.FileIO(sys.stdin.fileno()) as requests:  # unbuffered, so a read returns what there is
        for request in msgpack.Unpacker(requests):
            reply(answer(*request))
