"""What happens without speech: other sounds, a long silence, and the ends of a settled clip."""

from itertools import product

import numpy as np

from cospeech import offline
from cospeech.pose import measures
from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.evaluation import figures, resting, trials
from cospeech_training.evaluation.figures import Figures
from cospeech_training.evaluation.players import Player
from cospeech_training.evaluation.tables import Evaluation, Tables

_SILENCE_SECONDS = 120
_SILENCE_SEEDS = 2
_OVER_MUSIC = 6  # recordings
_SETTLED_SECONDS = (1, 2.5, 4, 7)  # at which speech is cut off, wherever the hands are


def sounds(run: Evaluation) -> Tables:
    if not (heard := trials.sound_trials(run.test / "sounds")):
        return
    speech = trials.some_trials(run.voices, _OVER_MUSIC)
    music = trials.recordings(run.test / "sounds/music")
    beds = {"alone": speech, "over music": trials.over_music(speech, music)} if music else {}

    def measure(player: Player) -> Figures:
        kinds: dict[str, list[np.ndarray]] = {trial.group: [] for trial in heard}
        for trial, motion in zip(heard, player.motions(heard), strict=True):
            kinds[trial.group].append(measures.speed(motion))
        speeds = {}
        for kind, recorded in kinds.items():
            speeds[kind] = float(np.concatenate(recorded).mean())
            speeds[f"{kind}, worst recording"] = float(max(map(np.mean, recorded)))
        for name, own in beds.items():
            during = figures.during_speech(player.perform(own))
            speeds[f"speech {name}"] = during["arm speed, deg/s"]
        return speeds

    yield "arm speed by sound", run.by_mode(measure)


def silence(run: Evaluation) -> Tables:
    trial = trials.plain_trial("silence", np.zeros(_SILENCE_SECONDS * SAMPLE_RATE, np.float32))
    yield "silence", run.by_mode(lambda p: resting.in_silence(p.motions([trial] * _SILENCE_SEEDS)))


def settling(run: Evaluation) -> Tables:
    def measure(player: Player) -> Figures:
        clips = []
        cases = product(run.model.bundle.speakers[:4], _SETTLED_SECONDS)
        for seed, (style, seconds) in enumerate(cases):
            audio = run.voices[seed % len(run.voices)].audio[: int(seconds * SAMPLE_RATE)]
            speech = offline.Speech(
                np.split(audio, range(SAMPLE_RATE, len(audio), SAMPLE_RATE)), []
            )
            clips.append(offline.gesture(player.stream(seed, style), speech, settle=True))
        return resting.distance_from_rest(clips)

    yield "settling", run.by_mode(measure)
