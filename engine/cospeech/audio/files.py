"""Read and write audio files."""

import logging
import wave
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.speech.features import SAMPLE_RATE

SOUND_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".aifc", ".oga"),
    *(
        ".ac3",
        ".amr",
        ".au",
        ".caf",
        ".m4b",
        ".mka",
        ".mp2",
        ".spx",
        ".w64",
        ".weba",
        ".wma",
        ".wv",
    ),
)
VIDEO_SUFFIXES = (".webm", ".mp4", ".mkv", ".mov", ".m4v", ".avi", ".3gp", ".flv", ".mpg", ".wmv")
AUDIO_SUFFIXES = SOUND_SUFFIXES + VIDEO_SUFFIXES  # in order of preference
MAX_HOURS = 4
# Timestamps jitter, and encoders delay the sound a little. Only a longer gap is missing sound.
_SHORTEST_GAP_SECONDS = 0.1
# Broadcast formats may reset their clock. As in FFmpeg, a jump this long is a reset and no gap.
_CLOCK_RESET_SECONDS = 10
# Channels cancel if their mean keeps less than this share of the power that unrelated ones would.
_CANCELLED_POWER = 0.1

log = logging.getLogger("cospeech")


def audio_blocks(path: Path, rate: int = SAMPLE_RATE) -> Iterator[np.ndarray]:
    """Decode any file that FFmpeg knows to mono float32 at `rate`, a second at a time.

    The samples keep the times at which a player would play them, so a late start or a gap in the
    sound becomes silence.
    """
    try:
        with _opened(path) as container:
            if not container.streams.audio:
                raise UserError(f"{path} holds no sound; give an audio file")
            stated_seconds = (container.duration or 0) / av.time_base
            # AAC pads its end, and only MP4's stated length is sure to be more than an estimate.
            exact = stated_seconds and "mp4" in container.format.name
            remaining = round(rate * (stated_seconds if exact else MAX_HOURS * 3600))
            pieces = _mono_pieces(_frames(path, container), rate)
            for seconds, block in enumerate(_whole_seconds(pieces, rate), 1):
                if max(seconds, stated_seconds) > MAX_HOURS * 3600:
                    raise UserError(f"{path} lasts over {MAX_HOURS} hours; split it")
                if remaining > 0:
                    yield block[:remaining]
                remaining -= len(block)
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(
            f"cannot read {path} ({cause}); give a WAV, FLAC, MP3, OGG or M4A file"
        ) from error


def has_sound(path: Path) -> bool:
    """Whether FFmpeg finds a sound track in the file, whatever its suffix."""
    try:
        with _opened(path) as container:
            return bool(container.streams.audio)
    except (av.FFmpegError, OSError, ValueError):
        return False


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    local_only = {"protocol_whitelist": "file"}  # A playlist could otherwise name a URL.
    with path.open("rb") as file, av.open(file, "r", options=local_only) as container:
        yield container


def _played_track(path: Path, container: InputContainer) -> av.AudioStream:
    """The track that a player would play: the first that is marked as the default."""
    tracks = container.streams.audio
    marked = [track for track in tracks if track.disposition & Disposition.default] or tracks
    if len(marked) > 1:
        log.warning(
            "%s has %d sound tracks and no one default, so track %d is used; "
            "to use another, save it as a file of its own",
            *(path, len(tracks), tracks.index(marked[0]) + 1),
        )
    return marked[0]


def _frames(path: Path, container: InputContainer) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each decoded frame, after the seconds of silence that come before it."""
    may_reset = container.format.flags & Flags.ts_discont.value
    due = (container.start_time or 0) / av.time_base  # when the next frame should start
    damaged = decoded = 0
    for packet in container.demux(_played_track(path, container)):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            # MP3 and AAC files can be joined end to end, which leaves tags between their frames.
            if container.format.name not in ("mp3", "aac"):
                raise
            damaged += not bytes(packet).startswith((b"ID3", b"TAG", b"APETAGEX"))
            due += float((packet.duration or 0) * (packet.time_base or 0))  # Tags take no time.
            continue
        for frame in frames:
            gap = (frame.time or 0.0) - due
            if gap < _SHORTEST_GAP_SECONDS:
                gap = 0.0
            due += gap + frame.samples / frame.sample_rate
            decoded += 1
            yield (0.0 if may_reset and gap > _CLOCK_RESET_SECONDS else gap), frame
    if damaged > decoded:
        raise ValueError("most of it is damaged")
    if damaged:
        log.warning("%s has %d parts that are not sound, which were left out", path, damaged)


def _mono_pieces(frames: Iterable[tuple[float, av.AudioFrame]], rate: int) -> Iterator[np.ndarray]:
    """The frames and their gaps at `rate`, in pieces of at most a second."""
    resampler, form = av.AudioResampler(), None
    for gap, frame in frames:
        # A resampler takes one form of sound, and joined files may change it.
        new_form = frame.sample_rate, frame.format.name, frame.layout.nb_channels
        if gap or new_form != form:
            yield from map(_mono, resampler.resample(None))  # None flushes it.
            for left in range(round(gap * rate), 0, -rate):
                yield np.zeros(min(left, rate), np.float32)
            resampler, form = av.AudioResampler("flt", None, rate, frame_size=rate), new_form
        for block in resampler.resample(frame):
            yield _mono(block)
    yield from map(_mono, resampler.resample(None))


def _mono(block: av.AudioFrame) -> np.ndarray:
    """The mean of the channels. If a miswired cable makes them cancel, some are flipped first."""
    samples = block.to_ndarray().reshape(block.samples, -1)
    count = samples.shape[1]
    if count == 1:
        return samples[:, 0].copy()
    # NumPy's mean is slow along so short an axis.
    mean = (samples[:, 0] + samples[:, 1]) / 2 if count == 2 else samples.mean(1)
    unrelated_power = np.einsum("ij,ij", samples, samples) / count**2
    if not np.einsum("i,i", mean, mean) < _CANCELLED_POWER * unrelated_power:
        return mean
    loudest = samples[:, np.square(samples).sum(0).argmax()]
    opposed = loudest @ samples < 0
    # The first channel keeps its sign, so that one second joins the next without a click.
    return np.where(opposed != opposed[0], -samples, samples).mean(1)


def _whole_seconds(pieces: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Blocks of `rate` samples, then what is left."""
    held = np.zeros(0, np.float32)
    for piece in pieces:
        held = np.concatenate([held, piece]) if len(held) else piece
        while len(held) >= rate:
            yield held[:rate]
            held = held[rate:]
    if len(held):
        yield held


def read_audio(path: Path, rate: int = SAMPLE_RATE) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.float32), *audio_blocks(path, rate)])


def write_wav(path: Path, audio: np.ndarray) -> None:
    """16 kHz mono, 16 bits."""
    with written_whole(path) as scratch, wave.open(str(scratch), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((audio.clip(-1, 1) * 32767).astype("<i2").tobytes())
