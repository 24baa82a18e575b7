"""Measure a bundle's motion beside real motion, and draw it."""

import argparse
import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cospeech.errors import needs_extra

log = logging.getLogger(__name__)

# `--parts figures` stands for all of these.
_FIGURES = (
    "overall",
    "likeness",
    "lines",
    "emphasis",
    "delivery",
    "styles",
    "sounds",
    "silence",
    "settling",
    "words",
)

_PARTS = ("figures", *_FIGURES, "drift", "samplers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("test", type=Path, help="a folder of clean speech, or a test set with speech/ in it")
    add("-o", "--out", type=Path, required=True, help="a folder for the figures and pictures")
    add("--model", type=Path, metavar="DIR", help="a bundle (default: the starter)")
    add("--beside", type=Path, metavar="DIR", help="another bundle, to draw on the same voices")
    add("--real", type=Path, metavar="DIR", help="real takes to compare with, as `prepare` reads")
    add("--corpus", type=Path, metavar="DIR", help="prepared data, to find the nearest clips in")
    add("--modes", nargs="+", choices=("window", "live", "utterance"), help="default: all")
    add(
        "--parts",
        nargs="+",
        choices=_PARTS,
        default=["figures"],
        help="default: figures, which is all but drift and samplers",
    )
    add("--minutes", type=int, default=30, metavar="N", help="of the drift stream")
    add("--clips", type=int, default=16, metavar="N", help="in the sampler tables")
    add("--ddpm-steps", type=int, default=1000, metavar="N", help="in the sampler tables")


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("train"):
        from cospeech.files import written_whole
        from cospeech.model.runtime import Model
        from cospeech_training.data.prepared import Prepared
        from cospeech_training.evaluation import tables
        from cospeech_training.evaluation.parts import (
            drift,
            following,
            quiet,
            samplers,
            talking,
            words,
        )
        from cospeech_training.evaluation.players import players

    parts: dict[str, Callable[[tables.Evaluation], tables.Tables]] = {
        "overall": talking.overall,
        "likeness": following.likeness,
        "lines": following.lines,
        "emphasis": following.emphasis,
        "delivery": following.delivery,
        "styles": talking.styles,
        "sounds": quiet.sounds,
        "silence": quiet.silence,
        "settling": quiet.settling,
        "words": words.words,
        "drift": partial(drift.drift, minutes=max(arguments.minutes, 1)),
        "samplers": partial(
            samplers.samplers, clips=max(arguments.clips, 1), ddpm_steps=arguments.ddpm_steps
        ),
    }
    chosen = {*arguments.parts, *(_FIGURES if "figures" in arguments.parts else ())}
    out = arguments.out
    model = Model(arguments.model, "distilled" if "samplers" in chosen else None)
    evaluation = tables.Evaluation(
        arguments.test,
        out,
        model,
        players(model, arguments.modes),
        tables.real_performances(arguments.real) if arguments.real else [],
        Prepared(arguments.corpus) if arguments.corpus else None,
    )
    out.mkdir(parents=True, exist_ok=True)
    if arguments.beside:
        talking.side_by_side(evaluation, Model(arguments.beside))
    for name in (name for name in parts if name in chosen):
        title = None
        for title, table in parts[name](evaluation):
            print(tables.markdown(title, table), end="\n\n", flush=True)
            with written_whole(out / f"{title.replace(',', '').replace(' ', '-')}.json") as scratch:
                scratch.write_text(json.dumps(table, indent=1, default=float), "utf-8")
        if title is None:
            log.warning("there is nothing to measure for %s; see docs/evaluation.md", name)
