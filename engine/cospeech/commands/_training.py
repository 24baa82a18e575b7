"""What the commands for training and export share."""

import argparse
from pathlib import Path


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder that `prepare` wrote")
    parser.add_argument(
        "-o", "--out", type=Path, required=True, help="a new folder, or this job's to resume it"
    )
    parser.add_argument("--config", type=Path, help="a TOML file that overrides the recipe")
    parser.add_argument("--steps", type=int, help="optimiser steps in all (default: the recipe's)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")


def job_fields(arguments: argparse.Namespace) -> dict:
    names = ("data", "out", "config", "steps", "seed", "precision")
    return {name: getattr(arguments, name) for name in names}


def add_hearing_arguments(parser: argparse.ArgumentParser, required: bool) -> None:
    add = parser.add_argument
    add(
        "--word-vectors", type=Path, required=required, metavar="FILE", help="fastText .vec or .bin"
    )
    add(
        "--speech-encoder",
        default="microsoft/wavlm-large",
        metavar="NAME_OR_DIR",
        help="default: %(default)s",
    )
    add("--no-int8", dest="int8", action="store_false", help="keep that encoder in float32")


def report_export(out: Path, errors: dict[str, float]) -> None:
    print(f"Wrote {out}. Relative error against PyTorch:")
    for name, error in errors.items():
        print(f"  {name:20}{error:.1e}")
