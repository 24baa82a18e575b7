"""The distilled sampler beside the slow ones, on the same speech and seeds."""

from dataclasses import replace

from cospeech.model.runtime import Model
from cospeech.perform.schedule import MODES
from cospeech_training.evaluation import distances, figures
from cospeech_training.evaluation.figures import spoken_parts
from cospeech_training.evaluation.tables import Evaluation, Tables
from cospeech_training.evaluation.trials import some_trials


def samplers(run: Evaluation, clips: int, ddpm_steps: int) -> Tables:
    trials, folder, steps = some_trials(run.speech, clips), run.model.bundle.folder, run.model.steps
    models = {
        f"DDPM, {ddpm_steps} steps": Model(folder, "ddpm", ddpm_steps),
        f"DDIM, {len(steps)} steps": Model(folder, "ddim", len(steps)),
        f"distilled, {len(steps)} steps": run.model,
    }
    fgd = distances.Fgd(spoken_parts(run.real)) if run.real else None
    for mode in (mode for mode in run.players if mode in MODES):
        table = {}
        for name, model in models.items():
            performances = replace(run.players[mode], model=model).perform(trials)
            measured = figures.during_speech(performances) | figures.listening(performances)
            kept = ("arm speed, deg/s", "wrist spread, cm", "roughness", "beat alignment")
            table[name] = {key: measured[key] for key in kept}
            table[name]["diversity, cm"] = distances.diversity(spoken_parts(performances))
            table[name] |= fgd.of(spoken_parts(performances)) if fgd else {}
        yield f"{mode} samplers", table
