"""A user's folder of gestures."""

import logging
import re
from pathlib import Path

from cospeech.errors import UserError
from cospeech.files import contents
from cospeech.gestures.clip_file import CLIP_SUFFIXES, ClipFile, clip_gesture
from cospeech.gestures.gesture import Gesture
from cospeech.gestures.gesture_file import GestureFile, converted, read_table
from cospeech.gestures.keyed import KeyedGesture

log = logging.getLogger(__name__)


def read_folder(folder: Path) -> dict[str, Gesture]:
    """A gesture for each `NAME.toml`, by name. Files that none of them uses are reported."""
    if not folder.is_dir():
        raise UserError(f"cannot read the gesture folder {folder}; check the path")
    paths = sorted(path for path in contents(folder) if not path.name.startswith("."))
    gestures: dict[str, Gesture] = {}
    used = [path for path in paths if path.suffix.lower() == ".toml"]
    for path in list(used):
        name = path.stem.lower()
        if not re.fullmatch(r"\w+", name):
            raise UserError(f"{path} cannot name a gesture; use only letters, digits and _")
        if name in gestures:
            raise UserError(f"{folder} has two files for the gesture {name}; remove one")
        if "clip" in (table := read_table(path)):
            file = converted(path, table, ClipFile)
            gestures[name] = clip_gesture(name, path, file)
            used.append(folder / file.clip)
        else:
            gestures[name] = KeyedGesture(name, path, converted(path, table, GestureFile))
    _report_strays(folder, paths, used)
    return gestures


def _report_strays(folder: Path, paths: list[Path], used: list[Path]) -> None:
    """A clip was surely meant as a gesture, so it is an error. Other files may be notes."""
    holders = [holder for path in used for holder in (path, *path.parents)]
    strays = [p for p in paths if not (p.exists() and any(map(p.samefile, holders)))]
    for path in strays:
        if path.suffix.lower() in CLIP_SUFFIXES:
            raise UserError(
                f"no gesture uses {path}; move it out, or write NAME.toml beside it with the lines "
                f'format = 1, description = "..." and clip = "{path.name}"'
            )
    if strays:
        names = ", ".join(path.name for path in strays)
        log.warning("Not read in %s, where a gesture is a file NAME.toml: %s", folder, names)
