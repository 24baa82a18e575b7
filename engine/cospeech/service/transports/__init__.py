"""How messages reach an engine and leave it."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol


class Incoming(NamedTuple):
    payload: bytes | memoryview  # a msgpack map
    reply: Callable[[dict[str, Any]], None]
    timeout: float = math.inf  # seconds that its sender will wait


class Transport(Protocol):
    def wait(self, seconds: float) -> None:
        """Sleep for that long, or until something arrives."""

    def rest(self, seconds: float) -> None:
        """Sleep for that long, whatever arrives."""

    def subscriptions(self) -> Iterator[bytes]:
        """The topics that new subscribers have asked for."""

    def requests(self) -> Iterator[Incoming]:
        """Those that have arrived. The caller may stop early, and gets the rest next time."""

    def publish(self, message: list[bytes]) -> None:
        """Send a topic and its body to the subscribers, without waiting for any of them."""
