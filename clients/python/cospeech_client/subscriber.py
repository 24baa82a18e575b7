"""Receive one agent's poses."""

import time
from collections.abc import Iterator
from typing import Self

import zmq

from cospeech_client import wire


class Subscriber:
    """Iterate over it for poses. `skeleton` is set before the first one is given out."""

    def __init__(self, address: str = wire.POSE_ADDRESS, agent: str = wire.DEFAULT_AGENT) -> None:
        self.skeleton: wire.Skeleton | None = None
        self._skeleton_topic = wire.topic("skeleton", agent)
        self._socket = zmq.Context.instance().socket(zmq.SUB)
        self._socket.linger = 0
        self._socket.subscribe(self._skeleton_topic)
        self._socket.subscribe(wire.topic("pose", agent))
        self._socket.connect(address)

    def receive(self, timeout: float) -> wire.Pose | None:
        """The next pose, or None if `timeout` seconds pass without one."""
        deadline = time.monotonic() + timeout
        while self._socket.poll(max(0, round(1000 * (deadline - time.monotonic())))):
            topic, payload = self._socket.recv_multipart()
            if topic == self._skeleton_topic:
                self.skeleton = wire.decode_skeleton(payload)
            elif self.skeleton is not None:
                return wire.decode_pose(payload)
        return None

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
