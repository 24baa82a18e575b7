"""Find the recordings in a folder, and pair each with its best transcript."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from cospeech.audio.files import SOUND_SUFFIXES, VIDEO_SUFFIXES, audio_blocks, has_sound
from cospeech.errors import UserError
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.transcripts import SUFFIXES, NoTimes, read_words

# A transcript with this share of the entries of the most finely timed one is as good as that one.
_AS_GOOD = 0.75
_TRANSCRIPT_SUFFIXES = [suffix.lower() for suffix in SUFFIXES]

log = logging.getLogger("cospeech")


def recordings_in(folder: Path) -> list[Path]:
    """The files with sound, one for each name. All else but transcripts is named in a warning."""
    by_name: dict[str, list[Path]] = defaultdict(list)
    left_out = []
    for path in _visible(folder):
        suffix = path.suffix.lower()
        if path.is_dir():
            left_out.append(f"{path.name} (a folder)")
        elif suffix in _TRANSCRIPT_SUFFIXES:
            continue
        elif suffix in SOUND_SUFFIXES + VIDEO_SUFFIXES or (path.is_file() and has_sound(path)):
            by_name[plain_name(path.stem)].append(path)
        else:
            left_out.append(f"{path.name} (no sound)")
    recordings = []
    for paths in by_name.values():
        # A video beside a sound file of its name is that take's picture, or an earlier preview.
        first, *twins = [path for path in paths if path.suffix.lower() in SOUND_SUFFIXES] or paths
        if twins:
            raise UserError(f"{first} and {twins[0]} share a name; move or rename one")
        recordings.append(first)
        left_out += [f"{path.name} (using {first.name})" for path in paths if path != first]
    if left_out:
        log.warning("Not read in %s: %s", folder, ", ".join(sorted(left_out)))
    if not recordings:
        raise UserError(f"{folder} holds no audio; add files such as WAV, MP3, M4A, WebM or MP4")
    return recordings


def transcripts_in(folder: Path, recordings: Iterable[Path]) -> dict[Path, list[Path]]:
    """Each recording's transcripts. Those of talk.wav are named like talk.srt or talk.wav.srt."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; a folder of audio takes a folder of words")
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path in _visible(folder):
        if path.suffix.lower() in _TRANSCRIPT_SUFFIXES:
            by_name[plain_name(path.stem)].append(path)
    found = {}
    for audio in recordings:
        found[audio] = by_name[plain_name(audio.stem)] or by_name[plain_name(audio.name)]
        if not found[audio]:
            raise UserError(
                f"{folder} has no words for {audio.name}; "
                "add a file of the same name, empty if need be"
            )
    return found


def plain_name(name: str) -> str:
    """Some file systems ignore case and how accents are encoded, so such names count as one."""
    return unicodedata.normalize("NFC", name).casefold()


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def best_transcript(
    paths: Iterable[Path], audio: Path | None, tier: str | None = None
) -> Path | None:
    """The usable transcript with the most timed entries, so word times win over sentence times.

    Near ties go by the order of SUFFIXES. A script with no times comes after every timed file. If
    none is usable the first is returned, so that reading it gives the reason. Files that are not
    transcripts are ignored.
    """
    paths = sorted(
        (path for path in paths if path.suffix.lower() in _TRANSCRIPT_SUFFIXES),
        key=lambda path: (_TRANSCRIPT_SUFFIXES.index(path.suffix.lower()), path),
    )
    if len(paths) < 2 or not audio:
        return next(iter(paths), None)
    try:
        audio_seconds = sum(map(len, audio_blocks(audio))) / SAMPLE_RATE
    except UserError:
        return paths[0]  # The caller reports this when it reads the audio.
    entries: dict[Path, float] = {}
    faults = []
    for path in paths:
        try:
            entries[path] = len(read_words(path, audio_seconds, tier))
        except NoTimes:
            entries[path] = 0.5  # better than an empty file, and worse than one timed word
        except UserError as error:
            faults.append(error)
    if not entries:
        return paths[0]
    enough = _AS_GOOD * max(entries.values())
    best = next(path for path, count in entries.items() if count >= enough)
    for fault in faults:
        log.warning("Passed over a transcript: %s", fault)
    log.info("Of the %d transcripts of %s, using %s", len(paths), audio.name, best.name)
    return best
