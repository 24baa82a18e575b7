"""The options that choose a character's gestures, its face and its posture."""

import argparse
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.choices import POSTURES

if TYPE_CHECKING:
    from cospeech.perform.performer import Performer

_SETTINGS = ("gestures", "gestures_off", "auto_gestures", "face")


def add_library_options(parser: argparse.ArgumentParser, auto: bool) -> None:
    """Each overrides the setting of the same name in config.toml."""
    add = parser.add_argument
    add("--gestures", type=Path, metavar="DIR", help="a folder of your own, added to the library")
    add(
        "--gestures-off",
        type=lambda names: names.replace(",", " ").split(),
        metavar="NAMES",
        help="never make these, as in ok,thumbs_up",
    )
    if auto:
        add(
            "--auto-gestures",
            action=argparse.BooleanOptionalAction,
            help="choose gestures from English words, and not only from tags (default on)",
        )


def add_character_options(parser: argparse.ArgumentParser) -> None:
    """Each overrides the setting of the same name in config.toml."""
    add = parser.add_argument
    add("--posture", choices=POSTURES, help="default: standing")
    add("--face", action=argparse.BooleanOptionalAction, help="move the lips and eyes (default on)")


def open_performer(arguments: argparse.Namespace) -> "Performer":
    """By the flags, and by the settings of the same names in the config file."""
    from cospeech.config import load_some

    flags = {name: getattr(arguments, name, None) for name in _SETTINGS}
    config = load_some(arguments.config, **flags)
    return _performer(config.gestures, config.gestures_off, config.auto_gestures, config.face)


@cache
def _performer(folder: Path | None, off: tuple[str, ...], auto: bool, face: bool) -> "Performer":
    """One for all the files of a folder run."""
    from cospeech.perform.performer import Performer

    return Performer(folder, off, auto, face)
