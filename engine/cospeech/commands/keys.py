"""Make the CURVE keys that let other hosts send speech."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, nargs="?", default=Path("keys"), help="default keys")
    parser.add_argument("--client", default="client", metavar="NAME", help="the client to add")


def run(arguments: argparse.Namespace) -> None:
    from cospeech.service.keys import ENGINE, make_keys

    make_keys(arguments.folder, arguments.client)
    print(f"Start the engine with --keys {arguments.folder / ENGINE}")
    print(f"Move {arguments.folder / arguments.client} to the client, and keep both folders secret")
