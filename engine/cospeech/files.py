"""Write files whole or not at all, and check that they still are."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cospeech.errors import UserError

SCRATCH_PREFIX = ".writing-"
_FILE_MANAGERS_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder on the same disk, from which a move takes no time or space."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=folder) as name:
        yield folder / Path(name).name


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces `path` once the block succeeds.

    A folder replaces a folder with all that it holds, so check first that it may.
    """
    with scratch_in(path.parent) as scratch:
        new, old = scratch / path.name, scratch / f"{path.name}.old"
        yield new
        try:
            if path.is_dir() and new.is_dir():
                path.rename(old)
            new.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)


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


def contents(folder: Path) -> list[Path]:
    """What a folder holds, apart from unfinished writes and what file managers leave there."""
    return [
        path
        for path in (folder.iterdir() if folder.is_dir() else ())
        if not path.name.startswith(SCRATCH_PREFIX) and path.name not in _FILE_MANAGERS_FILES
    ]


def check_new_folder(path: Path) -> None:
    if path.is_file() or contents(path):
        raise UserError(f"{path} is not empty; choose a new folder")


def check_format(path: Path, kind: str, stated: object, newest: int) -> None:
    if stated not in range(1, newest + 1):
        raise UserError(
            f"{path} has {kind} format {stated}, and this release reads up to {newest}; "
            "upgrade cospeech"
        )
