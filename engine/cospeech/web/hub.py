"""Join the pages to the engine. All of this runs on the gateway's thread."""

import asyncio
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import zmq.asyncio
from websockets.asyncio.server import ServerConnection

from cospeech.errors import UserError
from cospeech.web import maps
from cospeech.web.avatars import Avatars
from cospeech.web.feed import Feed
from cospeech.web.page_requests import PageRequests
from cospeech.web.page_socket import Page
from cospeech.web.relay import Relay
from cospeech_client import wire

Handler = Callable[[Page, dict[str, Any]], Mapping[str, Any] | None]

_CHECK_SECONDS = 0.25  # between looks at the states that only time changes
_REPEAT_SECONDS = (
    2.0  # A page that hears no state for several of these knows that its link is dead.
)


@dataclass(frozen=True)
class EngineAddress:
    publish: str
    listen: str
    keys: Path | None
    pose_keys: Path | None


class Hub:
    def __init__(
        self,
        engine: EngineAddress,
        barred: str,
        max_message_mb: int,
        handlers: Mapping[str, Handler],
        info: Mapping[str, Any],
    ) -> None:
        """`barred` says why no request may be passed on, or is empty."""
        self.pages: dict[Page, dict[str, Any]] = {}  # each with the state that it was last sent
        self._barred, self._max_mb = barred, max_message_mb
        self._handlers, self._info = handlers, dict(info)
        self._avatars = Avatars()
        self._workers = ThreadPoolExecutor(8, "page")
        self._states_due = False
        self._context = context = zmq.asyncio.Context()
        try:
            self._feed = Feed(context, engine.publish, engine.pose_keys, self._changed)
            self._relay = (
                None if barred else Relay(context, engine.listen, engine.keys, self._changed)
            )
        except BaseException:
            self.close()
            raise

    @property
    def watch_only(self) -> str:
        return self._relay.problem if self._relay else self._barred

    @property
    def is_streaming(self) -> bool:
        return self._feed.state(wire.DEFAULT_AGENT)[0] in ("live", "no_agent")

    async def status(self) -> dict[str, Any]:
        """The engine's. Raises UserError if it cannot be asked."""
        if not self._relay:
            raise UserError(self._barred)
        fields = await self._relay.ask({"op": "status"})
        if not maps.field(fields, "ok", bool):
            raise UserError(maps.field(fields, "error", str))
        return {name: maps.field(fields, name, Any) for name in fields}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._feed.link.run())
            if self._relay:
                tasks.create_task(self._relay.link.run())
            repeat_at = 0.0
            while True:
                await asyncio.sleep(_CHECK_SECONDS)
                self._feed.forget_silent_agents()
                if repeat := time.monotonic() > repeat_at:
                    repeat_at = time.monotonic() + _REPEAT_SECONDS
                self._send_states(repeat)

    async def serve(self, connection: ServerConnection, agent: str) -> None:
        """One page, until it leaves."""
        page = Page(connection, agent)
        self._follow(page)
        tracking = asyncio.create_task(page.track_reading())
        requests = PageRequests(connection, partial(self._answer, page), self._max_mb)
        try:
            await requests.serve()
        finally:
            tracking.cancel()
            del self.pages[page]
            self._feed.unfollow(page)
            self._avatars.drop(page)

    def close(self) -> None:
        self._avatars.close()
        self._workers.shutdown(wait=False, cancel_futures=True)
        self._context.destroy(linger=0)

    async def _answer(self, page: Page, op: str, fields: dict[str, Any]) -> dict[str, Any]:
        if handler := self._handlers.get(op):
            values = {name: maps.field(fields, name, Any) for name in fields}
            loop = asyncio.get_running_loop()
            reply = await loop.run_in_executor(self._workers, handler, page, values)
            return {"ok": True, **(reply or {})}
        if op == "subscribe":
            if unknown := fields.keys() - {"agent"}:
                raise maps.Malformed(f"subscribe has no field {min(unknown)!r}")
            self._move(page, checked_agent(maps.field(fields, "agent", str, wire.DEFAULT_AGENT)))
            return {"ok": True}
        if op == "avatar":
            return await self._avatars.answer(page, fields)
        if not self._relay:
            raise UserError(self._barred)
        return await self._relay.ask({"op": op, "agent": page.agent} | fields)

    def _move(self, page: Page, agent: str) -> None:
        self._feed.unfollow(page)
        page.drop_held()
        page.agent = agent
        self._follow(page)

    def _follow(self, page: Page) -> None:
        state = self.pages[page] = self._state(page.agent, sorted(self._feed.agents))
        page.write(maps.pack(state))
        self._feed.follow(page)

    def _state(self, agent: str, agents: list[str]) -> dict[str, Any]:
        engine, message = self._feed.state(agent)
        return {
            "topic": "state",
            "v": wire.VERSION,
            "engine": engine,
            "message": message,
            "agent": agent,
            "agents": agents,
            "watch_only": self.watch_only,
            "info": self._info,
        }

    def _changed(self) -> None:
        """Changes that come together, such as a crowd of new agents, make one message."""
        if not self._states_due:
            self._states_due = True
            asyncio.get_running_loop().call_later(0.02, self._send_states)

    def _send_states(self, even_unchanged: bool = False) -> None:
        self._states_due = False
        agents = sorted(self._feed.agents)
        for page, sent in self.pages.items():
            if (state := self._state(page.agent, agents)) != sent or even_unchanged:
                self.pages[page] = state
                page.write_droppable("state", maps.pack(state))


def checked_agent(name: str) -> str:
    if not 0 < len(name) <= 64 or "/" in name or not name.isprintable():
        raise UserError("an agent's name is 1 to 64 printable characters, without a slash")
    return name
