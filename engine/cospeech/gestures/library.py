"""The gestures that a character knows: ours, and those in a folder of the user's."""

from collections.abc import Collection, Mapping
from pathlib import Path

from cospeech.errors import UserError
from cospeech.gestures.folder import read_folder
from cospeech.gestures.gesture import Gesture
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
        gestures |= read_folder(folder)
    gestures = dict(sorted(gestures.items()))
    for name in off:
        if name not in gestures:
            raise UserError(
                f"there is no gesture {name!r} to switch off; choose from {', '.join(gestures)}"
            )
    return {name: gesture for name, gesture in gestures.items() if name not in off}
