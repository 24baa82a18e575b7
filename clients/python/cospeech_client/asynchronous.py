"""The client and the subscriber for asyncio.

Each does its waiting on a thread of its own, with the blocking class's code. So they work with any
event loop, including Windows' default one, on which pyzmq's asyncio sockets do not.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from cospeech_client import wire
from cospeech_client.client import Client, Utterance
from cospeech_client.subscriber import Subscriber

if TYPE_CHECKING:
    from typing_extensions import Self

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_LONGEST_POLL = 0.1  # seconds for which a cancelled `receive` can keep the thread


class _Worker:
    """A thread that does jobs in order, and closes a socket last."""

    def __init__(self, close: Callable[[], None]) -> None:
        self._thread = ThreadPoolExecutor(1, "cospeech_client")
        self._close = close
        self.closing: Future[None] | None = None

    def start(self, job: Callable[[], _Result]) -> asyncio.Future[_Result]:
        """If the result is cancelled before the job's turn, the job is not done."""
        if self.closing:
            raise RuntimeError("this connection to the engine is closed; make a new one")
        return asyncio.wrap_future(self._thread.submit(job))

    async def close(self) -> None:
        """The socket is closed even if this wait is cancelled."""
        if not self.closing:
            self.closing = self._thread.submit(self._close)
            self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(self.closing))


class _ThreadedClient(Client):
    """A client whose calls are made by tasks, and run on its worker."""

    def __init__(self, address: str, agent: str, keys: Path | str | None, timeout: float) -> None:
        super().__init__(address, agent, keys=keys, timeout=timeout)
        self.worker = _Worker(self.close)
        self._running_until = 0.0  # the deadline of the call that is running
        self._running_is_cancelled: Callable[[], bool] = lambda: False

    def start(self, call: Callable[[], _Result]) -> asyncio.Future[_Result]:
        # Time in the queue counts, or an engine that starts later would get stale requests.
        deadline = time.perf_counter() + self.timeout
        results: list[asyncio.Future[_Result]] = []  # The job may begin before its result exists.

        def job() -> _Result:
            self._running_until = deadline
            self._running_is_cancelled = lambda: any(result.cancelled() for result in results)
            return call()

        results.append(self.worker.start(job))
        return results[0]

    def _deadline(self) -> float:
        return self._running_until

    def _is_wanted(self) -> bool:
        return not self._running_is_cancelled()


def _awaitable(
    method: Callable[Concatenate[Any, _Arguments], _Result],
) -> Callable[Concatenate[Any, _Arguments], Coroutine[Any, Any, _Result]]:
    """A blocking class's method, as a coroutine with the same arguments."""

    @wraps(method)
    async def call(self: Any, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return await self._client.start(partial(method, self._blocking, *args, **kwargs))

    return call


class AsyncClient:
    """A `Client` whose calls are awaited. Tasks may share it, and calls run in the order made.

    A cancelled call returns at once. If it had not been sent, it never is. If it had, it takes
    effect in full, so an utterance's later chunks still follow on.
    """

    def __init__(
        self,
        address: str = wire.SPEECH_ADDRESS,
        agent: str = wire.DEFAULT_AGENT,
        *,
        keys: Path | str | None = None,
        timeout: float = 10.0,
    ) -> None:
        self._client = self._blocking = _ThreadedClient(address, agent, keys, timeout)

    audio = _awaitable(Client.audio)
    hear = _awaitable(Client.hear)
    think = _awaitable(Client.think)
    words = _awaitable(Client.words)
    say = _awaitable(Client.say)
    interrupt = _awaitable(Client.interrupt)
    set_style = _awaitable(Client.set_style)
    posture = _awaitable(Client.posture)
    body = _awaitable(Client.body)
    look = _awaitable(Client.look)
    gesture = _awaitable(Client.gesture)
    create = _awaitable(Client.create)
    remove = _awaitable(Client.remove)
    status = _awaitable(Client.status)
    request = _awaitable(Client.request)

    def utterance(self, rate: int) -> AsyncUtterance:
        """Queue an utterance that comes in chunks. Use it in an `async with` block."""
        return AsyncUtterance(self._client, rate)

    @property
    def address(self) -> str:
        return self._client.address

    @property
    def agent(self) -> str:
        return self._client.agent

    @property
    def connections_lost(self) -> int:
        return self._client.connections_lost

    @property
    def timeout(self) -> float:
        return self._client.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        self._client.timeout = seconds

    async def close(self) -> None:
        """Calls that were made before this are finished first."""
        await self._client.worker.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncUtterance:
    """An `Utterance` whose `push` is awaited. Leaving the block ends it, also on cancellation."""

    def __init__(self, client: _ThreadedClient, rate: int) -> None:
        self._client, self._blocking = client, client.utterance(rate)
        self.name = self._blocking.name

    push = _awaitable(Utterance.push)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and self._client.worker.closing:
            return  # Another error here would hide the first.
        ending = self._client.start(self._blocking.__exit__)
        # Nobody may be left to await it, and asyncio would then log its error as unhandled.
        ending.add_done_callback(lambda done: done.cancelled() or done.exception())
        if kind is not asyncio.CancelledError:
            await asyncio.shield(ending)


class AsyncSubscriber:
    """A `Subscriber` for `async for`. `on_event` is a plain function, called on the event loop.

    A cancelled `receive` loses no pose. Tasks may share it, and each pose goes to one of them.
    """

    def __init__(
        self,
        address: str = wire.POSE_ADDRESS,
        agent: str = wire.DEFAULT_AGENT,
        *,
        on_event: Callable[[wire.Event], object] = lambda event: None,
        keys: Path | str | None = None,
    ) -> None:
        self._blocking = Subscriber(address, agent, on_event=on_event, keys=keys)
        self._worker = _Worker(self._blocking.close)
        self._turn = asyncio.Lock()

    @property
    def skeleton(self) -> wire.Skeleton | None:
        return self._blocking.skeleton

    async def receive(self, timeout: float) -> wire.Pose | None:
        """The next pose, or None if `timeout` seconds pass without one or it is closed."""
        deadline = time.monotonic() + timeout
        while True:
            async with self._turn:
                if self._worker.closing:
                    return None
                seconds = min(deadline - time.monotonic(), _LONGEST_POLL)
                # The thread only waits. Messages are read here, where nothing can cancel it.
                await self._worker.start(partial(self._blocking._wait_for_message, seconds))
                pose = None if self._worker.closing else self._blocking.receive(0)
            if pose or time.monotonic() >= deadline:
                return pose

    async def __aiter__(self) -> AsyncIterator[wire.Pose]:
        """It ends when the subscriber is closed."""
        while pose := await self.receive(float("inf")):
            yield pose

    async def close(self) -> None:
        await self._worker.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
