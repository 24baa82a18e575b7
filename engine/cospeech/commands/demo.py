"""Open a page on which a character gives a tour. Needs no microphone, GPU or network."""

import argparse
import logging
import os
import sys
import threading
from contextlib import suppress
from dataclasses import replace

from cospeech.choices import POSE_ADDRESS
from cospeech.commands._page_options import add_page_options, page_config

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--publish", default=POSE_ADDRESS, metavar="ADDR", help="for poses")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_page_options(parser, "--port")


def run(arguments: argparse.Namespace) -> None:
    from cospeech.service.engine import Engine
    from cospeech.service.tour import give_tours
    from cospeech.web.page.server import PageServer

    config = replace(
        page_config(arguments),
        source="socket",
        publish=arguments.publish,
        listen="tcp://127.0.0.1:*",
        recognition=False,
    )
    with suppress(KeyboardInterrupt), Engine(config) as engine, engine.client() as client:
        addresses = engine.publish, engine.listen
        with PageServer.for_engine(config, *addresses, voice=arguments.voice, demo=True) as page:
            log.info("Open %s in a browser. Ctrl-C stops the demo.", page.url)
            opened = not arguments.no_browser and _open_browser(page.url)
            give_tours(client, lambda: page.visited, aloud=not opened)


def _open_browser(url: str) -> bool:
    import webbrowser

    # With no desktop, Python would start a text browser in this terminal.
    has_desktop = sys.platform in ("win32", "darwin") or any(
        map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    if has_desktop:  # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    return has_desktop
