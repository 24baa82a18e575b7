"""Write a bundle with ONNX graphs, checked against PyTorch."""

import argparse
from pathlib import Path

from cospeech.commands._training import report_export
from cospeech.errors import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, help="a folder that `train` or `distill` wrote")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the bundle's folder")


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("train"):
        from cospeech_exporter.export import export_bundle
        from cospeech_training.train.checkpoint import load_checkpoint

    report_export(
        arguments.out, export_bundle(load_checkpoint(arguments.checkpoint), arguments.out)
    )
