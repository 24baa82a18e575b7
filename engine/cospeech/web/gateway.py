"""The web server's thread: the page's files at `/`, and the WebSocket at `/socket`."""

import asyncio
import logging
import socket
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

from websockets.asyncio.server import ServerConnection, serve

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.web.access import Access
from cospeech.web.door import Door
from cospeech.web.hub import EngineAddress, Handler, Hub
from cospeech.web.page_socket import Page
from cospeech.web.responses import File
from cospeech_client.wire import DEFAULT_AGENT

_PARTING_SECONDS = 0.5  # for the last poses, and for the pages to answer the close
_NOT_LISTENING = "This engine takes no requests here, so the page can only watch."
_KEYS_NEED_TOKEN = (
    "The engine takes requests only with keys, so the page can only watch. "
    "Set view_token to let it drive."
)

# websockets would log each request's headers, token and all, and a traceback for each spare
# connection that a browser leaves unused. This logger is outside the tree, and stays silent.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)

log = logging.getLogger(__name__)


class Gateway:
    """Serves on a thread of its own until it is closed. docs/web.md explains the arguments."""

    def __init__(
        self,
        publish: str,
        listen: str = "",
        *,
        access: Access | None = None,
        keys: Path | None = None,
        pose_keys: Path | None = None,
        agent: str = DEFAULT_AGENT,
        max_message_mb: int = Config.max_message_mb,
        files: Mapping[str, File] | None = None,
        requests: Mapping[str, Handler] | None = None,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        access, self._max_mb = access or Access(), max_message_mb
        # Keys keep out this machine's other users too. We must not lend ours to them.
        barred = _KEYS_NEED_TOKEN if (keys or pose_keys) and not access.token else ""
        barred = barred if listen else _NOT_LISTENING
        engine = EngineAddress(publish, listen, keys, pose_keys)
        with ExitStack() as stack:
            self._listener = stack.enter_context(_bind(access))
            hub = Hub(engine, barred, max_message_mb, requests or {}, info or {})
            self._hub = stack.enter_context(closing(hub))
            self._door = Door(hub, access, files or {}, agent)
            self._resources = stack.pop_all()
        host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(access.host, access.host)
        self.url = (
            f"http://{f'[{host}]' if ':' in host else host}:{self._listener.getsockname()[1]}"
        )
        self._connections: weakref.WeakSet[ServerConnection] = weakref.WeakSet()
        self._closing = asyncio.Event()
        self._loop = asyncio.SelectorEventLoop()  # Windows' default loop cannot watch ZeroMQ.
        self._thread = threading.Thread(target=self._run, name="gateway", daemon=True)
        self._thread.start()

    @classmethod
    def for_engine(cls, config: Config, publish: str, listen: str, **others: Any) -> Self:
        """For the engine that has these settings, and is bound to these addresses."""
        access = Access.of(config)
        if config.encrypt_poses and not access.token:
            raise UserError(
                "view would show the encrypted poses to anyone on this machine; set view_token"
            )
        return cls(
            publish,
            listen,
            access=access,
            keys=config.keys,
            pose_keys=config.keys if config.encrypt_poses else None,
            max_message_mb=config.max_message_mb,
            **others,
        )

    @property
    def pages(self) -> list[Page]:
        return [page for page in list(self._hub.pages) if page.open]

    @property
    def watch_only(self) -> str:
        """Why the pages' requests are not passed on to the engine, or an empty string."""
        return self._hub.watch_only

    def broadcast(self, topic: str, fields: Mapping[str, Any], droppable: bool = False) -> None:
        for page in self.pages:
            page.send(topic, fields, droppable)

    def close(self) -> None:
        with suppress(RuntimeError):  # It has closed already.
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        with self._resources:
            following = asyncio.create_task(self._hub.run())
            following.add_done_callback(self._stop_if_failed)
            server = await serve(
                self._door.admit,
                sock=self._listener,
                process_request=self._door.check,
                select_subprotocol=self._door.subprotocol,
                create_connection=self._new_connection,  # type: ignore[arg-type]
                compression=None,  # Floats barely shrink, and it would cost time for each page.
                server_header=None,
                open_timeout=60,  # These two cover sending a file over a slow link, too.
                close_timeout=60,
                ping_timeout=60,
                max_size=2 * self._max_mb * 2**20,  # As on ZeroMQ, less than this gets a reply.
                max_queue=4,
                logger=_SILENT,
            )
            await self._closing.wait()
            server.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(server.wait_closed(), _PARTING_SECONDS)
            for connection in self._connections:  # such as those that never sent a request
                if transport := getattr(connection, "transport", None):
                    transport.abort()
            tasks = [task for task in asyncio.all_tasks() if task is not asyncio.current_task()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _stop_if_failed(self, following: asyncio.Task[None]) -> None:
        """Pages must not be left with a state that is no longer kept up."""
        if not following.cancelled():
            log.error("The web server has stopped", exc_info=following.exception())
            self._closing.set()

    def _new_connection(self, *arguments: Any, **options: Any) -> ServerConnection:
        self._connections.add(connection := ServerConnection(*arguments, **options))
        return connection


def _bind(access: Access) -> socket.socket:
    family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
    try:
        listener = socket.create_server((access.host, access.port), family=family)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"the page's port {access.port} is in use or not allowed on {access.host!r}; "
            "close the program that holds it, or choose another port"
        ) from error
    # asyncio does this only for sockets of its own making. Without it, a pose can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
