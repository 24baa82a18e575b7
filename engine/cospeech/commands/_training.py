"""The flags that `train` and `distill` share."""

import argparse
from pathlib import Path


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder that `prepare` wrote")
    parser.add_argument(
        "-o", "--out", type=Path, required=True, help="the run's folder; a run there resumes"
    )
    parser.add_argument("--config", type=Path, help="a TOML file that overrides the recipe")
    parser.add_argument("--steps", type=int, help="optimiser steps in all (default: the recipe's)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")


def job_fields(arguments: argparse.Namespace) -> dict:
    names = ("data", "out", "config", "steps", "seed", "precision")
    return {name: getattr(arguments, name) for name in names}
