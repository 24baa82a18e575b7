"""Tell whether two hearing folders give the same speech values."""

import json
from pathlib import Path

from cospeech.speech.paper.hearing import MANIFEST


def same_hearing(first: Path, second: Path) -> bool:
    """Going by the encoder's checksum and the sizes of the word vectors' files."""
    one, other = (json.loads((folder / MANIFEST).read_bytes()) for folder in (first, second))
    same_encoder = one["encoder"]["checksum"] == other["encoder"]["checksum"]
    return same_encoder and one["sizes"] == other["sizes"]
