"""Recordings whose phones are timed. Each is an audio file with a TextGrid of the same name."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from praatio import textgrid
from praatio.utilities.errors import PraatioException

from cospeech.errors import UserError
from cospeech.files import written_whole

_TIER = "phones"


class Phone(NamedTuple):
    start: float  # seconds
    end: float
    name: str  # ARPAbet. A vowel ends in its stress, 0 to 2, where that is known.


def timed_recordings(folder: Path) -> list[Path]:
    """The WAV files, anywhere under the folder, that have a TextGrid."""
    paths = [path for path in folder.rglob("*.wav") if path.with_suffix(".TextGrid").exists()]
    if not paths:
        raise UserError(f"{folder} has no WAV file with a TextGrid beside it; run `align` first")
    return sorted(paths)


def read_phones(recording: Path) -> list[Phone]:
    """Pauses are left out."""
    path = recording.with_suffix(".TextGrid")
    try:
        tier = textgrid.openTextgrid(str(path), includeEmptyIntervals=False).getTier(_TIER)
        return [Phone(*entry) for entry in tier.entries]
    except (PraatioException, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} has no readable tier of intervals named {_TIER!r}") from error


def write_phones(recording: Path, phones: Sequence[Phone]) -> None:
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier(_TIER, phones, 0))
    with written_whole(recording.with_suffix(".TextGrid")) as scratch:
        grid.save(str(scratch), "short_textgrid", includeBlankSpaces=True)
