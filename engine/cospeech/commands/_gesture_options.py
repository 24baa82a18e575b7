"""The options of commands that make motion from an audio file."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.choices import BACKENDS
from cospeech.commands._library_options import (
    add_character_options,
    add_library_options,
    open_performer,
)
from cospeech.errors import UserError

if TYPE_CHECKING:
    from cospeech.model.runtime import Model
    from cospeech.offline import Speech
    from cospeech.perform.stream import GestureStream

SAMPLERS = ("distilled", "ddim", "ddpm")


def add_gesture_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--words", type=Path, metavar="FILE", help="timed words or a plain script; else recognised")
    add("--tier", metavar="NAME", help="the tier or column of --words to read, if it has several")
    add(
        "--recognition",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="recognise words when there is no --words (default on)",
    )
    add("--vosk-model", type=Path, metavar="DIR", help="the recogniser (default: small English)")
    add("--model", type=Path, metavar="DIR", help="a bundle (default: the starter)")
    add("--mode", choices=("live", "window"), default="window", help="default: %(default)s")
    add("--backend", choices=BACKENDS, default="auto", help="default: %(default)s")
    add("--seed", type=int, default=0, metavar="N", help="default: %(default)s")
    add("--speaker", metavar="S", help="a name, or a blend such as a=0.7,b=0.3")
    add("--intensity", type=float, default=1.0, metavar="X", help="0 to 2 (default: %(default)s)")
    add_library_options(parser, auto=True)
    add_character_options(parser)
    add(
        "--config",
        type=Path,
        metavar="FILE",
        help="for its gestures, posture and face (default ./config.toml)",
    )


def open_speech(arguments: argparse.Namespace, audio: Path, words: Path | None) -> "Speech":
    from cospeech.offline import read_speech

    if arguments.tier and not words:
        raise UserError("--tier names a part of a transcript; give --words too")
    return read_speech(audio, words, arguments.vosk_model, arguments.recognition, arguments.tier)


def open_model(
    arguments: argparse.Namespace,
    folder: Path | None,
    sampler: str | None,
    steps: int | None,
    threads: int = 0,
) -> "Model":
    """`threads` of 0 takes every core."""
    from cospeech.model.runtime import Model
    from cospeech.perform.schedule import MODES

    frames = MODES[arguments.mode].horizon
    model = Model(folder, sampler, steps, threads, arguments.backend, frames)
    if arguments.backend == "auto" and model.backend != "cpu":
        logging.getLogger("cospeech").info("Backend: %s", model.backend)
    return model


def new_stream(
    model: "Model", arguments: argparse.Namespace, native: bool = False
) -> "GestureStream":
    from cospeech.config import load_some
    from cospeech.perform.schedule import MODES
    from cospeech.perform.stream import GestureStream

    schedule, performer = MODES[arguments.mode], open_performer(arguments)
    stream = GestureStream(model, schedule, arguments.seed, native, performer=performer)
    stream.set_style(arguments.speaker, arguments.intensity)
    stream.posture(load_some(arguments.config, posture=arguments.posture).posture)
    return stream
