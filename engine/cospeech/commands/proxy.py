"""Put several engines behind one pair of addresses."""

import argparse
from contextlib import suppress

from cospeech.commands._service import add_socket_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine",
        nargs=2,
        action="append",
        required=True,
        metavar=("PUBLISH", "LISTEN"),
        help="an engine's two addresses; give it once for each, always in the same order",
    )
    add_socket_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from cospeech.service.transports.proxy import run_proxy

    with suppress(KeyboardInterrupt):
        run_proxy(config_from(arguments), arguments.engine)
