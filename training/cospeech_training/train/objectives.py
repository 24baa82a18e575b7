"""The losses of the two stages."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from cospeech.model import diffusion
from cospeech_training.model.clip_model import ClipModel
from cospeech_training.recipe import Settings
from cospeech_training.train.batches import Clips
from cospeech_training.train.seeds import run_time_seeds

_QUICK_ROLLOUT = (999, 600)  # steps; a rough rollout serves a teacher that is still learning

# The model, clips and their seeds, and the real clean motion -> noisy motion, its step, the target.
Lesson = Callable[[ClipModel, Clips, tuple[Tensor, ...], Tensor], tuple[Tensor, Tensor, Tensor]]


class Objective(nn.Module):
    """A batch's loss. It is a module so that data-parallel training can wrap it whole."""

    def __init__(self, model: ClipModel, settings: Settings, lesson: Lesson) -> None:
        super().__init__()
        self.model, self._settings, self._lesson = model, settings, lesson

    def forward(self, batch: list[Clips]) -> Tensor:
        return torch.stack([self._loss(clips) * weight for clips, weight in _weighted(batch)]).sum()

    def _loss(self, clips: Clips) -> Tensor:
        model, settings = self.model, self._settings
        seed, new = run_time_seeds(model, clips, settings, settings.sampler_steps or _QUICK_ROLLOUT)
        conditions = seed, clips.speech[:, settings.rollout_tokens :], clips.speaker
        with torch.no_grad():
            noisy, step, target = self._lesson(model, clips, conditions, model.to_clean(seed, new))
        clean = model(noisy, step, *conditions).float()
        clean = torch.where(clips.tracked, clean, target)
        loss = huber_loss(clean, target)
        if settings.velocity_weight or settings.speed_weight:
            changes = [
                model.to_tokens(seed, x).diff(dim=1, prepend=seed[:, -1:]) for x in (clean, target)
            ]
            speeds = [(change.square().mean(-1) + 1e-6).sqrt() for change in changes]
            loss = loss + settings.velocity_weight * huber_loss(changes[0], changes[1])
            loss = loss + settings.speed_weight * huber_loss(speeds[0], speeds[1])
        return loss


def _weighted(batch: list[Clips]) -> list[tuple[Clips, float]]:
    """Each group counts by the root of its size, so neither short nor long clips rule."""
    sizes = [clips.tokens.shape[0] ** 0.5 * clips.tokens.shape[1] ** 0.5 for clips in batch]
    return [(clips, size / sum(sizes)) for clips, size in zip(batch, sizes, strict=True)]


def denoising(
    model: ClipModel, clips: Clips, conditions: tuple[Tensor, ...], clean: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Recover real motion from any step of the diffusion (Ho et al. 2020)."""
    step = (clips.chance[:, 0] * diffusion.STEPS).long()
    signal = torch.from_numpy(diffusion.ALPHAS_CUMPROD).to(clean)[step, None, None]
    noise = clips.noise[:, -clean.shape[1] :]
    return signal.sqrt() * clean + (1 - signal).sqrt() * noise, step, clean


def imitating(teacher: ClipModel, settings: Settings) -> Lesson:
    """One student step must land where several of the teacher's do (Salimans and Ho 2022).

    Each step starts from where the student's earlier steps really lead, so errors do not add up.
    """
    spans = list(pairwise([*settings.sampler_steps, diffusion.CLEAN]))

    def lesson(
        student: ClipModel, clips: Clips, conditions: tuple[Tensor, ...], clean: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        noisy, target = clips.noise[:, -clean.shape[1] :].clone(), torch.empty_like(clean)
        stage = (clips.chance[:, 0] * len(spans)).long()
        for index, (step, stop) in enumerate(spans):
            if (now := stage == index).any():
                denoise = teacher.as_teacher(*(tensor[now] for tensor in conditions))
                steps = diffusion.spaced_steps(settings.teacher_steps, step, stop)
                landing = diffusion.ddim(denoise, noisy[now], steps, stop)
                noisy_share, clean_share = diffusion.step_weights(step, stop)
                target[now] = (landing - noisy_share * noisy[now]) / clean_share
            if (later := stage > index).any():
                denoise = student.bound(*(tensor[later] for tensor in conditions))
                noisy[later] = diffusion.ddim(denoise, noisy[later], [step], stop)
        return noisy, stage.new_tensor(settings.sampler_steps)[stage], target

    return lesson
