"""What the `python -m` commands of the small networks share."""

import argparse
import sys
from collections.abc import Sequence

from cospeech.errors import UserError


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None = None) -> None:
    """Call the chosen subcommand's `run`. A user's mistake ends in one line."""
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except (UserError, OSError, UnicodeDecodeError) as error:
        sys.exit(f"error: {error}")
