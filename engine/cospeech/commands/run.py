"""Stream gestures for a microphone, a socket or a file."""

import argparse
import gc
import logging
import sys
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from cospeech.choices import BACKENDS, SOURCES
from cospeech.commands._library_options import add_character_options, add_library_options
from cospeech.commands._page_options import add_page_options
from cospeech.commands._service import add_socket_arguments, config_from
from cospeech.errors import UserError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source", metavar="mic|socket|none|AUDIO_FILE", help="default mic")
    add("--microphone", metavar="NAME", help="part of an input device's name")
    add("--mode", choices=["live", "window"], help="default window for a file, otherwise live")
    add("--model", type=Path, metavar="DIR", help="a bundle (default: the starter)")
    add("--backend", choices=BACKENDS, help="what runs the model (default auto)")
    add("--seed", type=int, metavar="N")
    add("--style", "--speaker", metavar="S", help="a speaker, or a blend such as a=0.7,b=0.3")
    add("--intensity", type=float, metavar="X", help="0 to 2 (default 1)")
    add("--view", action="store_true", default=None, help="serve the page and its WebSocket too")
    add("--vosk-model", type=Path, metavar="DIR", help="default: download the small English one")
    add("--recognition", action=argparse.BooleanOptionalAction, help="recognise words (default on)")
    add_library_options(parser, auto=True)
    add_character_options(parser)
    add_socket_arguments(parser)
    add_page_options(parser)


def run(arguments: argparse.Namespace) -> None:
    config = config_from(arguments)
    if arguments.voice and not config.view:
        raise UserError("--voice says the lines that are typed in the page; add --view")
    is_file = config.source not in SOURCES
    # A page that may only watch can neither start the file nor hear it.
    page_drives = config.view and bool(config.listen) and bool(config.token or not config.keys)
    if is_file and arguments.listen is None:  # The usual port stays free for another engine.
        config = replace(config, listen="tcp://127.0.0.1:*" if page_drives else "")

    from cospeech.service.server import Server
    from cospeech.service.status_line import StatusLine

    with (
        suppress(KeyboardInterrupt),
        Server(config, arguments.voice, page_plays_file=is_file and page_drives) as server,
    ):
        if config.source in ("socket", "none"):
            server.crew.expect_crowd()
        places = {"Poses": server.sockets.pose_address, "Speech": server.sockets.speech_address}
        log.info(", ".join(f"{name}: {place}" for name, place in places.items() if place))
        gc.freeze()  # a full collection over every imported module would cost a frame
        with StatusLine() if sys.stderr.isatty() else nullcontext() as line:
            server.run(line)
