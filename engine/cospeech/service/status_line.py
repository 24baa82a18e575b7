"""The live line in the terminal."""

import logging
import shutil
import sys
from typing import Any, Self

_BARS = 10
_DB_A_BAR = 6


def describe(status: dict[str, Any]) -> str:
    """The engine, and its loudest agent."""
    agents = status["agents"]
    engine = f"{status['backend']} hop {status['hop']}"
    if not agents:
        return f"{engine} | no agents"
    name, agent = max(agents.items(), key=lambda item: item[1]["level_db"])
    meter = "#" * round(_BARS + agent["level_db"] / _DB_A_BAR)
    latency = "--" if agent["latency_ms"] is None else round(agent["latency_ms"])
    late = sum(each["late_frames"] for each in agents.values())
    who = f" | {name} of {len(agents)}" if len(agents) > 1 else ""
    # Words come from other programs, and must not steer the terminal.
    words = "".join(filter(str.isprintable, agent["words"]))
    return (
        f"[{meter:{_BARS}.{_BARS}}] {'voice' if agent['voice'] else 'quiet'} | {latency} ms | "
        f"{late} late | {engine}{who} | {words}"
    )


class StatusLine:
    """Call it with each status. It makes way for log messages."""

    def __call__(self, status: dict[str, Any]) -> None:
        self._draw(describe(status))

    def _draw(self, text: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{text:{width}.{width}}\r", end="", file=sys.stderr, flush=True)

    def _erase(self, record: logging.LogRecord | None = None) -> bool:
        self._draw("")
        return True

    def __enter__(self) -> Self:
        for handler in logging.root.handlers:
            handler.addFilter(self._erase)
        return self

    def __exit__(self, *_: object) -> None:
        for handler in logging.root.handlers:
            handler.removeFilter(self._erase)
        self._erase()
