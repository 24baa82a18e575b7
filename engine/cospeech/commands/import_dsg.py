"""Make a bundle from the DiffuseStyleGesture+ authors' checkpoint."""

import argparse
from pathlib import Path

from cospeech.commands._training import add_hearing_arguments, report_export
from cospeech.errors import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, help="model001200000.pt")
    add("--mean", type=Path, required=True, metavar="FILE", help="gesture_TWH_mean_v0.npy")
    add("--std", type=Path, required=True, metavar="FILE", help="gesture_TWH_std_v0.npy")
    add_hearing_arguments(parser, required=True)
    add("-o", "--out", type=Path, required=True, metavar="DIR", help="the bundle's folder")


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("paper"):
        from cospeech_exporter.dsg import import_dsg

    files = arguments.checkpoint, arguments.mean, arguments.std, arguments.word_vectors
    report_export(
        arguments.out, import_dsg(*files, arguments.speech_encoder, arguments.int8, arguments.out)
    )
