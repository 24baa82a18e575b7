"""Time the phones of English recordings whose text is known, with CMU Sphinx.

The engine's aligner gives only words, in steps of 20 ms. Sphinx's own gives phones, in steps of 10.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
from soundswallower import Decoder
from tqdm import tqdm

from cospeech.audio.files import read_audio, write_wav
from cospeech.errors import UserError
from cospeech.speech.alignment.model_files import DICTIONARY, MODEL_FOLDER
from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.lips.phones import Phone, write_phones

_STEPS_A_SECOND = 100


class PhoneAligner:
    def __init__(self) -> None:
        # Choosing two Gaussians at every other step doubles the speed.
        model = {"hmm": str(MODEL_FOLDER), "dict": str(DICTIONARY), "samprate": SAMPLE_RATE}
        self._decoder = Decoder(**model, topn=2, ds=2, loglevel="FATAL")

    def phones(self, text: str, audio: np.ndarray) -> list[Phone]:
        """Empty if a word is not in the dictionary, or if the text does not fit the audio."""
        decoder = self._decoder
        try:
            decoder.set_align_text(text.lower())
            decoder.start_utt()
            decoder.process_raw((audio.clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
            decoder.end_utt()
            alignment = decoder.alignment
        except RuntimeError:
            return []
        phones = alignment.phones() if alignment else []
        steps = [(phone.start, phone.start + phone.duration, phone.name) for phone in phones]
        return [
            Phone(start / _STEPS_A_SECOND, end / _STEPS_A_SECOND, name)
            for start, end, name in steps
            if name.isalpha() and name != "SIL"
        ]


def align_corpus(source: Path, out: Path, seconds_a_voice: float) -> None:
    """Write OUT/VOICE/NAME.wav and its TextGrid. Those that are there already are kept.

    The source has lists of `NAME WORDS`, as LibriSpeech and Kaldi's corpora do. Each folder of
    audio counts as a voice.
    """
    lists = [*source.rglob("*.trans.txt"), *source.rglob("text")]
    rows = (line.split() for path in lists for line in path.read_text("utf-8").splitlines())
    texts = {row[0]: " ".join(row[1:]) for row in rows if row}
    paths = sorted(path for path in source.rglob("*.*") if path.stem in texts)
    if not paths:
        raise UserError(f"{source} has no audio that a `*.trans.txt` or `text` file lists")
    aligner = PhoneAligner()
    seconds: dict[str, float] = defaultdict(float)
    for path in tqdm(paths, "Aligning", disable=None):
        voice = "-".join(path.parent.relative_to(source).parts)
        if seconds[voice] >= seconds_a_voice:
            continue
        audio, target = read_audio(path), out / voice / f"{path.stem}.wav"
        if not target.exists():
            if not (phones := aligner.phones(texts[path.stem], audio)):
                continue
            write_phones(target, phones)
            write_wav(target, audio)
        seconds[voice] += len(audio) / SAMPLE_RATE
