"""The optimisation loop of both stages, on Accelerate: any number of processes, mixed precision."""

import copy
import time
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from tqdm import tqdm

from cospeech.errors import UserError
from cospeech_training.data.prepared import Prepared
from cospeech_training.model.clip_model import ClipModel
from cospeech_training.recipe import Settings
from cospeech_training.train.batches import Clips, ClipSource
from cospeech_training.train.checkpoint import Checkpoint
from cospeech_training.train.curves import Curves
from cospeech_training.train.muon import Muon
from cospeech_training.train.objectives import Lesson, Objective
from cospeech_training.train.resuming import allow_another_learning_rate

_SAVE_SECONDS = 60
_VALIDATION_BATCHES = 4
# The fewest steps between validations. A batch costs up to a step, and a large model's step can
# take a minute on a CPU, so validating at every save would take most of the time.
_VALIDATION_GAP = 10 * _VALIDATION_BATCHES


def start_accelerator() -> Accelerator:
    # Accelerate would fix the precision for the life of the process, so `fit` applies that itself.
    return Accelerator(mixed_precision="no", cpu=not torch.cuda.is_available())


def _uses_bfloat16(precision: str) -> bool:
    """With "auto", only where the hardware has it, because emulating it is far slower."""
    if precision != "auto":
        return precision == "bf16"
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def fit(
    accelerator: Accelerator,
    checkpoint: Checkpoint,
    role: str,
    lesson: Lesson,
    data: Prepared,
    settings: Settings,
    run: Path,
    seed: int,
    precision: str,
) -> None:
    """Train the checkpoint's `role` from its step on, saving it in `run` every minute."""
    average = checkpoint.model(role).to(accelerator.device)
    model = copy.deepcopy(average).train()
    optimisers = _optimisers(model, settings)
    if checkpoint.step:
        _restore(checkpoint, model, optimisers)
    objective = accelerator.prepare(Objective(model, settings, lesson))
    source = ClipSource(data, settings)
    held_out = ClipSource(data, settings, validation=True)
    mine = slice(accelerator.process_index, None, accelerator.num_processes)
    curves = Curves(run / "curves") if accelerator.is_main_process else None

    def batch(clips: ClipSource, key: list[int], rows: slice) -> list[Clips]:
        groups = clips.batch(np.random.default_rng(key))
        return [group.share(rows, accelerator.device) for group in groups]

    def validate(curves: Curves) -> None:
        check = Objective(average, settings, lesson)
        with torch.no_grad():
            losses = [check(batch(held_out, [n], slice(None))) for n in range(_VALIDATION_BATCHES)]
        validation = torch.stack(losses).mean().item()
        curves.add("loss/validation", validation, checkpoint.step)
        progress.set_postfix(validation=f"{validation:.5f}")

    def save(curves: Curves) -> None:
        _store(checkpoint, model, optimisers)
        checkpoint.tensors[role] = average.state_dict()
        checkpoint.save(run)
        curves.save()

    steps = range(checkpoint.step, settings.steps)
    progress = tqdm(steps, role, settings.steps, initial=steps.start, disable=curves is None)
    saved_at, validated_step = time.monotonic(), checkpoint.step
    bfloat16 = _uses_bfloat16(precision)
    for step in progress:
        torch.manual_seed(hash((seed, step, accelerator.process_index)))  # for dropout
        # With no cache, weights cast for a rollout without gradients are never used for learning.
        with torch.autocast(accelerator.device.type, torch.bfloat16, bfloat16, cache_enabled=False):
            loss = objective(batch(source, [seed, step, 1], mine))
        accelerator.backward(loss)
        if not torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
            if accelerator.is_main_process:
                allow_another_learning_rate(run)
            raise UserError(f"training diverged at step {step}; lower learning_rate and resume")
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _learning_rate(step, settings)
            optimiser.step()
            optimiser.zero_grad()
        with torch.no_grad():
            kept = min(settings.ema, step / (step + 10))
            for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
                mean.lerp_(weight, 1 - kept)
        checkpoint.step = step + 1
        if curves:
            curves.add("loss/train", loss.item(), checkpoint.step)
            is_last = checkpoint.step == settings.steps
            if is_last or time.monotonic() - saved_at > _SAVE_SECONDS:
                if is_last or checkpoint.step - validated_step >= _VALIDATION_GAP:
                    validate(curves)
                    validated_step = checkpoint.step
                save(curves)
                saved_at = time.monotonic()
    accelerator.end_training()


def _learning_rate(step: int, settings: Settings) -> float:
    rising = (step + 1) / max(settings.warmup_steps, 1)
    falling = (settings.steps - step) / max(settings.decay_share * settings.steps, 1)
    return settings.learning_rate * min(rising, 1, falling)


def _optimisers(model: ClipModel, settings: Settings) -> list[torch.optim.Optimizer]:
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimiser == "adamw":
        return [torch.optim.AdamW(model.parameters(), rate, weight_decay=decay, fused=True)]
    matrices = [p for p in model.parameters() if p.ndim == 2 and min(p.shape) >= 32]
    others = [p for p in model.parameters() if not any(p is matrix for matrix in matrices)]
    adam = torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0, fused=True)
    return [Muon(matrices, rate, decay), adam] if matrices else [adam]


def _store(
    checkpoint: Checkpoint, model: ClipModel, optimisers: list[torch.optim.Optimizer]
) -> None:
    checkpoint.tensors["unaveraged"] = model.state_dict()
    for number, optimiser in enumerate(optimisers):
        checkpoint.tensors[f"optimiser{number}"] = {
            f"{index}.{name}": tensor
            for index, state in optimiser.state_dict()["state"].items()
            for name, tensor in state.items()
        }


def _restore(
    checkpoint: Checkpoint, model: ClipModel, optimisers: list[torch.optim.Optimizer]
) -> None:
    model.load_state_dict(checkpoint.tensors["unaveraged"])
    for number, optimiser in enumerate(optimisers):
        saved = optimiser.state_dict()
        for key, tensor in checkpoint.tensors[f"optimiser{number}"].items():
            index, name = key.split(".")
            saved["state"].setdefault(int(index), {})[name] = tensor
        optimiser.load_state_dict(saved)
