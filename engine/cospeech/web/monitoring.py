"""What an operator asks of an engine: whether it is healthy, and its Prometheus metrics."""

import asyncio
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from websockets.http11 import Response

from cospeech.errors import UserError
from cospeech.web.hub import Hub
from cospeech.web.responses import text_response

_PATIENCE = 2.0  # seconds for the engine's loop to answer
_COUNTERS = {
    "poses": "Poses published.",
    "late_poses": "Poses published more than a frame after their time.",
    "stalls": "Times that an agent fell over a second behind, and skipped ahead.",
    "requests": "Requests for agents.",
    "refusals": "Requests for agents that were refused.",
}


async def health(hub: Hub) -> Response:
    """A full engine is healthy too, since its agents have nowhere else to go."""
    if await _status(hub) or (hub.watch_only and hub.is_streaming):
        return text_response(HTTPStatus.OK, "ok")
    return text_response(HTTPStatus.SERVICE_UNAVAILABLE, "The engine does not answer.")


async def metrics(hub: Hub) -> Response:
    """No metric names an agent, since names may be private and their number has no bound."""
    text = generate_latest(_Snapshot(await _status(hub), len(hub.pages))).decode()
    return text_response(HTTPStatus.OK, text.rstrip("\n"), "text/plain; version=0.0.4")


async def _status(hub: Hub) -> dict[str, Any]:
    """Empty if the engine does not answer."""
    try:
        return await asyncio.wait_for(hub.status(), _PATIENCE)
    except (UserError, TimeoutError):
        return {}


class _Snapshot(Collector):
    def __init__(self, status: dict[str, Any], pages: int) -> None:
        self._status, self._pages = status, pages

    def collect(self) -> Iterator[Metric]:
        status = self._status
        gauges = [
            ("up", "Whether the engine answers.", bool(status)),
            ("connections", "Open WebSockets.", self._pages),
        ]
        if status:
            gauges += [
                ("agents", "Agents in the engine.", len(status["agents"])),
                ("accepting", "Whether a new agent would be let in.", status["accepting"]),
                ("processes", "Processes that share the agents.", status["processes"]),
                ("load_ratio", "Share of the time that the busiest one works.", status["load"]),
                ("hop_frames", "Frames in a step. It grows with the load.", status["hop"]),
            ]
        for name, meaning, value in gauges:
            yield GaugeMetricFamily(f"cospeech_{name}", meaning, float(value))
        for name, count in status.get("totals", {}).items():
            yield CounterMetricFamily(f"cospeech_{name}", _COUNTERS[name], count)
