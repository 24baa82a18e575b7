"""Motion for a whole audio file, from the same stream that the server drives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cospeech.audio.files import audio_blocks
from cospeech.errors import UserError
from cospeech.perform.stream import GestureStream
from cospeech.pose.motion import Motion, concatenate
from cospeech.settings import blaming
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.recogniser import find_model, recognise
from cospeech.speech.transcripts import NoTimes, read_words
from cospeech.speech.words import Word

_find_model = cache(find_model)  # so that a folder of files tries one download, not one each


@dataclass(frozen=True, eq=False)
class Speech:
    blocks: Sequence[np.ndarray]  # 16 kHz mono, a second each
    words: Sequence[Word]


def read_speech(
    audio: Path,
    words: Path | None = None,
    vosk_model: Path | None = None,
    recognition: bool = True,
    tier: str | None = None,
) -> Speech:
    """Without a file of words, they are recognised, unless `recognition` is off."""
    blocks = list(audio_blocks(audio))
    if not blocks:
        raise UserError(f"{audio} is empty; give a file with sound in it")
    if words:
        return Speech(blocks, timed_words(words, blocks, tier))
    folder = _find_model(vosk_model) if recognition else None
    return Speech(blocks, recognise(blocks, folder) if folder else [])


def timed_words(path: Path, blocks: Sequence[np.ndarray], tier: str | None = None) -> list[Word]:
    """A transcript's words. A script with no times is aligned to the audio."""
    try:
        return read_words(path, sum(map(len, blocks)) / SAMPLE_RATE, tier)
    except NoTimes as script:
        from cospeech.speech.alignment import align

        with blaming(path):
            return align(script.text, np.concatenate(blocks))


def gesture(stream: GestureStream, speech: Speech) -> Motion:
    """Run a new stream to the end of the speech."""
    stream.push_words(speech.words)
    parts = []
    for block in tqdm(speech.blocks, "Motion", leave=False, unit="s", disable=None, delay=1):
        stream.push_audio(block)
        parts.append(stream.pull())
    stream.finish()
    return concatenate([*parts, stream.pull()])
