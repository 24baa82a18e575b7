"""Say a typed line with a Piper voice, and time its words."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cospeech.audio.resampler import Resampler
from cospeech.errors import UserError
from cospeech.speech.alignment.aligner import Aligner
from cospeech.speech.words import Word
from cospeech_client import strip_tags

_LEAD_SECONDS = 0.4  # of silence, in which the hands can rise for a gesture on the first word
_PAUSE_SECONDS = 0.25  # after each sentence


def speak(voice_file: Path, line: str) -> tuple[np.ndarray, int, list[Word]]:
    """The samples, their rate, and the line's words and tags with their times."""
    voice = _load(voice_file)
    rate = voice.config.sample_rate
    pieces = [np.zeros(round(_LEAD_SECONDS * rate))]
    for sentence in voice.synthesize(strip_tags(line)):
        pieces += [sentence.audio_float_array, np.zeros(round(_PAUSE_SECONDS * rate))]
    samples = np.concatenate(pieces, dtype=np.float32)
    aligner = Aligner()  # The engine could align the line too, but the captions need the times.
    aligner.add_text(line)
    return samples, rate, aligner.push(Resampler(rate).convert(samples, last=True), last=True)


@cache
def _load(voice_file: Path) -> Any:
    from piper import PiperVoice

    try:
        return PiperVoice.load(voice_file)
    except Exception as error:  # ONNX Runtime's errors have no narrower class in common.
        raise UserError(
            f"{voice_file.name} is damaged, or is no Piper voice; download it again"
        ) from error
