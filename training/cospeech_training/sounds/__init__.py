"""Seeded sound that is not speech, to train on: music, impacts and machines."""

from pathlib import Path

import numpy as np

from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.sounds import impacts, machines
from cospeech_training.sounds.music import music
from cospeech_training.sounds.recorded import Recorded, open_recorded
from cospeech_training.sounds.signals import loudest

# Each kind's maker, and its share of the sounds drawn at random.
KINDS = {
    "music": (music, 0.47),
    "typing": (impacts.typing, 0.06),
    "clicks": (impacts.clicks, 0.02),
    "knocks": (impacts.knocks, 0.04),
    "slams": (impacts.slams, 0.08),
    "footsteps": (impacts.footsteps, 0.03),
    "claps": (impacts.claps, 0.03),
    "effects": (impacts.effects, 0.07),
    "beeps": (machines.beeps, 0.04),
    "creaks": (machines.creaks, 0.03),
    "engine": (machines.engine, 0.03),
    "wind": (machines.wind, 0.03),
    "water": (machines.water, 0.04),
    "sweeps": (machines.sweeps, 0.03),
}


def other_sound(
    seconds: float, rng: np.random.Generator, data: Path | None = None, kind: str | None = None
) -> np.ndarray:
    """16 kHz sound of one of `KINDS`, whose loudest tenth of a second has an RMS of about 1.

    With the source folder `data`, recorded instruments and effects join the synthesised ones.
    """
    if kind is None:
        kind = str(rng.choice(list(KINDS), p=[share for _, share in KINDS.values()]))
    recorded: Recorded | None = open_recorded(data) if data else None
    audio = KINDS[kind][0](round(seconds * SAMPLE_RATE), rng, recorded)
    return (audio / loudest(audio)).astype(np.float32)
