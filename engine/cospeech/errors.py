"""Mistakes that a user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Its message is one line that names the cause and the cure."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap imports of optional packages, so that a missing one names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f'{error.name} is not installed; in the checkout, run: pip install ".[{extra}]"'
        ) from error
