"""Turn a data set into arrays for training."""

import argparse
from pathlib import Path

from cospeech.errors import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="the data set's folder")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--corpus-hours", type=float, help="build the starter's synthetic corpus")
    parser.add_argument("--seed", type=int, default=0)


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("corpus"):
        from cospeech_training.corpus.build import build_corpus

    build_corpus(arguments.source, arguments.out, arguments.corpus_hours, arguments.seed)
