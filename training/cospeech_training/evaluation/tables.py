"""What every part of the evaluation is given, and the tables that it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech_training.data.accents import loudness
from cospeech_training.data.motion_files import read_motion
from cospeech_training.data.prepared import Prepared
from cospeech_training.data.recordings import find_recordings
from cospeech_training.evaluation import trials
from cospeech_training.evaluation.figures import Figures, Performance
from cospeech_training.evaluation.players import Player
from cospeech_training.evaluation.trials import Trial

Table = dict[str, Figures]  # by the name of each column
Tables = Iterator[tuple[str, Table]]  # each with its title


@dataclass(eq=False)
class Evaluation:
    test: Path
    out: Path  # for the pictures
    model: Model
    players: dict[str, Player]  # by mode
    real: list[Performance]
    corpus: Prepared | None

    def __post_init__(self) -> None:
        self._speech = self.test / "speech" if (self.test / "speech").is_dir() else self.test
        if not trials.recordings(self._speech):
            raise UserError(f"{self._speech} holds no audio; docs/evaluation.md gives the layout")

    @cached_property
    def speech(self) -> list[Trial]:
        """Between silences, in the test conditions."""
        return trials.speech_trials(self._speech)

    @cached_property
    def voices(self) -> list[Trial]:
        """The first recording of each voice, as a user's file."""
        return trials.one_of_each_voice(trials.file_trials(self._speech))

    def by_mode(self, measure: Callable[[Player], Figures]) -> Table:
        return {mode: measure(player) for mode, player in self.players.items()}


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


def markdown(title: str, table: Table) -> str:
    rows = dict.fromkeys(name for column in table.values() for name in column)
    lines = [[title, *table], ["---", *["---:"] * len(table)]]
    lines += [[row, *(_number(column.get(row)) for column in table.values())] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.{0 if abs(value) >= 100 else 1 if abs(value) >= 5 else 2}f}"
