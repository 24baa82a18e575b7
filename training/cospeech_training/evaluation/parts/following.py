"""Whether the motion comes from the speech: its likeness, emphasis, delivery and short lines."""

from collections.abc import Sequence
from itertools import repeat
from pathlib import Path

import numpy as np

from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.speech.transcripts import read_words
from cospeech_client.wire import FPS
from cospeech_training.data.accents import runs, speaking
from cospeech_training.evaluation import figures, pictures, strokes, variety
from cospeech_training.evaluation.figures import Figures
from cospeech_training.evaluation.players import Player
from cospeech_training.evaluation.tables import Evaluation, Tables
from cospeech_training.evaluation.trials import Trial, file_trials, plain_trial, recordings

_LINE_SEEDS = 3
_LINE_TAIL = 3  # seconds of silence after a short line
_ONE_SECOND = 1.3 * FPS  # the most frames of speech in a line of about one second


def likeness(run: Evaluation) -> Tables:
    def measure(player: Player) -> Figures:
        motions = player.motions(run.voices, repeat(0))
        [again] = player.motions(run.voices[:1], [0])
        apart = 100 * np.linalg.norm(again.positions() - motions[0].positions(), axis=-1).max()
        pairs = variety.likenesses([trial.group for trial in run.voices], motions)
        return _likeness(pairs) | {"same audio and seed, cm apart": float(apart)}

    yield "likeness", run.by_mode(measure)


def _likeness(pairs: Sequence[float]) -> Figures:
    if not pairs:
        return {}
    return {"likeness, mean": float(np.mean(pairs)), "likeness, most": max(pairs)}


def lines(run: Evaluation) -> Tables:
    if not (trials := file_trials(run.test / "lines", _LINE_TAIL)):
        return
    voices, labels = [t.group for t in trials], list(map(_label, recordings(run.test / "lines")))
    lengths = [len(trial.levels) - _LINE_TAIL * FPS for trial in trials]
    is_short = [np.ptp(runs(speaking(trial.levels))) <= _ONE_SECOND for trial in trials]
    table = {}
    for mode, player in run.players.items():
        pairs, shortest = [], []
        for seed in range(_LINE_SEEDS):
            motions = player.motions(trials, repeat(seed))
            spoken = [motion[:length] for motion, length in zip(motions, lengths, strict=True)]
            pairs += variety.likenesses(voices, spoken)
            shortest += [(trials[n].levels, motions[n]) for n in np.flatnonzero(is_short)]
            if seed == 0:
                shown = [m[n // 4 : n + FPS // 3] for m, n in zip(motions, lengths, strict=True)]
                pictures.contact_sheet(run.out / f"{mode}-lines.png", shown, labels, 5, across=2)
        table[mode] = _likeness(pairs)
        if shortest:
            rise = strokes.rise_and_return(shortest)
            table[mode] |= {f"one second: {name}": value for name, value in rise.items()}
    yield "short lines", table


def _label(recording: Path) -> str:
    text = recording.with_suffix(".txt")
    name = text.read_text("utf-8-sig").strip() if text.exists() else recording.stem
    return f"{recording.parent.name}: {name}"


def emphasis(run: Evaluation) -> Tables:
    if not (transcripts := sorted(run.test.glob("emphasis/*/word.tsv"))):
        return
    words = [word for path in transcripts for word in read_words(path)]
    if len(words) != len(transcripts):
        raise UserError(f"each word.tsv in {run.test / 'emphasis'} must hold one row")
    # The levels stay as they are in the files, so that only the word differs.
    plain, raised = (
        [plain_trial(path.parent.name, read_audio(path.with_name(name))) for path in transcripts]
        for name in ("plain.wav", "raised.wav")
    )

    def travel(player: Player, trials: list[Trial]) -> list[float]:
        return list(map(strokes.travel_round, words, player.motions(trials)))

    yield (
        "emphasis",
        run.by_mode(lambda p: strokes.enlargement(travel(p, plain), travel(p, raised))),
    )


def delivery(run: Evaluation) -> Tables:
    folders = sorted(run.test.glob("delivery/*/"))
    deliveries = {folder.name: trials for folder in folders if (trials := file_trials(folder))}

    def measure(player: Player) -> Figures:
        measured: Figures = {}
        for name, trials in deliveries.items():
            performances = player.perform(trials)
            own = figures.during_speech(performances) | strokes.timing(performances)
            kept = ("arm speed, deg/s", "wrist spread, cm", "fast strokes a minute")
            measured |= {f"{name}: {key}": own[key] for key in kept}
        return measured

    if deliveries:
        yield "delivery", run.by_mode(measure)
