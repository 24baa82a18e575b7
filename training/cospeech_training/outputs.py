"""Output folders: a command writes only into a new or empty folder, or its own earlier output."""

import errno
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cospeech.errors import UserError
from cospeech.files import check_new_folder, contents

_TAKE = re.compile(r"[0-9a-f]{20}\.npz")


@contextmanager
def own_folder(out: Path, command: str) -> Iterator[None]:
    """Claim `out` for `command` with an empty file, so that even a run cut short is recognised."""
    check_own_folder(out, command)
    with needs_space(out):
        out.mkdir(parents=True, exist_ok=True)
        (mark := _mark(out, command)).touch()
        try:
            yield
        except UserError:
            if contents(out) == [mark]:  # A job that was refused claims nothing.
                mark.unlink(missing_ok=True)
            raise


def check_own_folder(out: Path, command: str) -> None:
    # Under torchrun, another process may claim the folder at any time. It leaves its mark before
    # anything else, so the mark is looked for last.
    try:
        check_new_folder(out)
    except UserError:
        if not _is_own(out, command):
            raise UserError(
                f"{out} is not empty, and `cospeech {command}` did not write it; "
                "choose a new folder"
            ) from None


@contextmanager
def needs_space(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UserError(
            f"the disk that holds {out} is full; free some space and run this again, "
            "as all that was saved is kept"
        ) from error


def _mark(out: Path, command: str) -> Path:
    return out / f".cospeech-{command}"


def _is_own(out: Path, command: str) -> bool:
    return out.is_dir() and (_UNMARKED[command](out) or _mark(out, command).exists())


# Release 0.1.0 left no mark, and a copy may lose it. Such a folder is known by what it holds.


def _holds_only(folder: Path, *names: str) -> bool:
    return {path.name for path in contents(folder)} <= set(names)


def _opens_with(path: Path, key: str) -> bool:
    """Whether this is a JSON file of ours, going by its first key."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(rb'\{\s*"%b"' % key.encode(), file.read(100)) is not None


def _is_prepared(out: Path) -> bool:
    if (out / "manifest.json").exists():  # A bundle has the same word table or hearing folder.
        return False
    if _opens_with(out / "prepared.json", "format") or any(out.glob("voices/en_US-john-*-0.wav")):
        return True
    # A run that was cut short has its hearing, and perhaps takes and arrays.
    arrays = "poses.safetensors", "tokens.npy", "speech.npy"
    return (
        _holds_only(out, "words.json", "hearing", "takes", *arrays)
        and all(_TAKE.fullmatch(path.name) for path in contents(out / "takes"))
        and (
            _opens_with(out / "words.json", "dimensions")
            or _opens_with(out / "hearing" / "hearing.json", "format")
        )
    )


def _is_teacher_run(out: Path) -> bool:
    """Whose checkpoint it is gets checked when the run resumes."""
    started = any(out.glob("curves/events.out.tfevents.*")) and _holds_only(out, "curves", "data")
    return started or (out / "checkpoint.safetensors").is_file()


def _is_student_run(out: Path) -> bool:
    """One that distils from speech begins by preparing `data`, whose index comes last."""
    data = out / "data"
    # With an index or a mark, and no curves beside it, that is the user's `prepare -o runs/data`.
    is_users = (data / "prepared.json").exists() or _mark(data, "prepare").exists()
    return _is_teacher_run(out) or (
        _holds_only(out, "data") and not is_users and _is_prepared(data)
    )


def _is_rebuild(out: Path) -> bool:
    stages = "corpus", "teacher", "student", "bundle"
    return _holds_only(out, *stages) and any(out.glob("corpus/voices/en_US-john-*-0.wav"))


_UNMARKED: dict[str, Callable[[Path], bool]] = {
    "prepare": _is_prepared,
    "train": _is_teacher_run,
    "distill": _is_student_run,
    "rebuild-starter": _is_rebuild,
}
