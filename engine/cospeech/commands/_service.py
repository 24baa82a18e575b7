"""Flags that the serving commands share."""

import argparse
from dataclasses import fields
from pathlib import Path

from cospeech.config import Config, load_config


def add_socket_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--publish", metavar="ADDR", help=f"for poses (default {Config.publish})")
    parser.add_argument("--listen", metavar="ADDR", help=f"for speech (default {Config.listen})")
    parser.add_argument("--keys", type=Path, metavar="DIR", help="the engine's CURVE keys")
    parser.add_argument("--config", type=Path, metavar="FILE", help="default ./config.toml, if any")


def config_from(arguments: argparse.Namespace) -> Config:
    flags = {field.name: getattr(arguments, field.name, None) for field in fields(Config)}
    return load_config(arguments.config, **flags)
