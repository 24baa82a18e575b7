"""Time every interface, beside a yardstick that makes machines comparable."""

import argparse
import json
import os
import platform
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.choices import BACKENDS
from cospeech.errors import needs_extra

if TYPE_CHECKING:
    from cospeech.bench.measure import Row, Rows

_USUAL = ("api", "face", "generate", "clients", "run", "crowd", "requests")
_PARTS = (*_USUAL, "training", "paper", "soak")
_TALKING, _LIVE = [8, 160, 256], [8, 16, 32, 96]  # agents in the crowds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=_PARTS, default=_USUAL, help=f"default: {' '.join(_USUAL)}")
    add("--json", type=Path, metavar="FILE", help="write the rows here too")
    add("--quick", action="store_true", help="short inputs and few runs")
    add("--model", type=Path, metavar="DIR", help="a bundle (default: the starter)")
    add("--backend", choices=BACKENDS, default="auto", help="of api, face, generate and paper")
    add("--agents", type=int, nargs="+", metavar="N", help="in each crowd (default: several sizes)")
    add(
        "--speech", type=Path, metavar="FILE", help="for run, crowd and soak, with its words beside"
    )
    add("--vosk-model", type=Path, metavar="DIR", help="time a live agent with recognition too")
    add("--minutes", type=float, default=30, metavar="N", help="of the soak")
    add("--paper-model", type=Path, metavar="DIR", help="made with random weights if not there")


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("train"):
        from cospeech.files import written_whole
        from cospeech_exporter.bench import yardstick

    machine = f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print(f"{machine}\n\n| What | p50 ms | p99 ms | Yardsticks | Peak MB | |")
    print("| --- | ---: | ---: | ---: | ---: | --- |")
    unit, results = yardstick(), []

    def show(row: "Row") -> None:
        results.append(asdict(row) | {"yardsticks": row.p50_ms / unit.p50_ms})
        numbers = row.p50_ms, row.p99_ms, results[-1]["yardsticks"], row.peak_mb
        cells = ["" if n is None else f"{n:,.0f}" if n >= 100 else f"{n:.3g}" for n in numbers]
        print(f"| {' | '.join([row.name, *cells, row.note])} |", flush=True)

    show(unit)
    for part in arguments.parts:
        for row in _rows(part, arguments):
            show(row)
    if arguments.json:
        with written_whole(arguments.json) as scratch:
            scratch.write_text(json.dumps({"machine": machine, "rows": results}, indent=1), "utf-8")


def _rows(part: str, arguments: argparse.Namespace) -> "Rows":
    from cospeech.bench import offline, serving
    from cospeech_exporter import bench as with_torch

    model, backend, scale = arguments.model, arguments.backend, 0.05 if arguments.quick else 1
    speech, sizes = arguments.speech, arguments.agents
    with tempfile.TemporaryDirectory() as scratch:
        yield from {
            "api": offline.api(model, backend, scale),
            "face": offline.face(model, backend, scale),
            "generate": offline.generate(model, backend, scale),
            "clients": offline.clients(model, backend, scale),
            "run": serving.run(model, scale, speech, arguments.vosk_model),
            "crowd": serving.crowd(model, scale, speech, sizes or _TALKING, sizes or _LIVE),
            "requests": serving.requests(model),
            "soak": serving.soaking(model, arguments.minutes, speech),
            "training": with_torch.training(scale),
            "paper": with_torch.paper(arguments.paper_model or Path(scratch, "a"), backend, scale),
        }[part]
