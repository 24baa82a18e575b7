"""Record the tour that `cospeech demo` plays: two of Kokoro's voices, and the time of each word.

python -m cospeech_training.corpus.tour FOLDER   # the folder that holds Kokoro's voices
"""

import json
import sys
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from cospeech.assets import TOUR
from cospeech.speech.alignment.whole import align
from cospeech.speech.features import SAMPLE_RATE
from cospeech_client import strip_tags
from cospeech_training.corpus import kokoro

_VOICES = {"character": "am_michael", "partner": "af_heart"}
_BIT_RATE = 24_000
_LOUDNESS = 0.08  # the root mean square of each phrase, so that the two voices match
_SILENCE = 0.004  # Kokoro pads each phrase with sound below this level.
_MARGIN_SECONDS = 0.06  # of that padding is kept

# A turn is its speaker, its phrases, and the seconds until the next turn. A phrase is its text and
# the pause after it. The pauses leave each gesture the second or so that it needs.
_SCRIPT = [
    (
        "character",
        [
            ("", 0.5),
            ("[wave] Hi there!", 0.7),
            ("[welcome] Welcome to cospeech.", 0.7),
            ("Give [me] me a voice, and my hands, my lips and my eyes all follow along.", 0.6),
            ("I can show you something [big] enormous,", 0.35),
            ("or something really [small] tiny.", 0.7),
            ("And if you're lost, the exit is on your [left] left.", 0.3),
        ],
        0.7,
    ),
    (
        "partner",
        [
            ("Okay, that works while you're the one talking.", 0.8),
            ("But what do you do when somebody else has the floor?", 0.1),
        ],
        2.0,
    ),
    (
        "character",
        [
            ("Good question!", 0.5),
            ("[one] First, I listen.", 0.55),
            ("[two] Second, I take a moment to think.", 0.55),
            ("And [three] third, I answer.", 0.2),
        ],
        0.6,
    ),
    ("partner", [("I suppose all of that needs a huge graphics card?", 0.1)], 0.9),
    (
        "character",
        [
            ("[none] Not at all!", 0.6),
            ("I'm running live, on an ordinary processor.", 0.7),
            ("Now it's [you] your turn.", 0.6),
            ("Talk to me, try a gesture, or drop in an [offer] avatar of your own.", 0.6),
            ("Have [thumbs_up] fun!", 0.8),
        ],
        0.0,
    ),
]


def record(data: Path) -> None:
    pieces: list[np.ndarray] = []
    turns: list[dict[str, Any]] = []

    def seconds() -> float:
        return round(sum(map(len, pieces)) / kokoro.RATE, 3)

    for speaker, phrases, gap in _SCRIPT:
        start, words = seconds(), []
        for text, pause in phrases:
            if text:
                audio, offset = _speak(_VOICES[speaker], text, data), seconds() - start
                for word in align(text, soxr.resample(audio, kokoro.RATE, SAMPLE_RATE)):
                    times = (round(offset + time, 2) for time in (word.start, word.end))
                    words.append([word.text, *times])
                pieces.append(audio)
            pieces.append(_silence(pause))
        turns.append({"speaker": speaker, "start": start, "end": seconds(), "words": words})
        pieces.append(_silence(gap))
    _write_opus(TOUR, np.concatenate(pieces))
    rows = ",\n".join(map(json.dumps, turns))
    TOUR.with_suffix(".json").write_text(f"[\n{rows}\n]\n", "utf-8")


def _speak(voice: str, text: str, data: Path) -> np.ndarray:
    spoken = strip_tags(text).replace("cospeech", "co-speech")
    audio = kokoro.synthesise(voice, spoken, data, speed=1.0)[0]
    sounding, margin = np.flatnonzero(abs(audio) > _SILENCE), round(_MARGIN_SECONDS * kokoro.RATE)
    audio = audio[max(sounding[0] - margin, 0) : sounding[-1] + margin]
    return audio * min(_LOUDNESS / audio.std(), 0.9 / abs(audio).max())


def _silence(seconds: float) -> np.ndarray:
    return np.zeros(round(seconds * kokoro.RATE), np.float32)


def _write_opus(path: Path, audio: np.ndarray) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libopus", rate=kokoro.RATE, layout="mono")
        stream.cctx.bit_rate = _BIT_RATE
        frame = av.AudioFrame.from_ndarray(audio[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = kokoro.RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])


if __name__ == "__main__":
    record(Path(sys.argv[1]))
