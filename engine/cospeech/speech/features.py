"""Cheap, causal speech features at 30 frames a second.

Levels are measured against the last two seconds, so gain and steady noise do not change them.
"""

import numpy as np
import webrtcvad
from numpy.lib.stride_tricks import sliding_window_view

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
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_HZ = np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE)
_BANDS_HZ = [(150, 3500), (90, 450), (450, 1200), (1200, 3500), (3500, 7500)]  # speech, then parts
_BANDS = np.array([(low <= _HZ) & (high > _HZ) for low, high in _BANDS_HZ], np.float32).T
# Rumble fills few bins, so its level jumps about like speech. It is given little weight.
_BANDS[:, 0] *= np.minimum(_HZ / 800, 1) ** 2
_PITCH_BAND = ((_HZ >= 70) & (_HZ < 1500)).astype(np.float32)
_LAGS = slice(SAMPLE_RATE // 450, SAMPLE_RATE // 70)
_COLD = np.full((_MEMORY - 1, len(_BANDS_HZ)), np.nan, np.float32)


def first_sample(frame: int) -> int:
    return frame * SAMPLE_RATE // FPS


def whole_frames(samples: int) -> int:
    """How many frames that many samples complete."""
    return ((samples + 1) * FPS - 1) // SAMPLE_RATE


class FeatureExtractor:
    """The state of one audio stream."""

    def __init__(self) -> None:
        self._vad = webrtcvad.Vad(2)
        self._tail = np.zeros(_WINDOW, np.float32)
        self._levels = _COLD  # (frames, bands) dB; NaN before the stream began
        self._octaves = np.zeros((_MEMORY - 1, 2), np.float32)  # weighted pitch, and its weight
        self._pause = self._since_beat = _MEMORY

    def extract(self, samples: np.ndarray, first_frame: int) -> np.ndarray:
        """(frames, features) for the next samples, which span whole frames from `first_frame`."""
        start = first_sample(first_frame)
        frames = range(first_frame, whole_frames(start + len(samples)))
        audio = np.concatenate([self._tail, samples])
        self._tail = audio[-_WINDOW:]
        windows = sliding_window_view(audio, _WINDOW)[[first_sample(f + 1) - start for f in frames]]
        windows -= windows.mean(1, keepdims=True)
        spectrum = np.fft.rfft(windows * _TAPER, _FFT)
        power = spectrum.real**2 + spectrum.imag**2

        levels = np.concatenate([self._levels, 10 * np.log10(power @ _BANDS + 1e-12)])
        self._levels = levels[1 - _MEMORY :]
        recent = sliding_window_view(np.ascontiguousarray(levels.T), _MEMORY, axis=1)
        peak = np.fmax.reduce(recent[0], -1)
        floor = np.maximum(np.fmin.reduce(recent, -1), np.maximum(peak - _RANGE_DB, _SILENCE_DB))
        above_noise = np.maximum(recent[..., -1] - floor, 0)  # (bands, frames)
        onset = np.fmax(recent[1:, :, -1] - np.maximum(recent[1:, :, -2], floor[1:]), 0).mean(0)

        voice, pause = self._voice(windows, peak, above_noise[0])
        periodicity, pitch = self._pitch(power, voice)
        below_peak = np.minimum(peak - recent[0, :, -1], _RANGE_DB)
        before = np.fmax(np.fmin.reduce(recent[0, :, -4:-1], -1), floor[0])
        since_beat = self._beats(voice & (recent[0, :, -1] - before > _BEAT_RISE_DB), below_peak)
        columns = [voice, pause, np.exp(-since_beat / 3), np.minimum(since_beat, FPS) / 15]
        columns += [above_noise[0] / 15, below_peak / 15, onset / 6]
        return np.array([*columns, periodicity, pitch, *(above_noise[1:] / 15)], np.float32).T

    def _voice(
        self, windows: np.ndarray, peak: np.ndarray, above_noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        # webrtcvad misses quiet speech, so it hears the recent peak at one level.
        gain = 32767 * 10 ** ((25 - np.maximum(peak, _SILENCE_DB + _RANGE_DB)) / 20)
        pcm = (windows[:, -_VAD_SAMPLES:] * gain[:, None]).clip(-32767, 32767).astype(np.int16)
        voice = above_noise > _VOICE_MARGIN_DB
        pause = np.empty(len(pcm))
        for frame, samples in enumerate(pcm):
            voice[frame] &= self._vad.is_speech(samples.tobytes(), SAMPLE_RATE)
            self._pause = pause[frame] = 0 if voice[frame] else min(self._pause + 1, _MEMORY)
        return voice, pause / FPS

    def _beats(self, rising: np.ndarray, below_peak: np.ndarray) -> np.ndarray:
        """Frames since the last rise to near the peak. The longer the wait, the less near."""
        since = np.empty(len(rising))
        for frame, (rises, below) in enumerate(zip(rising, below_peak, strict=True)):
            waited = self._since_beat + 1 - _BEAT_GAP
            is_beat = rises and waited >= 0 and below < min(3 + 0.3 * waited, 12)
            self._since_beat = since[frame] = 0 if is_beat else min(self._since_beat + 1, _MEMORY)
        return since

    def _pitch(self, power: np.ndarray, voice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        correlation = np.fft.irfft(power * _PITCH_BAND)
        periodicity = correlation[:, _LAGS].max(1) / (correlation[:, 0] + 1e-9)
        octaves = -np.log2(correlation[:, _LAGS].argmax(1) + _LAGS.start, dtype=np.float32)
        weight = voice * np.maximum(periodicity - 0.3, 0)
        history = np.concatenate([self._octaves, np.stack([octaves * weight, weight], 1)])
        self._octaves = history[1 - _MEMORY :]
        total, total_weight = sliding_window_view(history, _MEMORY, axis=0).sum(-1).T
        pitch = (octaves - total / np.maximum(total_weight, 1e-6)).clip(-0.7, 0.7)
        return 2 * periodicity, 5 * pitch * weight
