"""Write files whole or not at all, and check that they still are."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cospeech.errors import UserError


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".writing-", dir=path.parent))
    try:
        yield scratch / path.name
        if path.is_dir() and (scratch / path.name).is_dir():
            path.rmdir()  # only if empty; Windows would not replace even that
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def link_tree(source: Path, target: Path) -> None:
    """Copy a folder of files that never change, with hard links where they share a disk."""
    target.mkdir(parents=True)
    for path in source.iterdir():
        try:
            (target / path.name).hardlink_to(path)
        except OSError:
            shutil.copy2(path, target)


def check_new_folder(path: Path) -> None:
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise UserError(f"{path} is not empty; choose a new folder")


def check_format(path: Path, kind: str, stated: object, readable: int) -> None:
    if stated != readable:
        raise UserError(
            f"{path} has {kind} format {stated}, and this release reads {readable}; "
            "upgrade cospeech"
        )
