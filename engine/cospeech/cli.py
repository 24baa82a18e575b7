"""The `cospeech` command."""

import argparse
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence

from cospeech import commands
from cospeech.errors import UserError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("cospeech", description="Real-time gestures from speech.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        if found.name.startswith("_"):
            continue
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        command = subparsers.add_parser(
            found.name.replace("_", "-"), help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # NumPy's products here are small, and its idle threads would spin against the model's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    arguments = build_parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cospeech").setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except (UserError, OSError) as error:
        print(f"cospeech: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
