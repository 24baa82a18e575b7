"""Distil a teacher into a student of a few steps."""

import argparse
from pathlib import Path

from cospeech.commands._training import add_job_arguments, job_fields
from cospeech.errors import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("teacher", type=Path, help="a bundle, or a folder that `train` wrote")
    add_job_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("train"):
        from cospeech_training.train.stages import Job, distill

    distill(arguments.teacher, Job(**job_fields(arguments)))
