"""The gestures that a character knows: ours, and those in a folder of the user's."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from cospeech.errors import UserError
from cospeech.gestures.gesture import Gesture
from cospeech.gestures.gesture_file import read_gesture_file
from cospeech.gestures.keyed import KeyedGesture

Library = Mapping[str, Gesture]
BUILT_IN = Path(__file__).parent / "built_in"


def load_library(folder: Path | None = None, off: Collection[str] = ()) -> Library:
    """Gestures by name. Each `NAME.toml` in `folder` adds one, or replaces ours of that name.

    The user's files are checked now. Ours are read on first use, which keeps start-up short.
    """
    gestures: dict[str, Gesture] = {
        path.stem: KeyedGesture(path.stem, path) for path in BUILT_IN.glob("*.toml")
    }
    if folder is not None:
        gestures |= _users_gestures(folder)
    gestures = dict(sorted(gestures.items()))
    for name in off:
        if name not in gestures:
            raise UserError(
                f"there is no gesture {name!r} to switch off; choose from {', '.join(gestures)}"
            )
    return {name: gesture for name, gesture in gestures.items() if name not in off}


def _users_gestures(folder: Path) -> dict[str, Gesture]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise UserError(
            f"cannot read the gesture folder {folder} ({error.strerror}); check the path"
        ) from error
    gestures: dict[str, Gesture] = {}
    for path in paths:
        if path.suffix.lower() != ".toml" or path.name.startswith("."):
            continue
        name = path.stem.lower()
        if not re.fullmatch(r"\w+", name):
            raise UserError(f"{path} cannot name a gesture; use only letters, digits and _")
        if name in gestures:
            raise UserError(f"{folder} has two files for the gesture {name}; remove one")
        gestures[name] = _read(name, path)
    return gestures


def _read(name: str, path: Path) -> Gesture:
    return KeyedGesture(name, path, read_gesture_file(path))
