"""Receive one agent's poses."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import zmq

from cospeech_client import wire
from cospeech_client.sockets import open_socket

if TYPE_CHECKING:
    from typing_extensions import Self


class Subscriber:
    """Iterate over it for poses. `skeleton` is set before the first one is given out.

    `on_event` is called while poses are being received. `keys` is a folder from `cospeech keys`.
    """

    def __init__(
        self,
        address: str = wire.POSE_ADDRESS,
        agent: str = wire.DEFAULT_AGENT,
        *,
        on_event: Callable[[wire.Event], object] = lambda event: None,
        keys: Path | str | None = None,
    ) -> None:
        self.skeleton: wire.Skeleton | None = None
        self._on_event = on_event
        self._skeleton_topic = wire.topic("skeleton", agent)
        self._event_topic = wire.topic("event", agent)
        self._socket = open_socket(zmq.SUB, keys)
        for topic in (self._skeleton_topic, self._event_topic, wire.topic("pose", agent)):
            self._socket.subscribe(topic)
        self._socket.connect(address)

    def receive(self, timeout: float) -> wire.Pose | None:
        """The next pose, or None if `timeout` seconds pass without one."""
        deadline = time.monotonic() + timeout
        while self._wait_for_message(deadline - time.monotonic()):
            topic, payload = self._socket.recv_multipart()
            if topic == self._skeleton_topic:
                self.skeleton = wire.decode_skeleton(payload)
            elif topic == self._event_topic:
                self._on_event(wire.decode_event(payload))
            elif self.skeleton is not None:
                return wire.decode_pose(payload)
        return None

    def _wait_for_message(self, seconds: float) -> bool:
        return bool(self._socket.poll(max(0, round(1000 * seconds))))

    def __iter__(self) -> Iterator[wire.Pose]:
        while True:
            # Short waits, because Windows holds Ctrl-C back until a poll returns.
            if pose := self.receive(0.2):
                yield pose

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
