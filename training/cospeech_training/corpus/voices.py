"""Text to speech, with Kokoro, Piper's public-domain voices and espeak-ng."""
# ruff: noqa: RUF001 (IPA letters look like Latin ones.)

import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import piper
import soxr
from huggingface_hub import hf_hub_download

from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.corpus import kokoro

# The spaces and stress marks before a phone, then its letter and the marks that modify it.
_PHONE = re.compile(r"[ ˈˌ]*([^\W\dˈˌːʰʲ][ːʰʲ\u0300-\u036f]*)")
_IPA = {letter: pair for pair, letter in kokoro.LETTERS.items()} | {"T": "ɾ", "ᵊ": "ə"}


class Phone(NamedTuple):
    start: float  # seconds
    end: float
    symbol: str  # IPA, without stress marks


class Recording(NamedTuple):
    audio: np.ndarray  # 16 kHz
    phones: list[Phone]  # empty where they are not known


def speak(voice: str, text: str, data: Path | None = None) -> np.ndarray:
    """The audio of `record`."""
    return record(voice, text, data).audio


def record(voice: str, text: str, data: Path | None = None, speed: float = 1.0) -> Recording:
    """`voice` is Kokoro's ("af_heart"), Piper's ("en_US-john-medium") or espeak-ng's ("de+f2").

    Kokoro's voices are read from the source folder `data`. espeak-ng gives no phones.
    """
    if "+" in voice:
        return Recording(_espeak(voice, text, speed), [])
    if "-" in voice:
        return _piper(voice, text, speed)
    if data is None:
        raise UserError(f"the voice {voice} needs the folder that holds {kokoro.VOICES_FILE}")
    audio, tokens, bounds = kokoro.synthesise(voice, text, data, speed)
    return _timed(soxr.resample(audio, kokoro.RATE, SAMPLE_RATE), tokens, bounds)


def _timed(audio: np.ndarray, tokens: str, bounds: np.ndarray) -> Recording:
    """Group a synthesiser's tokens into phones. `bounds` are (tokens + 1,) seconds."""
    phones = []
    for match in _PHONE.finditer(tokens):
        symbol = _IPA.get(match[1][0], match[1][0]) + match[1][1:]
        phones.append(Phone(float(bounds[match.start()]), float(bounds[match.end()]), symbol))
    return Recording(audio, phones)


def _espeak(voice: str, text: str, speed: float) -> np.ndarray:
    if not shutil.which("espeak-ng"):
        raise UserError("the corpus needs the espeak-ng program; install it")
    with tempfile.TemporaryDirectory() as folder:
        path, words_a_minute = Path(folder, "speech.wav"), str(round(160 * speed))
        command = ["espeak-ng", "-v", voice, "-s", words_a_minute, "-w", str(path), "--stdin"]
        subprocess.run(command, input=text.encode(), check=True)
        return read_audio(path)


def _piper(voice: str, text: str, speed: float) -> Recording:
    config = piper.SynthesisConfig(length_scale=1 / speed)
    chunks = list(_piper_voice(voice).synthesize(text, config, include_alignments=True))
    audio, rate = np.concatenate([c.audio_float_array for c in chunks]), chunks[0].sample_rate
    aligned = [token for chunk in chunks for token in chunk.phoneme_alignments or []]
    tokens = "".join(token.phoneme for token in aligned)
    bounds = np.cumsum([0, *(token.num_samples for token in aligned)]) / rate
    return _timed(soxr.resample(audio, rate, SAMPLE_RATE), tokens, bounds)


@functools.cache
def _piper_voice(name: str) -> piper.PiperVoice:
    locale, speaker, quality = name.split("-")
    path = f"{locale[:2]}/{locale}/{speaker}/{quality}/{name}.onnx"
    onnxruntime.set_seed(0)  # Piper draws its noise inside the graph.
    model, config = (hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json"))
    return piper.PiperVoice.load(model, config, include_alignments=True)
