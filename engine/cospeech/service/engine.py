"""The engine inside your own program."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import Self

from cospeech.config import Config
from cospeech.service.server import Server
from cospeech_client import Client, Event, Subscriber
from cospeech_client.wire import DEFAULT_AGENT


class Engine:
    """`cospeech run` on a thread, until the `with` block ends.

    `source` stands in for the configuration's, so that the microphone opens only when asked for.
    """

    def __init__(self, config: Config | None = None, *, source: str | Path = "socket") -> None:
        self._config = replace(config or Config(), source=source)
        self._server = Server(self._config)
        self.publish: str = self._server.sockets.pose_address
        self.listen: str = self._server.sockets.speech_address
        try:
            self.url: str = self._server.open_page() if self._config.view else ""
        except BaseException:
            self._server.close()
            raise
        self._outcome: Future[None] = Future()
        Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            with self._server:
                self._server.run()
        except Exception as error:
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(None)

    def client(self, agent: str = DEFAULT_AGENT) -> Client:
        return Client(self.listen, agent, keys=self._config.keys)

    def subscriber(
        self, agent: str = DEFAULT_AGENT, on_event: Callable[[Event], object] = lambda event: None
    ) -> Subscriber:
        keys = self._config.keys if self._config.encrypt_poses else None
        return Subscriber(self.publish, agent, on_event=on_event, keys=keys)

    def close(self) -> None:
        """Raises the error that stopped the engine, if one did."""
        self._server.stop()
        self._outcome.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
