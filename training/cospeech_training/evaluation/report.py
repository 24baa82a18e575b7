"""The tables that `cospeech evaluate` prints. Each maps a column's name to its figures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech.perform.schedule import AHEAD, LIVE, MODES, Schedule
from cospeech.pose.motion import Motion
from cospeech.speech.features import first_sample
from cospeech_client.wire import FPS
from cospeech_training.data.accents import loudness, runs, speaking
from cospeech_training.data.motion_files import read_motion
from cospeech_training.data.prepared import Prepared
from cospeech_training.data.recordings import find_recordings
from cospeech_training.evaluation import distances, figures, pictures
from cospeech_training.evaluation.figures import Figures, Performance
from cospeech_training.evaluation.trials import Trial, perform, quiet_trials

Table = dict[str, Figures]
_GESTURE_SECONDS = 1.0  # from its word, within which a gesture must land
_SEEDS = 4
_MINUTE = 60 * FPS


def markdown(title: str, table: Table) -> str:
    rows = dict.fromkeys(name for column in table.values() for name in column)
    lines = [[title, *table], ["---", *["---:"] * len(table)]]
    lines += [[row, *(_number(column.get(row)) for column in table.values())] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.{0 if abs(value) >= 100 else 1 if abs(value) >= 5 else 2}f}"


def real_performances(folder: Path) -> list[Performance]:
    performances = []
    for recording in find_recordings(folder).recordings:
        if recording.audio and recording.motion:
            levels = loudness(read_audio(recording.audio))
            motion = read_motion(recording.motion).centred()[: len(levels)]
            performances.append((levels[: len(motion)], motion))
    if not performances:
        raise UserError(f"{folder} holds no audio with motion; docs/training.md gives the layouts")
    return performances


def _performed(trials: Sequence[Trial], motions: Sequence[Motion]) -> list[Performance]:
    return [(trial.levels, motion) for trial, motion in zip(trials, motions, strict=True)]


def _spoken(performances: Sequence[Performance]) -> list[Motion]:
    """From the first phrase to the last."""
    spans = (runs(speaking(levels)) for levels, _ in performances)
    return [m[s[0, 0] : s[-1, 1]] for s, (_, m) in zip(spans, performances, strict=True)]


def model_tables(
    model: Model,
    speech: list[Trial],
    words: list[Trial],
    real: list[Performance],
    corpus: Prepared | None,
    out: Path,
) -> Iterator[tuple[str, Table]]:
    """Also draws plots and contact sheets in `out`."""
    overall: Table = {}
    schedules = {mode: MODES[mode] for mode in model.bundle.manifest.modes}
    if "live" in schedules:
        schedules["utterance"] = AHEAD
    for mode, schedule in schedules.items():
        performances = _performed(speech, perform(model, schedule, speech))
        groups = defaultdict(list)
        for trial, performance in zip(speech, performances, strict=True):
            groups[trial.group].append(performance)
            groups[trial.condition].append(performance)
        names = sorted(groups, key=lambda name: ("," in name, name))
        yield f"{mode}, by voice and condition", {n: _talking(groups[n]) for n in names}

        again = speech[:1] * _SEEDS
        seeds = _performed(again, perform(model, schedule, again))
        overall[mode] = _talking(performances) | figures.listening(performances)
        overall[mode] |= figures.idling(perform(model, schedule, list(quiet_trials())))
        overall[mode]["between seeds, cm"] = distances.spread_over_seeds(_spoken(seeds))
        if corpus:
            nearest = distances.nearest_training_clip(_spoken(performances), corpus)
            overall[mode]["nearest training clip, cm"] = nearest
        pictures.plot_speeds(out / f"{mode}-speed.png", performances[:4])
        pictures.contact_sheet(out / f"{mode}-seeds.png", [motion for _, motion in seeds])
        if words:
            overall[mode] |= _word_figures(model, schedule, words, out / f"{mode}-words.png")
        yield f"{mode}, by style", _styles(model, schedule, speech, out / f"{mode}-styles.png")
    if real:
        overall["real"] = figures.during_speech(real) | figures.listening(real)
        if corpus:
            nearest = distances.nearest_training_clip(_spoken(real), corpus)
            overall["real"]["nearest training clip, cm"] = nearest
    yield "overall", overall


def _talking(performances: Sequence[Performance]) -> Figures:
    return figures.during_speech(performances) | figures.reaction(performances)


def _word_figures(model: Model, schedule: Schedule, trials: list[Trial], sheet: Path) -> Figures:
    """A trial's folder names its gesture, or is "none". The word is its transcript's second row."""
    hits, false_alarms = [], []
    examples: dict[str, Motion] = {}
    for trial, motion in zip(trials, perform(model, schedule, trials), strict=True):
        strokes = [event for event in motion.events if event.type == "gesture"]
        if trial.group == "none":
            false_alarms.append(bool(strokes))
        else:
            if len(trial.words) < 2:
                raise UserError(f"a {trial.group} recording lacks a .tsv with the word in row 2")
            word = trial.words[1]
            first, end = (
                FPS * (word.start - _GESTURE_SECONDS),
                FPS * (word.end + _GESTURE_SECONDS),
            )
            hits.append(any(e.text == trial.group and first < e.frame < end for e in strokes))
            examples.setdefault(trial.group, motion[round(FPS * word.start) :][: 2 * FPS])
    if examples:
        pictures.contact_sheet(sheet, list(examples.values()))
    shares = {
        "trigger words followed, %": hits,
        "control sentences with a gesture, %": false_alarms,
    }
    return {name: 100 * float(np.mean(seen)) for name, seen in shares.items() if seen}


def _styles(model: Model, schedule: Schedule, speech: list[Trial], sheet: Path) -> Table:
    trials, speakers = some_trials(speech, 8), model.bundle.speakers[:4]
    looks = {name: (name, 1.0) for name in speakers}
    looks |= {f"{speakers[0]} at {level:g}": (speakers[0], level) for level in (0.0, 2.0)}
    table, examples = {}, []
    for name, look in looks.items():
        performances = _performed(trials, perform(model, schedule, trials, 0, *look))
        table[name] = figures.during_speech(performances)
        examples.append(performances[0][1])
    pictures.contact_sheet(sheet, examples)
    return table


def some_trials(trials: list[Trial], count: int) -> list[Trial]:
    """Spread over the voices and conditions."""
    picks = np.random.default_rng(0).permutation(len(trials))[:count]
    return [trials[index] for index in sorted(picks)]


def drift_table(model: Model, speech: list[Trial], minutes: int) -> Table:
    """One unbroken stream, which hears the same minute of speech and pauses again and again."""
    trials = some_trials(speech, len(speech))
    loud = [trial for trial in trials if trial.condition == trials[0].condition]
    audio = np.concatenate(
        [trial.audio[: first_sample(len(trial.levels) // 3 * 3)] for trial in loud]
    )
    levels = np.concatenate([trial.levels[: len(trial.levels) // 3 * 3] for trial in loud])
    audio = np.tile(np.resize(audio, first_sample(_MINUTE)), minutes)
    levels = np.resize(levels, _MINUTE)
    stream = Trial("drift", "", audio, np.tile(levels, minutes))
    table = {}
    for mode in model.bundle.manifest.modes:
        [motion] = perform(model, MODES[mode], [stream])
        for minute in dict.fromkeys([1, minutes]):
            part = motion[(minute - 1) * _MINUTE : minute * _MINUTE]
            table[f"{mode}, minute {minute}"] = figures.during_speech([(levels, part)])
    return table


def sampler_table(
    student: Model, mode: str, trials: list[Trial], real: list[Performance], ddpm_steps: int
) -> Table:
    """The same speech and seeds for each sampler."""
    # A token is final at its last frame, so a hop of one token gives the same tokens sooner.
    whole_tokens = replace(LIVE, hop=student.bundle.codec.token_frames)
    schedule = whole_tokens if mode == "live" else MODES[mode]
    folder, steps = student.bundle.folder, len(student.steps)
    models = {
        f"DDPM, {ddpm_steps} steps": Model(folder, "ddpm", ddpm_steps),
        f"DDIM, {steps} steps": Model(folder, "ddim", steps),
        f"distilled, {steps} steps": student,
    }
    fgd = distances.Fgd(_spoken(real)) if real else None
    table = {}
    for name, model in models.items():
        performances = _performed(trials, perform(model, schedule, trials))
        measured = figures.during_speech(performances) | figures.listening(performances)
        kept = ("arm speed, deg/s", "wrist spread, cm", "roughness", "beat alignment")
        table[name] = {key: measured[key] for key in kept}
        table[name]["diversity, cm"] = distances.diversity(_spoken(performances))
        table[name] |= fgd.of(_spoken(performances)) if fgd else {}
    return table
