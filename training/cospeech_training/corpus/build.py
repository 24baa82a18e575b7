"""Build the starter corpus. The same data and seed give the same corpus."""

from pathlib import Path

import numpy as np
from tqdm import trange

from cospeech.errors import UserError
from cospeech.files import scratch_in
from cospeech.model.inputs import speaker_vector
from cospeech.pose.spline import TOKEN_FRAMES
from cospeech.speech.hearing import ProsodyHearing, hear
from cospeech.speech.prosody import COLUMN
from cospeech_training.corpus import body, speech
from cospeech_training.corpus.choreography import Choreographer
from cospeech_training.corpus.key_poses import STYLES
from cospeech_training.corpus.library import ARCHIVES, load_library
from cospeech_training.data.accents import runs
from cospeech_training.data.acoustics import in_a_random_room
from cospeech_training.data.normalisation import fit_spline_codec
from cospeech_training.data.prepared import Description, pack, save_take
from cospeech_training.data.takes import Take, paired, spline_rows
from cospeech_training.outputs import own_folder

TAKE_SECONDS = 60
_LICENCE = "MIT"
_CREDITS = (
    "Microsoft Rocketbox, the CMU Graphics Lab Motion Capture Database, LJ Speech, Kokoro, Piper "
    "and espeak-ng"
)


def build_corpus(data: Path, out: Path, hours: float, seed: int) -> None:
    for name in [*ARCHIVES, "speech/ljspeech"]:
        if not (data / name).exists():
            raise UserError(f"{data / name} is missing; docs/model-card.md lists the sources")
    with own_folder(out, "prepare"):
        voices = speech.training_voices(data, out / "voices")
        choreographer = Choreographer(load_library(data))
        with scratch_in(out) as folder:
            files = []
            for number in trange(max(round(hours * 3600 / TAKE_SECONDS), 1), desc="takes"):
                rng = np.random.default_rng([seed, number])
                audio = speech.monologue(voices[rng.integers(len(voices))], TAKE_SECONDS, rng)
                files.append(folder / f"{number}.npz")
                save_take(files[-1], make_take(choreographer, in_a_random_room(audio, rng), rng))
            description = Description("starter", list(STYLES), _LICENCE, _CREDITS)
            pack(out, description, files, fit_spline_codec)


def make_take(choreographer: Choreographer, audio: np.ndarray, rng: np.random.Generator) -> Take:
    """The speech, performed in a random style and intensity."""
    hearing, styles = ProsodyHearing(), list(STYLES)
    blend = np.eye(len(styles))[rng.choice(len(styles), p=[0.5, 0.25, 0.25])]
    if rng.random() < 0.12:
        blend = rng.dirichlet(np.ones(len(styles)))
    intensity = rng.choice([1, 0, rng.uniform(0, 2)], p=[0.6, 0.07, 0.33]).item()
    heard = hear(hearing, audio, seed=int(rng.integers(2**31)), sighted=False)
    _vary_delivery(heard, rng)
    hearing.foresee(heard[None], _sight(heard, rng)[None], np.array([len(heard)]))
    poses = choreographer.perform(heard, blend, intensity, rng)
    speaker = speaker_vector(styles, dict(zip(styles, blend, strict=True)), intensity)
    return paired(spline_rows(body.to_motion(poses)), heard, TOKEN_FRAMES, speaker)


def _vary_delivery(heard: np.ndarray, rng: np.random.Generator) -> None:
    """Synthetic voices are even, so a take may stand for a flatter or a more forceful speaker."""
    arousal, stress, impulse = (heard[:, COLUMN[name]] for name in ("arousal", "stress", "impulse"))
    arousal[:] = (arousal + rng.normal(0.03, 0.16) * (arousal > 0)).clip(0, 1)
    beat_numbers = np.cumsum(heard[:, COLUMN["beat"]] == 1)
    gains = rng.uniform(0.9, 1.4) * rng.lognormal(0, 0.25, len(heard) + 1)[beat_numbers]
    gains = np.minimum(gains, 1 / np.maximum(stress, 1e-3))
    stress *= gains
    impulse *= gains


def _sight(heard: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(frames,) True where the speech is known ahead: never, always, or a line at a time."""
    kind = rng.random()
    sighted = np.full(len(heard), kind > 0.8)
    if 0.45 < kind <= 0.8:  # A line's first syllable then comes with little warning.
        for first, end in runs(heard[:, COLUMN["pause"]] < 1.2):
            sighted[max(first - rng.integers(9), 0) : max(end - rng.integers(45), 0)] = True
    return sighted
