"""Long recordings: the motion's quality and variety, by voice, condition and style."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np

from cospeech.model.runtime import Model
from cospeech.perform.schedule import LIVE
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS
from cospeech_training.evaluation import distances, figures, pictures, resting, strokes, variety
from cospeech_training.evaluation.figures import Figures, Performance, spoken_parts
from cospeech_training.evaluation.players import Player
from cospeech_training.evaluation.tables import Evaluation, Tables
from cospeech_training.evaluation.trials import quiet_trials, some_trials

_SEEDS = 4
_FEW = 6  # recordings, for the figures that need not hear them all
_SIDE_BY_SIDE = slice(2 * FPS, 9 * FPS)


def overall(run: Evaluation) -> Tables:
    table = {}
    fgd = distances.Fgd(spoken_parts(run.real)) if run.real else None
    for mode, player in run.players.items():
        performances = player.perform(run.speech)
        voices, conditions = defaultdict(list), defaultdict(list)
        for trial, performance in zip(run.speech, performances, strict=True):
            voices[trial.group].append(performance)
            conditions[trial.condition].append(performance)
        groups = {name: _talking(own) | _pace([own]) for name, own in voices.items()}
        groups |= {name: _talking(own) for name, own in sorted(conditions.items())}
        yield f"{mode}, by voice and condition", groups

        column = table[mode] = _talking(performances) | _pooled(run, list(voices.values()))
        column |= fgd.of(spoken_parts(performances)) if fgd else {}
        column |= figures.idling(player.motions(list(quiet_trials())))
        seeds = spoken_parts(player.perform(run.voices[:1] * _SEEDS))
        column["between seeds, cm"] = distances.spread_over_seeds(seeds)
        pictures.plot_speeds(run.out / f"{mode}-speed.png", performances[:4])
        pictures.contact_sheet(run.out / f"{mode}-seeds.png", seeds)
    if "live" in run.players:
        # Live mode shows each frame before its token is final, which can be later and rougher.
        performances = Player(run.model, LIVE).perform(some_trials(run.speech, _FEW))
        table["live, frame by frame"] = _talking(performances)
    if run.real:
        table["real"] = figures.during_speech(run.real) | _pooled(run, [[t] for t in run.real])
    yield "overall", table


def _talking(performances: Sequence[Performance]) -> Figures:
    return figures.during_speech(performances) | figures.reaction(performances)


def _pace(voices: Sequence[Sequence[Performance]]) -> Figures:
    """The mean over the voices, so that the differences between them do not count as variety."""
    spoken = [spoken_parts(performances) for performances in voices]
    return {
        "ebb": float(np.mean(list(map(variety.ebb, spoken)))),
        "one-armed, %": 100 * float(np.mean(list(map(variety.one_armed, spoken)))),
    }


def _pooled(run: Evaluation, voices: Sequence[Sequence[Performance]]) -> Figures:
    """The figures that need minutes of motion."""
    performances = [performance for own in voices for performance in own]
    spoken = spoken_parts(performances)
    pooled = _pace(voices)
    if with_fingers := [motion for motion in spoken if variety.moves_fingers(motion)]:
        pooled["hand shapes"] = variety.hand_shapes(with_fingers)
    pooled |= figures.listening(performances) | strokes.timing(performances)
    if run.corpus:
        pooled["nearest training clip, cm"] = distances.nearest_training_clip(spoken, run.corpus)
    return pooled


def styles(run: Evaluation) -> Tables:
    trials, names = some_trials(run.voices, _FEW), run.model.bundle.speakers[:4]
    settings = {name: (name, 1.0) for name in names}
    settings |= {f"{names[0]} at {level:g}": (names[0], level) for level in (0.0, 2.0)}
    for mode, player in run.players.items():
        table, examples = {}, []
        for name, setting in settings.items():
            performances = player.perform(trials, *setting)
            table[name] = figures.during_speech(performances)
            table[name] |= _pace([[performance] for performance in performances])
            table[name]["breathing, deg"] = resting.breathing(spoken_parts(performances))
            examples.append(performances[0][1])
        pictures.contact_sheet(run.out / f"{mode}-styles.png", examples, list(settings))
        yield f"{mode}, by style", table


def side_by_side(run: Evaluation, other: Model) -> None:
    """Draw two models on the same voices and seed, in the first mode, the other model below."""
    mode, player = next(iter(run.players.items()))
    trials = run.voices[:: max(len(run.voices) // _FEW, 1)][:_FEW]
    both = player, replace(player, model=other)
    strips: list[Motion] = []
    labels = []
    for trial, *motions in zip(trials, *(p.motions(trials, repeat(0)) for p in both), strict=True):
        strips += [m[_SIDE_BY_SIDE] if len(m) >= _SIDE_BY_SIDE.stop else m for m in motions]
        labels += [f"{trial.group}: {each.model.bundle.folder.name}" for each in both]
    pictures.contact_sheet(run.out / f"{mode}-beside.png", strips, labels)
