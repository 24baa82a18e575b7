"""The audio values of one stream, block by block."""

import numpy as np

from cospeech.speech.features import FEATURES, FeatureExtractor, first_sample, whole_frames
from cospeech.speech.hearing import WINDOW_FRAMES
from cospeech.speech.paper import onsets, spectrum
from cospeech.speech.paper.encoder import WINDOW_SAMPLES, SpeechEncoder
from cospeech.speech.paper.levels import Levels, RunningLevels
from cospeech.speech.paper.prosody import PROSODY, prosody

PITCH_COLUMN = spectrum.COEFFICIENTS + spectrum.BANDS + PROSODY.index("pitch")
SIGNAL_VALUES = spectrum.COEFFICIENTS + spectrum.BANDS + len(PROSODY) + 1  # all but the encoder's
_SPEECH_FRAMES = 8  # with voice, for a block to count as speech; a click has fewer
_MIRRORED = 2048  # samples that stand in for the future: half of the longest window
_ONSET_LEAD = 12  # hops before a block that bear on its onsets


class PaperExtractor:
    """Columns: MFCC, log mel, prosody, the encoder's state, onset."""

    def __init__(self, encoder: SpeechEncoder) -> None:
        self._encoder = encoder
        self._voice = FeatureExtractor()
        self._levels = RunningLevels()
        self._audio = np.zeros(0, np.float32)  # the last block, after a window of its past
        self._origin = 0  # the stream's sample at which `_audio` begins

    def extract(self, samples: np.ndarray, first_frame: int) -> np.ndarray:
        """(frames, features) for the next samples, which span whole frames from `first_frame`."""
        start = first_sample(first_frame)
        end = whole_frames(start + len(samples))
        blocks = []
        for frame in range(first_frame, end, WINDOW_FRAMES):
            edges = np.array(
                [*map(first_sample, range(frame, min(frame + WINDOW_FRAMES, end) + 1))]
            )
            blocks.append(self._block(samples[edges[0] - start : edges[-1] - start], frame, edges))
        return np.concatenate(blocks, dtype=np.float32)

    def _block(self, samples: np.ndarray, first_frame: int, edges: np.ndarray) -> np.ndarray:
        """`edges`: the stream's samples at which the frames begin, and at which the last ends."""
        # Slicing by position forgets what an interrupted stream has taken back.
        past = self._audio[: max(edges[0] - self._origin, 0)][-WINDOW_SAMPLES:]
        audio = self._audio = np.concatenate([past, samples], dtype=np.float32)
        self._origin = edges[0] - len(past)
        edges = edges - self._origin
        starts = edges[:-1]
        # A cut to silence would put a click in every band at the end of every block.
        continued = np.pad(audio, (0, _MIRRORED), "reflect")

        power = spectrum.mel_power(continued, starts)
        hops = np.arange(-self._origin % onsets.HOP, len(audio) + onsets.HOP, onsets.HOP)
        hops = hops[hops >= len(past) - _ONSET_LEAD * onsets.HOP]
        content = onsets.high_frequency_content(continued, hops)
        window = audio[-WINDOW_SAMPLES:]  # a short block is heard with what led up to it
        centred = window - window.mean()
        voice = self._voice.extract(samples, first_frame)[:, FEATURES.index("voice")]
        levels = self._levels.update(
            Levels(centred.var(), np.abs(centred).max(), power.max(), content.max()),
            is_speech=voice.sum() >= _SPEECH_FRAMES,
        )

        onset_samples = hops[onsets.onset_hops(content, levels.high_frequency_content)]
        return np.column_stack(
            [
                spectrum.mfcc(power, levels.mel_power),
                spectrum.log_mel(power),
                prosody(continued, len(past), len(starts), levels.amplitude),
                self._encoder.at(centred / levels.variance**0.5, starts - len(audio) + len(window)),
                np.diff(np.searchsorted(onset_samples, edges)) > 0,
            ]
        )
