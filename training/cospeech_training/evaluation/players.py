"""Run a model over many trials at once, in one of its modes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from cospeech.errors import UserError
from cospeech.model.runtime import Model
from cospeech.perform.schedule import AHEAD, LIVE, MODES, Schedule
from cospeech.perform.stream import GestureStream, pull_together
from cospeech.pose.motion import Motion
from cospeech_training.evaluation.figures import Performance
from cospeech_training.evaluation.trials import Trial


@dataclass(frozen=True, eq=False)
class Player:
    model: Model
    schedule: Schedule

    def stream(self, seed: int, style: str | None = None, intensity: float = 1.0) -> GestureStream:
        stream = GestureStream(self.model, self.schedule, seed)
        stream.set_style(style, intensity)
        return stream

    def motions(
        self,
        trials: Sequence[Trial],
        seeds: Iterable[int] | None = None,
        style: str | None = None,
        intensity: float = 1.0,
    ) -> list[Motion]:
        """A motion for each trial, with a frame for each of its levels. Seeds count from 0."""
        streams = []
        for trial, seed in zip(trials, seeds or count(), strict=False):
            streams.append(stream := self.stream(seed, style, intensity))
            stream.push_words(trial.words)
            stream.push_audio(trial.audio)
            stream.finish()
        return [
            replace(motion[: len(trial.levels)], events=motion.events)
            for motion, trial in zip(pull_together(streams), trials, strict=True)
        ]

    def perform(
        self, trials: Sequence[Trial], style: str | None = None, intensity: float = 1.0
    ) -> list[Performance]:
        motions = self.motions(trials, None, style, intensity)
        return [(trial.levels, motion) for trial, motion in zip(trials, motions, strict=True)]


def players(model: Model, modes: Sequence[str] | None = None) -> dict[str, Player]:
    """One for each of these modes, or for each that the model has."""
    schedules = {mode: MODES[mode] for mode in model.bundle.manifest.modes}
    if "live" in schedules:
        # A token is final at its last frame, so a hop of one token gives the same tokens sooner.
        schedules["live"] = replace(LIVE, hop=model.bundle.codec.token_frames)
        schedules["utterance"] = AHEAD
    if missing := [mode for mode in modes or () if mode not in schedules]:
        raise UserError(f"{model.bundle.folder} has no {missing[0]} mode; choose window")
    return {mode: Player(model, schedules[mode]) for mode in modes or schedules}
