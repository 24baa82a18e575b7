"""Speech in many languages from espeak-ng, whose library reports when each phone starts.

It adds sounds that English lacks, and a kind of voice that no recording of a person resembles.
"""

# ruff: noqa: RUF001

import ctypes
import ctypes.util
import tomllib
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from cospeech.audio.files import write_wav
from cospeech.errors import UserError
from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.lips.phones import Phone, write_phones

_LANGUAGES = str.split("en-us en-us en-us en en de fr es it pt pl tr sv fi hu cs nl id sw")
_VARIANTS = ["", "", "", "+m1", "+m2", "+m3", "+m4", "+m7", "+f1", "+f2", "+f3", "+f4", "+klatt"]
# For each ARPAbet phone, the sounds of the IPA that look like it on the lips.
_LOOKS_LIKE = {
    "P": "p b m β ɓ",
    "F": "f v ʋ ɱ",
    "TH": "θ ð",
    "S": "s z ts dz",
    "SH": "ʃ ʒ tʃ dʒ ɕ ʑ ʂ ʐ tɕ dʑ",
    "T": "t d ɾ r ʈ ɖ",
    "N": "n l ɲ ɫ ʎ ɭ",
    "K": "k ɡ g ŋ x ɣ ʁ ç c ɟ",
    "HH": "h ɦ ʔ",
    "R": "ɹ",
    "ER": "ɜ ɚ",
    "AA": "a ɑ",
    "AE": "æ",
    "AH": "ʌ ɐ ə",
    "AY": "aɪ ai",
    "AW": "aʊ au",
    "EH": "ɛ e",
    "EY": "eɪ",
    "IH": "ɪ ɨ ᵻ ɯ",
    "IY": "i j ʝ",
    "AO": "ɔ ɒ œ",
    "OW": "o ø əʊ",
    "OY": "ɔɪ",
    "UH": "ʊ ʏ ɵ",
    "UW": "u y ʉ",
    "W": "w ɥ",
}
_ARPABET = {sound: name for name, sounds in _LOOKS_LIKE.items() for sound in sounds.split()}
_CLOSURE = 0.045  # seconds of silence before the burst of p, t or k, which is reported as its start

# These are from espeak-ng's speak_lib.h.
_SYNCHRONOUS, _PHONE_EVENTS_IN_IPA, _PHONE_EVENT, _UTF8, _RATE, _PITCH = 2, 3, 7, 1, 1, 3


class _Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("place_in_text", ctypes.c_int * 3),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("symbol", ctypes.c_char * 8),
    )


_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(_Event))


class Espeak:
    def __init__(self) -> None:
        if not (name := ctypes.util.find_library("espeak-ng")):
            raise UserError("these voices need espeak-ng's library; install espeak-ng")
        self._library = ctypes.CDLL(name)
        self._rate = self._library.espeak_Initialize(_SYNCHRONOUS, 0, None, _PHONE_EVENTS_IN_IPA)
        self._pcm = bytearray()
        self._starts: list[tuple[float, str]] = []
        self._callback = _Callback(self._receive)

    def say(
        self, text: str, voice: str, words_a_minute: int = 175, pitch: int = 50
    ) -> tuple[np.ndarray, list[Phone]]:
        """16 kHz audio, and its phones."""
        library, encoded = self._library, text.encode() + b"\0"
        if library.espeak_SetVoiceByName(voice.encode()):
            raise UserError(f"espeak-ng has no voice {voice}; install all of its data")
        library.espeak_SetSynthCallback(self._callback)
        library.espeak_SetParameter(_RATE, words_a_minute, 0)
        library.espeak_SetParameter(_PITCH, pitch, 0)
        self._pcm, self._starts = bytearray(), []
        library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded)), 0, 1, 0, _UTF8, None, None)
        audio = np.frombuffer(self._pcm, np.int16) / np.float32(32768)
        phones = [
            Phone(start, end, name)
            for (start, symbol), (end, _) in pairwise(self._starts)
            if end > start and (name := _ARPABET.get(symbol[:2], _ARPABET.get(symbol[:1])))
        ]
        return soxr.resample(audio, self._rate, SAMPLE_RATE), phones

    def _receive(self, samples: int | None, count: int, events: Any) -> int:
        self._pcm += ctypes.string_at(samples, 2 * count) if samples else b""
        for event in events:  # An event of type 0 ends the list.
            if not event.type:
                break
            if event.type == _PHONE_EVENT:
                start, symbol = event.milliseconds / 1000, event.symbol.decode(errors="ignore")
                if symbol.startswith(("p", "t", "k", "c")):
                    start = max(start - _CLOSURE, self._starts[-1][0] if self._starts else 0)
                self._starts.append((start, symbol))
        return 0


def synthesise(out: Path, count: int, seed: int = 0) -> None:
    """Write recordings and their TextGrids. Each language reads English lines by its own rules."""
    text = resources.files("cospeech_training.corpus").joinpath("sentences.toml").read_text("utf-8")
    lines = tomllib.loads(text)["training"].splitlines()
    espeak, rng = Espeak(), np.random.default_rng(seed)
    for number in range(count):
        voice = f"{rng.choice(_LANGUAGES)}{rng.choice(_VARIANTS)}"
        pace, pitch = rng.integers([140, 30], [200, 70]).tolist()
        audio, phones = espeak.say(" ".join(rng.choice(lines, 2)), voice, pace, pitch)
        write_phones(out / f"{number}.wav", phones)
        write_wav(out / f"{number}.wav", np.pad(audio, (0, SAMPLE_RATE // 4)))
