"""A recipe: the model's sizes, and how it is trained and distilled."""

import difflib
import tomllib
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from cospeech.errors import UserError
from cospeech_training.model.denoiser import Sizes


@dataclass(frozen=True)
class Settings:
    """One stage of training. The recipe files explain each value."""

    steps: int
    optimiser: str
    learning_rate: float
    weight_decay: float
    warmup_steps: int
    decay_share: float
    ema: float
    speaker_dropout: float
    intensity_share: float
    velocity_weight: float
    speed_weight: float
    seed_noise: float
    rollout_share: float
    rollout_tokens: int
    clips: list[tuple[int, int, float]]
    sampler_steps: list[int] = field(default_factory=list)
    teacher_steps: int = 0
    noise_scale: float = 1.0


@dataclass(frozen=True)
class Recipe:
    model: Sizes
    train: Settings
    distill: Settings


def load_recipe(name: str, overrides: Path | None = None) -> Recipe:
    text = resources.files(__package__).joinpath(f"recipes/{name}.toml").read_text("utf-8")
    tables = tomllib.loads(text)
    tables["distill"] = tables["train"] | tables["distill"]
    if overrides:
        try:
            _override(tables, tomllib.loads(overrides.read_text("utf-8-sig")))
        except ValueError as error:
            raise UserError(f"{overrides}: {error}") from error
    return Recipe(
        Sizes(**tables["model"]), Settings(**tables["train"]), Settings(**tables["distill"])
    )


def _override(defaults: dict[str, Any], given: dict[str, Any]) -> None:
    for key, value in given.items():
        if key not in defaults:
            nearest = difflib.get_close_matches(key, defaults, 1, 0)[0]
            raise ValueError(f"there is no setting {key!r}; did you mean {nearest!r}?")
        kind = type(defaults[key])
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise ValueError(f"{key} cannot be {value!r}; write it like {defaults[key]!r}")
        if kind is dict:
            _override(defaults[key], value)
        else:
            defaults[key] = value
