"""A viser server that other web pages cannot watch and no client can publish."""

import logging
import re
import threading
from http import HTTPStatus
from typing import Any

import viser
import websockets.asyncio.server as websocket_server
from websockets.http11 import Request, Response

from cospeech.errors import UserError

HOST = "127.0.0.1"
# Any port is allowed, because SSH may forward the page from another.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_starting = threading.Lock()

log = logging.getLogger(__name__)


def _is_allowed(request: Request) -> bool:
    host = ",".join(request.headers.get_all("Host"))
    return (
        # A web site can point its own name at this machine, and then counts as the same origin.
        _LOOPBACK_HOST.fullmatch(host) is not None
        # A browser names the page that opens a socket. Other programs name none.
        and request.headers.get_all("Origin") in ([], [f"http://{host}"])
        # A query can make viser's page obey another server, which could run scripts in it.
        and "?" not in request.path
    )


class PrivateServer(viser.ViserServer):
    def __init__(self, port: int) -> None:
        guarded = threading.Event()

        def guarded_serve(handler: Any, *address: Any, **options: Any) -> Any:
            if handler.__module__.startswith("viser."):
                serve_page = options["process_request"]

                def check(connection: Any, request: Request) -> Response | None:
                    if _is_allowed(request):
                        return serve_page(connection, request)
                    cure = f"Open the viewer as http://{HOST}:{connection.local_address[1]}\n"
                    return connection.respond(HTTPStatus.FORBIDDEN, cure)

                options["process_request"] = check
                guarded.set()
            return serve(handler, *address, **options)

        # viser has no hook for requests, so its one call to `serve` is wrapped while it starts.
        with _starting:
            serve = websocket_server.serve
            vars(websocket_server)["serve"] = guarded_serve
            try:
                super().__init__(HOST, port, label="cospeech", verbose=False)
            finally:
                vars(websocket_server)["serve"] = serve
        if not guarded.is_set():
            self.stop()
            raise UserError('this viser cannot be kept private; run: pip install "viser==1.1.*"')

    def request_share_url(self, verbose: bool = True) -> None:
        """viser calls this for any client that asks, and would open a public tunnel."""
        log.warning("Refused a request to share the viewer on the internet")
