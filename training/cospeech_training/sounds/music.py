"""Random pieces of music, from a solo line to a band with drums."""

from collections.abc import Callable

import numpy as np

from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.sounds.impacts import impact
from cospeech_training.sounds.recorded import DRUM_KITS, Recorded
from cospeech_training.sounds.signals import (
    add_at,
    at_speed,
    coloured,
    equalised,
    faded,
    harmonics,
    log_uniform,
    oscillator,
    times,
    unit,
    wander,
)

# An instrument plays a (samples,) curve of pitch, in MIDI keys.
Instrument = Callable[[np.ndarray], np.ndarray]
_SCALES = [(0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), (0, 1, 4, 5, 7, 8, 11)]
_BASS_PROGRAMS = [0, *range(32, 40), 42, 43, 58]
_PROGRAMS = [*range(112), *[0, 1, 4, 24, 25, 26, 27, 29, 30, 40, 42, 48, 56, 65, 66, 73] * 3]
_DRUM_KEYS = [(35, 36), (37, 38, 39, 40), (42, 44, 46, 51, 54, 69, 70), range(41, 82)]
_DRUM_SAMPLES = [("bd_", "drum_bass"), ("sn_", "drum_snare"), ("drum_cymbal",), ("tabla", "elec")]


def music(samples: int, rng: np.random.Generator, recorded: Recorded | None) -> np.ndarray:
    piece = _Piece(samples, rng, recorded)
    parts = [piece.melody, piece.melody, piece.chords, piece.bass, piece.drums]
    chosen = rng.random(len(parts)) < rng.uniform(0.2, 1) * np.array([1, 0.4, 1, 1, 0.9])
    chosen[rng.choice([0, 2])] |= not chosen.any()
    mix = np.zeros(samples, np.float32)
    for index in np.flatnonzero(chosen):
        mix += unit(parts[index]()) * log_uniform(rng, 0.3, 1)
    if rng.random() < 0.2:  # an echo in time with the beat
        add_at(mix, 3 * piece.step, mix * rng.uniform(0.2, 0.5))
    return np.tanh(unit(mix) * log_uniform(rng, 0.03, 0.8))


class _Piece:
    """A tempo, a scale and a chord for each bar, and the parts that can be played over them."""

    def __init__(self, samples: int, rng: np.random.Generator, recorded: Recorded | None) -> None:
        self.samples, self.rng, self.recorded = samples, rng, recorded
        self.step = 15 / rng.uniform(55, 180)  # seconds in a sixteenth note
        self.steps = int(samples / SAMPLE_RATE / self.step) + 1
        self.scale = _SCALES[rng.integers(len(_SCALES))]
        self.tonic = rng.integers(-5, 7) + rng.normal(0, 0.2)  # keys above C
        self.roots = rng.integers(len(self.scale), size=self.steps // 16 + 1)  # degrees
        self.looseness = rng.choice([0, 0.005, 0.02])  # seconds

    def melody(self) -> np.ndarray:
        rng, track = self.rng, np.zeros(self.samples, np.float32)
        play, octave = self._instrument(_PROGRAMS), rng.choice([48, 60, 60, 72])
        lengths = np.array([1, 1, 2, 2, 2, 3, 4, 6]) * rng.choice([1, 1, 2])
        held, rests = log_uniform(rng, 0.6, 2), rng.uniform(0, 0.25)
        vibrato = rng.choice([0, 0, 0.2, 0.6]) * rng.random()  # keys
        glide = rng.choice([0.001, 0.001, 0.001, 0.02, 0.05])  # seconds
        step, degree = 0, int(rng.integers(7))
        while step < self.steps:
            length, last = rng.choice(lengths), self._key(octave, degree)
            degree = int(np.clip(degree + rng.integers(-3, 4), -2, 9))
            key, time = self._key(octave, degree), times(min(length * self.step * held + 0.05, 2))
            keys = key + np.clip(last - key, -2, 2) * np.exp(-time / glide)
            keys += vibrato * np.sin(rng.uniform(28, 44) * time) * np.minimum(time / 0.2, 1)
            self._add(track, step, play(keys))
            step += length + (rng.integers(2, 12) if rng.random() < rests else 0)
        return track

    def chords(self) -> np.ndarray:
        """Held, strummed or broken chords."""
        rng, track = self.rng, np.zeros(self.samples, np.float32)
        play, octave = self._instrument(_PROGRAMS), rng.choice([36, 48, 48, 60])
        every = int(rng.choice([3, 4, 6, 8, 16]))
        degrees = [(0, 2, 4), (0, 4, 7), (0, 4, 6, 9), (0, 4, 7, 9, 11)][rng.integers(4)]
        spread = rng.choice([0, 0.1, every / len(degrees)])  # steps between the chord's notes
        flat = 0 * times(min(every * self.step * log_uniform(rng, 0.3, 1.5) + 0.05, 2))
        notes: dict[int, np.ndarray] = {}
        for step in range(0, self.steps, every):
            for place, degree in enumerate(self.roots[step // 16] + degrees):
                if degree not in notes:
                    notes[degree] = play(flat + self._key(octave, degree))
                self._add(track, step + place * spread, notes[degree])
        if rng.random() < 0.12:  # through an overdriven amplifier
            return coloured(np.tanh(unit(track) * rng.uniform(1, 8)), 6, rng)
        return track

    def bass(self) -> np.ndarray:
        rng, track = self.rng, np.zeros(self.samples, np.float32)
        play, every = self._instrument(_BASS_PROGRAMS), int(rng.choice([2, 3, 4, 8]))
        flat = 0 * times(min(every * self.step * rng.uniform(0.5, 1.1), 2))
        for step in range(0, self.steps, every):
            degree = self.roots[step // 16] + rng.choice([0, 0, 0, 2, 4, 7])
            self._add(track, step, play(flat + self._key(31, degree)))
        return track

    def drums(self) -> np.ndarray:
        rng, track, recorded = self.rng, np.zeros(self.samples, np.float32), self.recorded
        if recorded and rng.random() < 0.35:
            loop = at_speed(recorded.sample(rng, "loop_"), rng.uniform(0.7, 1.2))
            return np.resize(np.roll(loop, rng.integers(len(loop))), self.samples)
        for drum, centre in enumerate([70, 900, 6000, 300]):
            if not recorded or rng.random() < 0.15:
                hit = impact(centre, log_uniform(rng, 0.02, 0.12), rng)
            elif rng.random() < 0.5:
                hit = recorded.sample(rng, *_DRUM_SAMPLES[drum])[:SAMPLE_RATE]
            else:
                hit = recorded.note(int(rng.choice(DRUM_KITS)), int(rng.choice(_DRUM_KEYS[drum])))
            pattern = rng.random(16) < rng.uniform(0, 0.3)
            pattern[[slice(0, 16, 8), slice(4, 16, 8), slice(0, 16, 2), slice(0)][drum]] = True
            hit = hit / (np.abs(hit).max() + 1e-9) * log_uniform(rng, 0.2, 1)
            for step in np.flatnonzero(np.resize(pattern, self.steps)).tolist():
                self._add(track, step, hit)
        return track

    def _key(self, octave: int, degree: int) -> float:
        up, place = divmod(degree, len(self.scale))
        return float(octave + self.tonic + 12 * up + self.scale[place])

    def _add(self, track: np.ndarray, step: float, sound: np.ndarray) -> None:
        onset = step * self.step + self.rng.normal(0, self.looseness)
        add_at(track, onset, sound * self.rng.uniform(0.55, 1))

    def _instrument(self, programs: list[int]) -> Instrument:
        rng, recorded = self.rng, self.recorded
        if not recorded or rng.random() < 0.25:
            return _synthesiser(rng)
        program, release = int(rng.choice(programs)), log_uniform(rng, 0.02, 0.2)

        def play(keys: np.ndarray) -> np.ndarray:
            nearest = 3 * round(keys[-1] / 3)  # Every third key is rendered, to save time.
            note = at_speed(recorded.note(program, nearest), 2 ** ((keys - nearest) / 12))
            return faded(note, 0.001, release)

        return play


def _synthesiser(rng: np.random.Generator) -> Instrument:
    """A plucked or sustained tone, perhaps with a closing filter or a singer's resonances."""
    strengths, decay = harmonics(rng), log_uniform(rng, 0.1, 10)
    attack, release = log_uniform(rng, 0.002, 0.15), log_uniform(rng, 0.01, 0.2)
    detune, closing = rng.choice([0, 0.004, 0.01]), rng.choice([100, 0.3, 0.08])
    vowel = rng.random() < 0.2
    first, second = rng.uniform(350, 800), rng.uniform(1000, 2200)
    formants = np.array([0, first, (first + second) / 2, second, 2450, 2900, 4000, 8000])

    def play(keys: np.ndarray) -> np.ndarray:
        time = np.arange(len(keys), dtype=np.float32) / SAMPLE_RATE
        hz = 440 * 2 ** ((keys - 69) / 12)
        tone = oscillator(hz, strengths)
        if detune:
            tone += oscillator(hz * (1 + detune * wander(len(hz), 2, rng)), strengths)
        bright = np.exp(-time / closing)
        tone = bright * tone + (1 - bright) * oscillator(hz, strengths[:2])
        if vowel:
            tone = equalised(tone, formants, np.array([-6, 10, -4, 12, -2, 10, -15, -25]))
        return faded(tone * np.exp(-time / decay), attack, release)

    return play
