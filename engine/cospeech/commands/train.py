"""Train a full-step teacher on prepared data."""

import argparse
from pathlib import Path

from cospeech.commands._training import add_job_arguments, job_fields
from cospeech.errors import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("--from", dest="start", type=Path, help="a bundle or run to fine-tune")


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("train"):
        from cospeech_training.train.stages import Job, train

    train(Job(**job_fields(arguments)), arguments.start)
