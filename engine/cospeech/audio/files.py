"""Read audio files."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from cospeech.errors import UserError
from cospeech.speech.features import SAMPLE_RATE


def audio_blocks(path: Path, rate: int = SAMPLE_RATE) -> Iterator[np.ndarray]:
    """Decode any file that FFmpeg knows to mono float32 at `rate`, a second at a time."""
    resampler = av.AudioResampler("flt", "mono", rate, frame_size=rate)
    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            if not container.streams.audio:
                raise UserError(f"{path} holds no sound; give an audio file")
            for frame in container.decode(audio=0):
                yield from (block.to_ndarray()[0] for block in resampler.resample(frame))
            yield from (block.to_ndarray()[0] for block in resampler.resample(None))
    except (av.FFmpegError, OSError) as error:
        raise UserError(
            f"cannot read {path} ({error.strerror}); give a WAV, FLAC, MP3, OGG or M4A file"
        ) from error


def read_audio(path: Path, rate: int = SAMPLE_RATE) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.float32), *audio_blocks(path, rate)])
