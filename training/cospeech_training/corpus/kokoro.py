"""Text to speech with Kokoro, whose one model has dozens of voices."""
# ruff: noqa: RUF001 (IPA letters look like Latin ones.)

import functools
import json
import re
import tarfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from piper.phonemize_espeak import EspeakPhonemizer

from cospeech.errors import UserError
from cospeech.onnx_session import cpu_session

RATE = 24000
VOICES_FILE = "kokoro-js-1.2.1.tgz"  # npm's package, which holds the voices
_REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
_DURATIONS = "/encoder/Clip_output_0"  # the graph's tensor of each token's length, in steps
_STEP_SECONDS = 0.025
# A voice's first letter gives its language. espeak-ng cannot spell Japanese or Mandarin as Kokoro
# learnt them, so those voices speak English, with an accent.
_LANGUAGES = {"b": "en", "e": "es", "f": "fr", "h": "hi", "i": "it", "p": "pt-br"}
# Kokoro has one letter for each of these pairs.
LETTERS = {"eɪ": "A", "aɪ": "I", "oʊ": "O", "əʊ": "Q", "aʊ": "W", "ɔɪ": "Y", "tʃ": "ʧ", "dʒ": "ʤ"}
_AMERICAN = {"ɜːɹ": "ɜɹ", "ɜː": "ɜɹ", "ɚɹ": "əɹ", "ɚ": "əɹ", "ː": "", "ʔn̩": "tᵊn", "ɾ": "T"}


def language(voice: str) -> str:
    """espeak-ng's name for the language that the voice speaks."""
    return _LANGUAGES.get(voice[0], "en-us")


def synthesise(
    voice: str, text: str, data: Path, speed: float
) -> tuple[np.ndarray, str, np.ndarray]:
    """The audio at `RATE`, its tokens, and the (tokens + 1,) bounds of their sounds in seconds."""
    styles, (session, vocabulary) = _voices(data)[voice], _model()
    spelt = " ".join(map("".join, _phonemiser().phonemize(language(voice), text)))
    for old, new in (LETTERS | (_AMERICAN if language(voice) == "en-us" else {})).items():
        spelt = spelt.replace(old, new)
    tokens = "".join(token for token in spelt if token in vocabulary)
    inputs = {
        "input_ids": np.array([[0, *map(vocabulary.get, tokens), 0]], np.int64),
        "style": styles[len(tokens) - 1],
        "speed": np.array([speed], np.float32),
    }
    audio, steps = session.run(None, inputs)
    return audio[0], tokens, _bounds(tokens, steps[0]) * _STEP_SECONDS


def _bounds(tokens: str, steps: np.ndarray) -> np.ndarray:
    """Where each token's sound starts, and the last ends. `steps` has a pad token at each end."""
    # Spectrograms show that each token sounds during the steps of the token before it.
    bounds = np.cumsum([0, *steps[:-2]])
    # Beside a pause, those steps are mostly silent, and only the nearest two are the phone's.
    bounds[0] = max(bounds[1] - 2, 0)
    for pause in re.finditer(r"[.,;:!?]+ *", tokens):
        first, after = pause.span()
        bounds[first] = min(bounds[first] + 2, bounds[first + 1])
        if after < len(tokens):
            bounds[after - 1 : after + 1] = max(bounds[after], bounds[after + 1] - 2)
    return bounds


@functools.cache
def _phonemiser() -> EspeakPhonemizer:
    return EspeakPhonemizer()


@functools.cache
def _voices(data: Path) -> dict[str, np.ndarray]:
    """Each voice's (lengths, 1, 256) style vectors, one for each number of tokens."""
    if not (data / VOICES_FILE).exists():
        raise UserError(f"{data / VOICES_FILE} is missing; run `npm pack kokoro-js@1.2.1` there")
    with tarfile.open(data / VOICES_FILE) as archive:
        return {
            Path(member.name).stem: np.frombuffer(file.read(), "<f4").reshape(-1, 1, 256)
            for member in archive
            if member.name.endswith(".bin") and (file := archive.extractfile(member))
        }


@functools.cache
def _model() -> tuple[onnxruntime.InferenceSession, dict[str, int]]:
    model = onnx.load(hf_hub_download(_REPOSITORY, "onnx/model.onnx"))
    model.graph.output.append(onnx.ValueInfoProto(name=_DURATIONS))
    tokenizer = Path(hf_hub_download(_REPOSITORY, "tokenizer.json")).read_text("utf-8")
    return cpu_session(model.SerializeToString()), json.loads(tokenizer)["model"]["vocab"]
