"""The starter's features: what the voice does, a row for each frame, with no look-ahead.

Stress and liveliness are measured against the speaker's own recent speech, so gain does not change
them. Any sound that is not speech reads as silence.

A row also holds *dice*: values of -0.5, 0 or 0.5, thrown again at some stressed syllables from
the seed and the sound of that syllable. They are noise that lasts. Diffusion's own noise is new for
every token, and a small model cannot hold a choice of hand or place for a phrase with it.
"""

import hashlib
import struct
from collections.abc import Sequence

import numpy as np

from cospeech.speech.features import BIN_HZ, PITCH_BAND, SAMPLE_RATE
from cospeech.speech.voice import VoiceListener, listen
from cospeech_client.wire import FPS

COLUMNS = (
    "voice",  # 1 in speech
    "pause",  # seconds since the last voice, up to 2
    "spoken",  # rises from 0 to 1 in the first six seconds after a long pause
    "since_beat",  # seconds since a stressed syllable began, up to 2
    "stress",  # of that syllable, 0 to 1; it may grow in the syllable's first frames
    "arousal",  # 0 for flat speech to 1 for excited speech
    "level",  # tens of dB above the speaker's usual vowel
    "pitch",  # octaves above the speaker's usual pitch
    "beat",  # 1 as a stressed syllable begins, then fading
    "impulse",  # its stress, swelling and fading in the third of a second after that
)
# These are 0 until `foresight.py` fills them in, for speech that is known ahead.
COMING = ("sighted", "voice_coming", "countdown", "next_stress", "wind_up", "landing")
COLUMN = {name: index for index, name in enumerate(COLUMNS + COMING)}
# The chance that each die is thrown again at a stressed syllable within a phrase.
_RETHROWN = [0.14] * 4 + [0.35] * 8 + [1.2] * 2 + [0.9] * 16
_RETHROWN_AFTER_PAUSE = 0.65
DICE = slice(len(COLUMN), len(COLUMN) + len(_RETHROWN))
_FACES = (-0.5, 0.0, 0.5)
STRESS_FRAMES = 6  # after a beat, in which its stress can still grow

_LONGEST = 2 * FPS  # frames that the counters go up to
_PHRASE_PAUSE = 8  # frames
_TURN_PAUSE = 45
_LONG_TURN = 6 * FPS
_BEAT_GAP = 10  # frames between beats, unless the second is much the stronger
_LAGS = np.arange(SAMPLE_RATE // 500, SAMPLE_RATE // 70)  # samples in a period of the pitch
_LAG_GAIN = (1 + _LAGS / _LAGS[-1]).astype(np.float32)  # makes up for the window's taper
_PITCH_BINS = slice(PITCH_BAND.argmax(), PITCH_BAND.nonzero()[0][-1] + 1)
# (bins, 1 + lags): takes those bins to the autocorrelation at no lag, and then at each of `_LAGS`.
# So few of each are quicker by this product than by a whole inverse transform.
_COSINES = np.cos(2 * np.pi / SAMPLE_RATE * np.outer(BIN_HZ[_PITCH_BINS], np.r_[0, _LAGS]))
_TO_CORRELATION = (_COSINES * np.r_[1, _LAG_GAIN]).astype(np.float32)
_VOWEL_BAND = (np.minimum(BIN_HZ / 300, 1) ** 4 * (BIN_HZ < 3200)).astype(np.float32)
_PERIODIC = 0.5  # the least autocorrelation of a frame with a pitch
_FULL_STRESS = 3.0  # prominence, in which 10 dB counts 1, and an octave 2.4
_USUAL_RANGE = 0.18  # octaves: the mean distance of ordinary speech from its mean pitch
_OCTAVES = {int(lag): -float(np.log2(lag)) for lag in _LAGS}
_BEAT = np.exp(-np.arange(_LONGEST + 1) / 3).tolist()  # by frames since the beat
_IMPULSE = (2 * np.exp(-np.square((np.arange(_LONGEST + 1) - 5) / 4.5))).round(4).tolist()
# A row is packed as float32 bytes, which NumPy takes many times as fast as a list.
_pack_columns = struct.Struct(f"{len(COLUMNS)}f{4 * len(COMING)}x").pack  # `COMING` is left at 0
_pack_dice = struct.Struct(f"{len(_RETHROWN)}f").pack


class ProsodyExtractor(VoiceListener):
    """What the features remember of one audio stream."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self._seed = seed
        self._silent = _LONGEST  # frames
        self._longest_silence = _LONGEST  # since the last beat
        self._spoken = 0
        self._last_level = self._usual_level = self._usual_pitch = 0.0  # dB; octaves
        self._levels_heard = self._pitches_heard = 0  # frames in those means, up to a limit
        self._range, self._effort = _USUAL_RANGE, 0.0
        self._prominences = (-2.0, -2.0, -2.0)  # of the last three frames
        self._strongest = 0.0  # prominence of the last beat
        self._set_dice([0.0] * len(_RETHROWN))

    def extract(self, samples: np.ndarray, first_frame: int) -> np.ndarray:
        return extract_together([self], [samples], [first_frame])[0]

    def go_back_to(self, row: np.ndarray) -> None:
        """Carry on from this earlier row, because the audio after it was taken back."""
        counters = np.rint(row[1:4] * (FPS, _LONG_TURN, FPS)).astype(int)
        self._silent, self._spoken, self.since_beat = counters.tolist()
        self._set_dice(row[DICE].tolist())

    def step(
        self, frame: int, voice: bool, level: float, peak: float, effort: float, lag: int
    ) -> bytes:
        """One frame's row. Levels are in dB, and `lag` is the pitch's period in samples, or 0."""
        self._count(voice)
        louder = higher = 0.0
        prominence = -2.0
        if voice:
            if (lag or level > peak - 12) and level > self._last_level - 3:  # a vowel, not fading
                self._levels_heard = min(self._levels_heard + 1, 50)
                share = 2 / (self._levels_heard + 1)
                rise = level - self._usual_level  # One loud word must not set the measure.
                self._usual_level += share * (min(rise, 5) if self._levels_heard > 12 else rise)
                if self._levels_heard <= 4:  # The first vowel is still swelling.
                    self._usual_level = max(self._usual_level, level)
                self._effort += share * (effort - self._effort)
            louder = max((level - self._usual_level) / 10, -2) if self._levels_heard else -2
            higher = self._follow_pitch(_OCTAVES[lag]) if lag and louder > -1.2 else 0.0
            # A high pitch marks stress on a strong vowel. A low one says little either way.
            marked = 2.4 * higher * _clamp(1.2 + 2 * louder, 0, 1) if higher > 0 else 0.4 * higher
            # The first syllables have little to be compared with, so they count as ordinary.
            trust = self._levels_heard / (self._levels_heard + 3)
            prominence = trust * (louder + marked) + (1 - trust) * 1.2
            self._follow_beats(prominence, louder, (frame, lag, round(effort / 2)))
        self._last_level = level
        self._prominences = (*self._prominences[1:], prominence)
        raised_voice = _clamp(self._effort / 70, -0.15, 0.15)
        arousal = 0.5 + 2.8 * (self._range - _USUAL_RANGE) + raised_voice
        stress = _clamp(self._strongest / _FULL_STRESS, 0, 1) * (self.since_beat < _LONGEST)
        columns = _pack_columns(
            voice,
            self._silent / FPS,
            self._spoken / _LONG_TURN,
            self.since_beat / FPS,
            stress,
            _clamp(arousal, 0, 1) * (self._silent < _LONGEST),
            louder,
            higher,
            _BEAT[self.since_beat],
            _IMPULSE[self.since_beat] * stress,
        )
        return columns + self._packed_dice

    def _count(self, voice: bool) -> None:
        self._silent = 0 if voice else self._silent + (self._silent < _LONGEST)
        if self._silent > self._longest_silence:
            self._longest_silence = self._silent
        self.since_beat += self.since_beat < _LONGEST
        self._spoken += self._spoken < _LONG_TURN
        if self._silent >= _TURN_PAUSE:
            self._spoken = 0
        if self._silent == 2 * _PHRASE_PAUSE:  # A new sentence sets its own level sooner.
            self._levels_heard = min(self._levels_heard, 12)
        if self._silent == _TURN_PAUSE:  # The next line may be in another mood, or another voice.
            self._levels_heard, self._pitches_heard = 0, 0
            self._range = _USUAL_RANGE

    def _follow_pitch(self, octaves: float) -> float:
        """Returns how far it is above the usual pitch."""
        self._pitches_heard = heard = min(self._pitches_heard + 1, 90)
        if heard <= 4:
            self._usual_pitch += (octaves - self._usual_pitch) / heard
        higher = _clamp(octaves - self._usual_pitch, -0.6, 0.8)  # Further is a misreading.
        self._usual_pitch += 2 * min(higher, 0.35) / (heard + 1)
        if heard > 4:
            self._range += (min(abs(higher), 0.5) - self._range) / (heard / 2 + 12)
        return higher

    def _follow_beats(self, prominence: float, louder: float, sound: tuple[int, ...]) -> None:
        """A beat is the crest of a prominent syllable. After a long wait, a weaker one will do."""
        waited = self.since_beat - _BEAT_GAP
        if self.since_beat <= STRESS_FRAMES:
            self._strongest = max(self._strongest, prominence)
            return
        needed = max(0.35 - 0.03 * waited, -0.1) if waited >= 0 else max(self._strongest, 0.3) + 0.4
        cresting = min(self._prominences) + 0.35 < prominence < self._prominences[-1] + 0.7
        if cresting and prominence > needed and louder > min(0.1, 0.1 - 0.02 * waited):
            self.since_beat, self._strongest = 0, prominence
            self._throw(sound, min(0.5 + 0.7 * prominence, 1.4))

    def _throw(self, sound: tuple[int, ...], weight: float) -> None:
        """A beat with more `weight` is likelier to change each die."""
        least = _RETHROWN_AFTER_PAUSE if self._longest_silence >= _PHRASE_PAUSE else 0
        least = 1 if self._longest_silence >= _TURN_PAUSE else least
        self._longest_silence = 0
        luck = hashlib.blake2b(repr((self._seed, *sound)).encode()).digest()
        dice = [
            _FACES[luck[-1 - n] % 3] if luck[n] < 256 * max(weight * chance, least) else die
            for n, (die, chance) in enumerate(zip(self._dice, _RETHROWN, strict=True))
        ]
        self._set_dice(dice)

    def _set_dice(self, dice: list[float]) -> None:
        self._dice, self._packed_dice = dice, _pack_dice(*dice)


def _clamp(value: float, low: float, high: float) -> float:
    """Several times as fast as `min` and `max`."""
    return low if value < low else high if value > high else value


def extract_together(
    streams: Sequence[ProsodyExtractor], blocks: Sequence[np.ndarray], first_frames: Sequence[int]
) -> np.ndarray:
    """(streams, frames, columns and dice). Each block holds the same number of whole frames."""
    voice, power, (levels, _, peak, *_) = listen(streams, blocks, first_frames)
    # A raised voice is strong in the upper formants. An ordinary one reads about 0.
    effort = levels[:, 3] - np.maximum(levels[:, 1], levels[:, 2]) + 14
    # The root flattens the formants, which would otherwise pass for the pitch of a low voice.
    correlation = (np.sqrt(power[..., None, _PITCH_BINS]) @ _TO_CORRELATION)[..., 0, :]
    at_lags = correlation[..., 1:]
    lags = (at_lags.argmax(-1) + _LAGS[0]) * (at_lags.max(-1) > _PERIODIC * correlation[..., 0])
    level = 10 * np.log10(power @ _VOWEL_BAND + 1e-12)
    measures = (values.tolist() for values in (voice, level, peak, effort, lags))
    rows = bytearray().join(
        row
        for stream, first, *own in zip(streams, first_frames, *measures, strict=True)
        for row in map(stream.step, range(first, first + voice.shape[1]), *own)
    )
    return np.frombuffer(rows, np.float32).reshape(*voice.shape, DICE.stop)
