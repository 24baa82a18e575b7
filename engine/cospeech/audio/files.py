"""Read and write audio files."""

import wave
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.speech.features import SAMPLE_RATE

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff")
MAX_HOURS = 4


def audio_blocks(path: Path, rate: int = SAMPLE_RATE) -> Iterator[np.ndarray]:
    """Decode any file that FFmpeg knows to mono float32 at `rate`, a second at a time."""
    resampler = av.AudioResampler("flt", None, rate, frame_size=rate)
    local_only = {"protocol_whitelist": "file"}  # a playlist could otherwise name a URL
    try:
        with path.open("rb") as file, av.open(file, "r", options=local_only) as container:
            if not container.streams.audio:
                raise UserError(f"{path} holds no sound; give an audio file")
            stated_seconds = (container.duration or 0) / av.time_base
            # AAC pads its end, and only MP4's stated length is sure to be more than an estimate.
            exact = stated_seconds and "mp4" in container.format.name
            remaining = round(rate * (stated_seconds if exact else MAX_HOURS * 3600))
            frames = chain(container.decode(audio=0), [None])  # None flushes the resampler
            blocks = (block for frame in frames for block in resampler.resample(frame))
            for seconds, block in enumerate(blocks, 1):
                if max(seconds, stated_seconds) > MAX_HOURS * 3600:
                    raise UserError(f"{path} lasts over {MAX_HOURS} hours; split it")
                if remaining > 0:
                    yield block.to_ndarray().reshape(block.samples, -1)[:remaining].mean(1)
                remaining -= block.samples
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(
            f"cannot read {path} ({cause}); give a WAV, FLAC, MP3, OGG or M4A file"
        ) from error


def read_audio(path: Path, rate: int = SAMPLE_RATE) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.float32), *audio_blocks(path, rate)])


def write_wav(path: Path, audio: np.ndarray) -> None:
    """16 kHz mono, 16 bits."""
    with written_whole(path) as scratch, wave.open(str(scratch), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((audio.clip(-1, 1) * 32767).astype("<i2").tobytes())
