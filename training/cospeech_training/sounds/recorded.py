"""Recordings of instruments and effects: the FluidR3 soundfont (MIT) and Sonic Pi's (CC0)."""

import functools
from pathlib import Path

import numpy as np
import soxr

from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.speech.features import SAMPLE_RATE

SOUNDFONT = "FluidR3_GM.sf2"
SAMPLES = "sonic-pi-samples"
DRUM_KITS = (128, 136, 144, 152, 153, 160, 168, 176)  # 128 plus General MIDI's number
_DRUM_CHANNEL = 9
_RENDER_RATE = 24000
# FluidSynth's dither repeats after this many samples, so a note never depends on earlier ones.
_NOTE_SAMPLES = 48000


class Recorded:
    def __init__(self, data: Path) -> None:
        for name in (SOUNDFONT, SAMPLES):
            if not (data / name).exists():
                raise UserError(f"{data / name} is missing; docs/model-card.md lists the sources")
        try:
            import fluidsynth
        except ImportError as error:
            raise UserError("recorded instruments need FluidSynth's library; install it") from error
        settings = {"synth.reverb.active": 0, "synth.chorus.active": 0}
        self._synth = fluidsynth.Synth(1.0, _RENDER_RATE, **settings)
        self._font = self._synth.sfload(str(data / SOUNDFONT))
        self._paths = sorted((data / SAMPLES).glob("*.flac"))
        self._read = functools.cache(read_audio)
        self.note = functools.cache(self._render)
        self._render(0, 60)  # The first note after start-up comes out slightly differently.

    def sample(self, rng: np.random.Generator, *prefixes: str) -> np.ndarray:
        """One of the samples whose names start with any of `prefixes`."""
        paths = [path for path in self._paths if path.name.startswith(prefixes)]
        return self._read(paths[rng.integers(len(paths))])

    def _render(self, program: int, key: int) -> np.ndarray:
        """Two seconds of a MIDI key, held down on a General MIDI program or one of `DRUM_KITS`."""
        channel, bank = (_DRUM_CHANNEL, 128) if program >= 128 else (0, 0)
        self._synth.program_select(channel, self._font, bank, program % 128)
        self._synth.noteon(channel, key, 100)
        stereo = self._synth.get_samples(_NOTE_SAMPLES).reshape(-1, 2)
        self._synth.all_sounds_off(channel)
        self._synth.get_samples(_NOTE_SAMPLES)  # Voices are freed only as they are rendered.
        return soxr.resample(stereo.mean(1, np.float32) / 32768, _RENDER_RATE, SAMPLE_RATE, "LQ")


@functools.cache
def open_recorded(data: Path) -> Recorded:
    return Recorded(data)
