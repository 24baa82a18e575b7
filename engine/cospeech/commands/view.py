"""Show a running engine's poses in a browser."""

import argparse
import time

from cospeech.commands._stream_options import add_stream_options, chosen_stream


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stream_options(parser)
    parser.add_argument("--port", type=int, default=8080, help="of the page (default: %(default)s)")


def run(arguments: argparse.Namespace) -> None:
    from cospeech.viewer.app import Viewer

    address, agent = chosen_stream(arguments)
    with Viewer(address, arguments.port, agent, arguments.keys) as viewer:
        print(f"Open {viewer.url} in a browser. Ctrl-C stops.", flush=True)
        while True:
            time.sleep(1)
