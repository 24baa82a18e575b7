"""Gestures that words and tags call for. They depend on the words alone, so one mode will do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS
from cospeech_training.evaluation import pictures
from cospeech_training.evaluation.figures import Figures
from cospeech_training.evaluation.players import players
from cospeech_training.evaluation.tables import Evaluation, Tables
from cospeech_training.evaluation.trials import Trial, word_trials

_GESTURE_SECONDS = 1.0  # from its word, within which a gesture must land
_CONTROLS = "none"


def words(run: Evaluation) -> Tables:
    player, table = players(run.model)["window"], {}
    for name in ("words", "sentences"):
        if not (trials := word_trials(run.test / name)):
            continue
        motions = player.motions(trials)
        table[name] = shares_followed(trials, motions)
        examples = {
            trial.group: motion[round(FPS * trial.words[1].start) :][: 2 * FPS]
            for trial, motion in zip(trials, motions, strict=True)
            if trial.group != _CONTROLS
        }
        if examples:
            pictures.contact_sheet(run.out / f"{name}.png", list(examples.values()), list(examples))
        triggers = [trial for trial in trials if trial.group != _CONTROLS][::2]
        if triggers:
            tagged = list(map(_tagged, triggers))
            unasked = map(_has_gesture, player.motions(triggers, intensity=0))
            asked = map(_follows, tagged, player.motions(tagged, intensity=0))
            table[name]["intensity 0: triggers with a gesture, %"] = _percent(list(unasked))
            table[name]["intensity 0: tags followed, %"] = _percent(list(asked))
    if table:
        yield "gestures", table


def shares_followed(trials: Sequence[Trial], motions: Sequence[Motion]) -> Figures:
    pairs = list(zip(trials, motions, strict=True))
    shares = {
        "trigger words followed, %": [_follows(t, m) for t, m in pairs if t.group != _CONTROLS],
        "controls with a gesture, %": [_has_gesture(m) for t, m in pairs if t.group == _CONTROLS],
    }
    return {name: _percent(seen) for name, seen in shares.items() if seen}


def _percent(seen: Sequence[bool]) -> float:
    return 100 * float(np.mean(seen))


def _has_gesture(motion: Motion) -> bool:
    return any(event.type == "gesture" for event in motion.events)


def _follows(trial: Trial, motion: Motion) -> bool:
    word = trial.words[1]
    first, end = FPS * (word.start - _GESTURE_SECONDS), FPS * (word.end + _GESTURE_SECONDS)
    return any(
        event.type == "gesture" and event.text == trial.group and first < event.frame < end
        for event in motion.events
    )


def _tagged(trial: Trial) -> Trial:
    """With its gesture's tag before the trigger."""
    before, trigger, *after = trial.words
    trigger = replace(trigger, text=f"[{trial.group}] {trigger.text}")
    return replace(trial, words=[before, trigger, *after])
