"""The options of commands that serve the page."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.choices import VIEW_HOST, VIEW_PORT

if TYPE_CHECKING:
    from cospeech.config import Config


def add_page_options(parser: argparse.ArgumentParser, *port_flags: str) -> None:
    """Each `--view-` flag overrides the setting of the same name in config.toml."""
    add = parser.add_argument_group("the page").add_argument
    add(
        *port_flags,
        "--view-port",
        dest="view_port",
        type=int,
        metavar="N",
        help=f"default {VIEW_PORT}; 0 takes any free one",
    )
    add("--view-host", metavar="HOST", help=f"default {VIEW_HOST}; other hosts need a token")
    add(
        "--view-origins",
        type=lambda origins: origins.replace(",", " ").split(),
        metavar="URLS",
        help="other sites that may connect, as in http://localhost:5173",
    )
    add(
        "--view-token",
        metavar="TOKEN",
        help="what pages must send; COSPEECH_VIEW_TOKEN hides it from this machine's other users",
    )
    add("--voice", type=Path, metavar="FILE", help="a Piper voice's .onnx, to say typed lines")


def page_config(arguments: argparse.Namespace) -> "Config":
    """The flags, and the page's settings in ./config.toml. Its port there is `run`'s alone."""
    from cospeech.config import load_some

    flags = {name: getattr(arguments, name) for name in ("view_host", "view_origins", "view_token")}
    port = VIEW_PORT if arguments.view_port is None else arguments.view_port
    return load_some(None, view_port=port, **flags)
