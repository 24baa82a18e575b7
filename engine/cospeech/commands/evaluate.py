"""Measure a bundle's motion beside real motion, and draw it."""

import argparse
import json
from pathlib import Path

from cospeech.errors import needs_extra

_PARTS = ("figures", "drift", "samplers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("test", type=Path, help="a folder of clean speech, or one with speech/ and words/ in it")
    add("-o", "--out", type=Path, required=True, help="a folder for the figures and pictures")
    add("--model", type=Path, metavar="DIR", help="a bundle (default: the starter)")
    add("--real", type=Path, metavar="DIR", help="real takes to compare with, as `prepare` reads")
    add("--corpus", type=Path, metavar="DIR", help="prepared data, to find the nearest clips in")
    add("--parts", nargs="+", choices=_PARTS, default=_PARTS[:1], help="default: figures")
    add("--minutes", type=int, default=30, metavar="N", help="of the drift stream")
    add("--clips", type=int, default=16, metavar="N", help="in the sampler tables")
    add("--ddpm-steps", type=int, default=1000, metavar="N", help="in the sampler tables")


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("train"):
        from cospeech.files import written_whole
        from cospeech.model.runtime import Model
        from cospeech_training.data.prepared import Prepared
        from cospeech_training.evaluation import report, trials

    test, out = arguments.test, arguments.out
    model = Model(arguments.model, "distilled" if "samplers" in arguments.parts else None)
    speech = trials.speech_trials(test / "speech" if (test / "speech").is_dir() else test)
    real = report.real_performances(arguments.real) if arguments.real else []
    out.mkdir(parents=True, exist_ok=True)

    def show(title: str, table: report.Table) -> None:
        print(report.markdown(title, table), end="\n\n", flush=True)
        with written_whole(out / f"{title.replace(',', '').replace(' ', '-')}.json") as scratch:
            scratch.write_text(json.dumps(table, indent=1, default=float), "utf-8")

    if "figures" in arguments.parts:
        words = trials.word_trials(test / "words")
        corpus = Prepared(arguments.corpus) if arguments.corpus else None
        for title, table in report.model_tables(model, speech, words, real, corpus, out):
            show(title, table)
    if "drift" in arguments.parts:
        show("drift", report.drift_table(model, speech, max(arguments.minutes, 1)))
    if "samplers" in arguments.parts:
        some = report.some_trials(speech, max(arguments.clips, 1))
        for mode in model.bundle.manifest.modes:
            show(
                f"{mode} samplers",
                report.sampler_table(model, mode, some, real, arguments.ddpm_steps),
            )
