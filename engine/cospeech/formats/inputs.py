"""Open the files that users give, and keep outputs off them."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from cospeech.errors import UserError


def opened_input(path: Path, max_bytes: int) -> BinaryIO:
    try:
        if path.stat().st_size > max_bytes:
            raise UserError(f"{path} is over {max_bytes // 10**6:,} MB; give a smaller file")
        return path.open("rb")
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); check the path") from error


def check_output(output: Path, inputs: Iterable[Path | None]) -> None:
    if output.is_dir():
        raise UserError(f"{output} is a folder; name a file to write")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise UserError(f"{output} is also an input; choose another name for the output")
