"""Cheap, causal speech features at 30 frames a second.

Levels are measured against the last two seconds, so gain and steady noise do not change them.
Stored models depend on these exact values, and golden values in the tests pin them.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import webrtcvad

from cospeech_client.wire import FPS

SAMPLE_RATE = 16000
FEATURES = (
    "voice",  # 1 where webrtcvad hears speech that also stands above the noise
    "pause",  # time since the last voice
    "beat",  # 1 as a stressed syllable begins, then fading
    "since_beat",
    "above_noise",
    "below_peak",
    "onset",
    "periodicity",
    "pitch",  # octaves from the speaker's recent mean
    "band_low",
    "band_mid",
    "band_high",
    "band_hiss",
)
_WINDOW = 640  # 40 ms, ending with the frame
_FFT = 1024  # long enough that no pitch lag wraps round
_VAD_SAMPLES = 480  # webrtcvad takes at most 30 ms
_MEMORY = 2 * FPS  # frames
_RANGE_DB = 35.0  # quieter than this below the peak counts as silence
_SILENCE_DB = -70.0  # spectral power; about one step of 16-bit audio
_VOICE_MARGIN_DB = 7.0
_BEAT_GAP = 10  # frames, at least
_BEAT_RISE_DB = 6.0  # within 3 frames
_TAPER = (_FFT * np.hanning(_WINDOW)).astype(np.float32)
BIN_HZ = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)
_BANDS_HZ = [(150, 3500), (90, 450), (450, 1200), (1200, 3500), (3500, 7500)]  # speech, then parts
_BANDS = np.array([(low <= BIN_HZ) & (high > BIN_HZ) for low, high in _BANDS_HZ], np.float32).T
# Rumble fills few bins, so its level jumps about like speech. It is given little weight.
_BANDS[:, 0] *= np.minimum(BIN_HZ / 800, 1) ** 2
PITCH_BAND = ((BIN_HZ >= 70) & (BIN_HZ < 1500)).astype(np.float32)
_LAGS = slice(SAMPLE_RATE // 450, SAMPLE_RATE // 70)
_COLD = np.full((len(_BANDS_HZ), _MEMORY - 1), np.nan, np.float32)


def first_sample(frame: int) -> int:
    return frame * SAMPLE_RATE // FPS


def whole_frames(samples: int) -> int:
    """How many frames that many samples complete."""
    return ((samples + 1) * FPS - 1) // SAMPLE_RATE


class FeatureExtractor:
    """What the features remember of one audio stream."""

    def __init__(self) -> None:
        self.vad = webrtcvad.Vad(2)
        self.tail = np.zeros(_WINDOW, np.float32)  # the last samples
        self.levels = _COLD  # (bands, frames) dB; NaN before the stream began
        self.octaves = np.zeros((2, _MEMORY - 1), np.float32)  # weighted pitch, and its weight
        self.pause = self.since_beat = _MEMORY  # frames

    def extract(self, samples: np.ndarray, first_frame: int) -> np.ndarray:
        """(frames, features) for the next samples, which span whole frames from `first_frame`."""
        return extract_together([self], [samples], [first_frame])[0]


def extract_together(
    streams: Sequence[FeatureExtractor], blocks: Sequence[np.ndarray], first_frames: Sequence[int]
) -> np.ndarray:
    """(streams, frames, features). Each block holds the same number of whole frames."""
    windows, power = power_spectra(streams, blocks, first_frames)
    levels, recent, peak, floor, above_noise = band_levels(streams, power)
    rise = levels[:, 1:] - np.maximum(recent[:, 1:, :, -2], floor[:, 1:])
    onset = np.fmax(rise, 0).sum(1) / rise.shape[1]
    below_peak = np.minimum(peak - levels[:, 0], _RANGE_DB)
    before = np.fmax(np.fmin.reduce(recent[:, 0, :, -4:-1], -1), floor[:, 0])

    voice, pause = voice_activity(streams, windows, peak, above_noise[:, 0])
    since_beat = _beats(streams, voice & (levels[:, 0] - before > _BEAT_RISE_DB), below_peak)
    columns = [voice, pause / FPS, np.exp(-since_beat / 3), np.minimum(since_beat, FPS) / 15]
    columns += [above_noise[:, 0] / 15, below_peak / 15, onset / 6, *_pitch(streams, power, voice)]
    return np.array([*columns, *(above_noise[:, 1:] / 15).swapaxes(0, 1)], "f").transpose(1, 2, 0)


def power_spectra(
    streams: Sequence[FeatureExtractor], blocks: Sequence[np.ndarray], first_frames: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The last 40 ms of each frame, (streams, frames, 640), and its power in 513 bins."""
    count = whole_frames(first_sample(first_frames[0]) + len(blocks[0])) - first_frames[0]
    windows = np.empty((len(streams), count, _WINDOW), np.float32)
    for stream, block, first, own in zip(streams, blocks, first_frames, windows, strict=True):
        audio = np.concatenate([stream.tail, block])
        stream.tail = audio[-_WINDOW:]
        own[:] = frame_endings(audio, first_sample(first), _WINDOW)
    windows -= windows.sum(-1, keepdims=True) / _WINDOW
    # NumPy transforms many float32 frames at once, 8 times as fast, only if they are padded already
    # and it has a scale to apply. The taper makes up for that scale.
    padded = np.zeros((*windows.shape[:2], _FFT), np.float32)
    np.multiply(windows, _TAPER, out=padded[..., :_WINDOW])
    spectrum = np.fft.rfft(padded, norm="forward")
    squares = np.square(spectrum.view(spectrum.real.dtype))  # real and imaginary parts in turn
    return windows, squares[..., 0::2] + squares[..., 1::2]


class BandLevels(NamedTuple):
    """In dB. The first band is that of speech as a whole."""

    levels: np.ndarray  # (streams, bands, frames)
    recent: np.ndarray  # (streams, bands, frames, 60) the two seconds that end with each frame
    peak: np.ndarray  # (streams, frames) of the first band in those seconds
    floor: np.ndarray  # like `levels`: the noise
    above_noise: np.ndarray  # like `levels`


def band_levels(streams: Sequence[FeatureExtractor], power: np.ndarray) -> BandLevels:
    levels = 10 * np.log10(power @ _BANDS + 1e-12).swapaxes(1, 2)  # (streams, bands, frames)
    history = np.concatenate([np.array([stream.levels for stream in streams]), levels], -1)
    for stream, kept in zip(streams, history[..., power.shape[1] :], strict=True):
        stream.levels = kept
    recent = sliding(history, _MEMORY)
    peak = np.fmax.reduce(recent[:, 0], -1)
    lowest_floor = np.maximum(peak - _RANGE_DB, _SILENCE_DB)[:, None]
    floor = np.maximum(np.fmin.reduce(recent, -1), lowest_floor)
    return BandLevels(levels, recent, peak, floor, np.maximum(levels - floor, 0))


def sliding(values: np.ndarray, size: int, hop: int = 1) -> np.ndarray:
    """NumPy's `sliding_window_view` on the last axis, without its cost in a step of one frame."""
    values = np.ascontiguousarray(values)
    shape = (*values.shape[:-1], (values.shape[-1] - size) // hop + 1, size)
    strides = (*values.strides[:-1], hop * values.itemsize, values.itemsize)
    return np.ndarray(shape, values.dtype, values, 0, strides)


def frame_endings(audio: np.ndarray, start: int, size: int) -> np.ndarray:
    """(frames, size): the samples that end with each frame that new audio completes.

    `audio` holds `size` earlier samples, and then the stream's from the sample `start` on.
    """
    return sliding(audio, size)[_frame_ends(start % SAMPLE_RATE, len(audio) - size)]


@lru_cache(maxsize=1024)
def _frame_ends(start: int, samples: int) -> np.ndarray:
    """Counted from the sample `start`."""
    frames = range(whole_frames(start), whole_frames(start + samples))
    return np.array([first_sample(frame + 1) - start for frame in frames], int)


def voice_activity(
    streams: Sequence[FeatureExtractor],
    windows: np.ndarray,
    peak: np.ndarray,
    above_noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Which frames are speech, and the frames since the last that was. Both (streams, frames)."""
    loud = above_noise > _VOICE_MARGIN_DB
    # webrtcvad misses quiet speech, so the audio is scaled to put the recent peak at one level.
    gain = 32767 * 10 ** ((25 - np.maximum(peak, _SILENCE_DB + _RANGE_DB)) / 20)
    pcm = (windows[..., -_VAD_SAMPLES:] * gain[..., None]).clip(-32767, 32767).astype(np.int16)
    pauses = []
    for stream, own_pcm, own_loud in zip(streams, pcm, loud.tolist(), strict=True):
        for samples, is_loud in zip(own_pcm, own_loud, strict=True):
            is_voice = stream.vad.is_speech(samples.tobytes(), SAMPLE_RATE) and is_loud
            stream.pause = 0 if is_voice else min(stream.pause + 1, _MEMORY)
            pauses.append(stream.pause)
    pause = np.array(pauses).reshape(loud.shape)
    return pause == 0, pause


def _beats(
    streams: Sequence[FeatureExtractor], rising: np.ndarray, below_peak: np.ndarray
) -> np.ndarray:
    """Frames since the level last rose to near its peak. After a long wait, less near will do."""
    since = []
    for stream, *own in zip(streams, rising.tolist(), below_peak.tolist(), strict=True):
        for rises, below in zip(*own, strict=True):
            waited = stream.since_beat + 1 - _BEAT_GAP
            is_beat = rises and waited >= 0 and below < min(3 + 0.3 * waited, 12)
            stream.since_beat = 0 if is_beat else min(stream.since_beat + 1, _MEMORY)
            since.append(stream.since_beat)
    return np.array(since).reshape(rising.shape)


def _pitch(
    streams: Sequence[FeatureExtractor], power: np.ndarray, voice: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The periodicity and pitch features, from the autocorrelation. Both (streams, frames)."""
    correlation = np.fft.irfft((power * PITCH_BAND).astype(np.complex64))  # Complex is quicker.
    at_lags = correlation[..., _LAGS]
    periodicity = at_lags.max(-1) / (correlation[..., 0] + 1e-9)
    octaves = -np.log2(at_lags.argmax(-1) + _LAGS.start, dtype=np.float32)
    weight = voice * np.maximum(periodicity - 0.3, 0)
    latest = np.array([octaves * weight, weight]).swapaxes(0, 1)
    history = np.concatenate([np.array([stream.octaves for stream in streams]), latest], -1)
    for stream, kept in zip(streams, history[..., voice.shape[1] :], strict=True):
        stream.octaves = kept
    total, total_weight = sliding(history, _MEMORY).sum(-1).swapaxes(0, 1)
    pitch = (octaves - total / np.maximum(total_weight, 1e-6)).clip(-0.7, 0.7)
    return 2 * periodicity, 5 * pitch * weight
