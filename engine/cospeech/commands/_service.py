"""Flags that the serving commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.choices import POSE_ADDRESS, SPEECH_ADDRESS

if TYPE_CHECKING:
    from cospeech.config import Config


def add_socket_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--publish", metavar="ADDR", help=f"for poses (default {POSE_ADDRESS})")
    parser.add_argument("--listen", metavar="ADDR", help=f"for speech (default {SPEECH_ADDRESS})")
    parser.add_argument("--keys", type=Path, metavar="DIR", help="the engine's CURVE keys")
    parser.add_argument("--config", type=Path, metavar="FILE", help="default ./config.toml, if any")


def config_from(arguments: argparse.Namespace) -> "Config":
    from dataclasses import fields

    from cospeech.config import Config, load_config

    flags = {field.name: getattr(arguments, field.name, None) for field in fields(Config)}
    return load_config(arguments.config, **flags)
