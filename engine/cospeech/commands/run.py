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
from cospeech.commands._service import add_socket_arguments, config_from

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
    add("--view", action="store_true", default=None, help="serve the browser viewer too")
    add("--vosk-model", type=Path, metavar="DIR", help="default: download the small English one")
    add("--recognition", action=argparse.BooleanOptionalAction, help="recognise words (default on)")
    add_library_options(parser, auto=True)
    add_character_options(parser)
    add_socket_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    config = config_from(arguments)
    if config.source not in SOURCES and arguments.listen is None:
        config = replace(config, listen="")

    from cospeech.service.server import Server
    from cospeech.service.status_line import StatusLine

    with suppress(KeyboardInterrupt), Server(config) as server:
        places = {"Poses": server.sockets.pose_address, "Speech": server.sockets.speech_address}
        places["Viewer"] = server.url
        log.info(", ".join(f"{name}: {place}" for name, place in places.items() if place))
        gc.freeze()  # a full collection over every imported module would cost a frame
        with StatusLine() if sys.stderr.isatty() else nullcontext() as line:
            server.run(line)
