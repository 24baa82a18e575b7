"""Decide what becomes of each HTTP request: a refusal, a file or a WebSocket."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import parse_qs, unquote

from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response
from websockets.typing import Subprotocol

from cospeech.errors import UserError
from cospeech.web import monitoring
from cospeech.web.access import Access, subprotocols
from cospeech.web.hub import Hub, checked_agent
from cospeech.web.responses import BUILD_COMMAND, File, built_files, file_response, text_response

MAX_PAGES = 512
_SUBPROTOCOL = Subprotocol("cospeech")
_NO_TOKEN = "The token is missing or wrong. Add #token=... to the page's address."
_NO_TOKEN_CODE = 4401
_MOST_LOGGED = 32  # different refusals, so that a hostile site cannot fill the log

log = logging.getLogger(__name__)


class Door:
    def __init__(self, hub: Hub, access: Access, files: Mapping[str, File], agent: str) -> None:
        self._hub, self._access, self._files, self._agent = hub, access, files, checked_agent(agent)
        self._built = built_files()
        self._logged: set[str] = set()

    async def check(self, _: ServerConnection, request: Request) -> Response | None:
        """None lets the WebSocket's handshake go on."""
        if request.path == "/health":  # It tells nothing else, and probes send any Host.
            return await monitoring.health(self._hub)
        if problem := self._access.refusal(request.headers):
            self._log_once(problem)
            return text_response(HTTPStatus.FORBIDDEN, f"Refused: {problem}")
        path = unquote(request.path.partition("?")[0])
        try:
            return (
                self._check_socket(request)
                if path == "/socket"
                else await self._file(path, request)
            )
        except UserError as error:
            return text_response(HTTPStatus.BAD_REQUEST, str(error))
        except Exception:
            log.exception("Serving %a failed", path)
            return text_response(HTTPStatus.INTERNAL_SERVER_ERROR, "That failed; see the log.")

    def subprotocol(self, _: ServerConnection, offered: Sequence[str]) -> Subprotocol | None:
        return _SUBPROTOCOL if _SUBPROTOCOL in offered else None

    async def admit(self, connection: ServerConnection) -> None:
        assert connection.request
        if not self._access.has_token(connection.request.headers):
            with suppress(TimeoutError):  # A stranger gets no time to fill our buffers.
                await asyncio.wait_for(connection.close(_NO_TOKEN_CODE, _NO_TOKEN), 0.5)
            return connection.transport.abort()
        try:
            await self._hub.serve(connection, self._agent_of(connection.request))
        except Exception:
            log.exception("Serving a page failed")
            raise

    def _check_socket(self, request: Request) -> Response | None:
        if not self._access.has_token(request.headers):
            self._log_once("its token is missing or wrong")
            # A browser hides an HTTP status from its script, but not the reason for a close.
            # So the package's handshake is let through, and `admit` closes the socket unread.
            if _SUBPROTOCOL not in subprotocols(request.headers):
                return _unauthorised()
        self._agent_of(request)
        if len(self._hub.pages) >= MAX_PAGES:
            return text_response(HTTPStatus.SERVICE_UNAVAILABLE, "Too many pages are open.")
        return None

    async def _file(self, path: str, request: Request) -> Response:
        if path in (*self._files, "/metrics") and not self._access.has_token(request.headers):
            return _unauthorised()
        if path == "/metrics":
            return await monitoring.metrics(self._hub)
        if path in self._files:
            return await asyncio.to_thread(file_response, path, self._files[path])
        if path in self._built:  # The page holds no secret, and is what sends the token.
            return await asyncio.to_thread(file_response, path, self._built[path])
        if path == "/":
            cure = f"The page is not built. In the checkout, run this, and restart: {BUILD_COMMAND}"
            return text_response(HTTPStatus.SERVICE_UNAVAILABLE, cure)
        return text_response(HTTPStatus.NOT_FOUND, "There is no such file.")

    def _agent_of(self, request: Request) -> str:
        query = parse_qs(request.path.partition("?")[2])
        return checked_agent(query.get("agent", [self._agent])[0])

    def _log_once(self, problem: str) -> None:
        if problem not in self._logged and len(self._logged) < _MOST_LOGGED:
            self._logged.add(problem)
            log.warning("Refused a web request: %s", problem)


def _unauthorised() -> Response:
    response = text_response(HTTPStatus.UNAUTHORIZED, _NO_TOKEN)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
