"""Real speech with its pitch and level changed, and its length kept."""

import numpy as np
import parselmouth
from parselmouth.praat import call
from scipy.signal import find_peaks

from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.words import Word
from cospeech_client.wire import FPS
from cospeech_training.data.accents import loudness, speaking
from cospeech_training.data.acoustics import speech_level

_PITCH_FLOOR, _PITCH_CEILING = 60, 500  # Hz
_FADE = 0.03  # seconds over which a changed word joins the untouched speech
_MOST_GAIN = 12  # dB by which a syllable's level may change


def _with_pitch(audio: np.ndarray, formula: str) -> np.ndarray:
    """Resynthesise by Praat's overlap-add. In `formula`, `self` is the pitch in Hz."""
    sound = parselmouth.Sound(audio.astype(np.float64), SAMPLE_RATE)
    manipulation = call(sound, "To Manipulation", 0.01, _PITCH_FLOOR, _PITCH_CEILING)
    pitch = call(manipulation, "Extract pitch tier")
    call(pitch, "Formula", formula)
    call([pitch, manipulation], "Replace pitch tier")
    return call(manipulation, "Get resynthesis (overlap-add)").values[0].astype(np.float32)


def emphasised(
    audio: np.ndarray, word: Word, semitones: float = 4, decibels: float = 6
) -> np.ndarray:
    """The word is higher and louder. The samples outside it are unchanged."""
    raised = _with_pitch(audio, f"self * {2 ** (semitones / 12)}")
    corners = [word.start, word.start + _FADE, word.end - _FADE, word.end]
    share = np.interp(np.arange(len(audio)) / SAMPLE_RATE, corners, [0, 1, 1, 0])
    # A change of pitch also changes the level, so the gain is set from the result.
    raised *= 10 ** (decibels / 20) * np.linalg.norm(share * audio) / np.linalg.norm(share * raised)
    return (audio + share * (raised - audio)).astype(np.float32)


def with_contrast(audio: np.ndarray, pitch_range: float, level_contrast: float) -> np.ndarray:
    """Scale how far the pitch and the syllables' levels stray from their medians.

    At 1 and 1 the speech is as it was, and at 0 and 0 it is a monotone. Its level is kept.
    """
    sound = parselmouth.Sound(audio.astype(np.float64), SAMPLE_RATE)
    pitch = sound.to_pitch(0.01, _PITCH_FLOOR, _PITCH_CEILING)
    median = call(pitch, "Get quantile", 0, 0, 0.5, "Hertz")
    scaled = f"{median} * (self / {median}) ^ {pitch_range}"
    changed = _with_pitch(audio, f"min(max({scaled}, {_PITCH_FLOOR}), {_PITCH_CEILING})")

    levels = loudness(changed)
    syllables = find_peaks(levels, prominence=3, distance=3)[0]
    syllables = syllables[speaking(levels)[syllables]]
    gains = (level_contrast - 1) * (levels[syllables] - np.median(levels[syllables]))
    seconds = np.arange(len(audio)) / SAMPLE_RATE
    decibels = np.interp(seconds, (syllables + 0.5) / FPS, gains.clip(-_MOST_GAIN, _MOST_GAIN))
    changed = changed * 10 ** (decibels / 20)
    return (changed * speech_level(audio) / speech_level(changed)).astype(np.float32)
