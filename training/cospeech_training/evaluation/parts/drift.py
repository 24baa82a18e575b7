"""One unbroken stream, which hears the same minute of speech and pauses again and again."""

import numpy as np

from cospeech.perform.schedule import MODES
from cospeech.speech.features import first_sample
from cospeech_client.wire import FPS
from cospeech_training.evaluation import figures
from cospeech_training.evaluation.players import Player
from cospeech_training.evaluation.tables import Evaluation, Tables
from cospeech_training.evaluation.trials import Trial

_MINUTE = 60 * FPS


def drift(run: Evaluation, minutes: int) -> Tables:
    trials = [trial for trial in run.speech if trial.condition == run.speech[0].condition]
    # Three frames are a whole number of samples, so audio and levels stay in step.
    lengths = {trial: len(trial.levels) // 3 * 3 for trial in trials}
    audio = np.concatenate([trial.audio[: first_sample(n)] for trial, n in lengths.items()])
    levels = np.resize(np.concatenate([trial.levels[:n] for trial, n in lengths.items()]), _MINUTE)
    audio = np.tile(np.resize(audio, first_sample(_MINUTE)), minutes)
    stream = Trial("drift", "", audio, np.tile(levels, minutes))
    table = {}
    for mode in (mode for mode in run.players if mode in MODES):
        [motion] = Player(run.model, MODES[mode]).motions([stream])
        for minute in dict.fromkeys([1, minutes]):
            part = motion[(minute - 1) * _MINUTE : minute * _MINUTE]
            table[f"{mode}, minute {minute}"] = figures.during_speech([(levels, part)])
    if table:
        yield "drift", table
