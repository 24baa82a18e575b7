"""Text to speech, with Piper's public-domain voices and espeak-ng."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import piper
import soxr
from huggingface_hub import hf_hub_download

from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.speech.features import SAMPLE_RATE


def speak(voice: str, text: str) -> np.ndarray:
    """`voice` is Piper's, such as "en_US-john-medium", or espeak-ng's, such as "de+f2"."""
    if "+" not in voice:
        chunks = list(_piper_voice(voice).synthesize(text))
        audio = np.concatenate([chunk.audio_float_array for chunk in chunks])
        return soxr.resample(audio, chunks[0].sample_rate, SAMPLE_RATE)
    if not shutil.which("espeak-ng"):
        raise UserError("the corpus needs the espeak-ng program; install it")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        command = ["espeak-ng", "-v", voice, "-s", "160", "-w", str(path), "--stdin"]
        subprocess.run(command, input=text.encode(), check=True)
        return read_audio(path)


@functools.cache
def _piper_voice(name: str) -> piper.PiperVoice:
    locale, speaker, quality = name.split("-")
    path = f"{locale[:2]}/{locale}/{speaker}/{quality}/{name}.onnx"
    onnxruntime.set_seed(0)  # Piper draws its noise inside the graph.
    files = (hf_hub_download("rhasspy/piper-voices", path + end) for end in ("", ".json"))
    return piper.PiperVoice.load(*map(Path, files))  # type: ignore[arg-type]
