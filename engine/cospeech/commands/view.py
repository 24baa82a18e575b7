"""Show a running engine in a browser."""

import argparse
import time
from pathlib import Path

from cospeech.commands._page_options import add_page_options, page_config
from cospeech.commands._stream_options import add_stream_options, chosen_stream


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stream_options(parser)
    add = parser.add_argument
    add("--listen", default="", metavar="ADDR", help="for speech; without it the page only watches")
    add("--listen-keys", type=Path, metavar="DIR", help="for that address (default: --keys)")
    add_page_options(parser, "--port")


def run(arguments: argparse.Namespace) -> None:
    from cospeech.viewer.app import Viewer
    from cospeech.web import Access

    address, agent = chosen_stream(arguments)
    with Viewer(
        address,
        agent=agent,
        keys=arguments.keys,
        listen=arguments.listen,
        listen_keys=arguments.listen_keys,
        access=Access.of(page_config(arguments)),
        voice=arguments.voice,
    ) as viewer:
        print(f"Open {viewer.url} in a browser. Ctrl-C stops.", flush=True)
        while True:
            time.sleep(1)
