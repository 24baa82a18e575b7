"""A recipe: the model's sizes, and how it is trained and distilled."""

import tomllib
from dataclasses import dataclass, field, fields
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from cospeech.model.diffusion import STEPS
from cospeech.settings import Count, Share, blaming, check_fields, check_names, checked, read_toml

_Amount = Annotated[float, Meta(ge=0)]
_Whole = Annotated[int, Meta(ge=0)]
_DiffusionStep = Annotated[int, Meta(ge=0, le=STEPS - 1)]
Layout = Literal["sketched", "anchored", "paper", "seed-throughout", "both-throughout"]


@dataclass(frozen=True)
class Sizes:
    layout: Layout
    width: Count
    layers: Count
    heads: Count
    feed_forward: Count
    condition_width: Count
    local_heads: Count
    local_block: Count  # positions; each sees its own block so far, and the one before
    dropout: Share


@dataclass(frozen=True)
class Settings:
    """One stage of training. The recipe files explain each value."""

    steps: Count
    optimiser: Literal["adamw", "muon"]
    learning_rate: _Amount
    weight_decay: _Amount
    warmup_steps: _Whole
    decay_share: Share
    ema: Share
    speaker_dropout: Share
    intensity_share: Share
    velocity_weight: _Amount
    speed_weight: _Amount
    seed_noise: _Amount
    rollout_share: Share
    rollout_tokens: _Whole
    clips: Annotated[list[tuple[Count, Count, Share]], Meta(min_length=1)]
    sampler_steps: list[_DiffusionStep] = field(default_factory=list)
    teacher_steps: _Whole = 0
    noise_scale: _Amount = 1.0

    def __post_init__(self) -> None:
        check_fields(self)  # `--steps` comes in through `dataclasses.replace`.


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
        given = read_toml(overrides)
        with blaming(overrides):
            _override(tables, given)
    return msgspec.convert(tables, Recipe)


def _override(tables: dict[str, Any], given: dict[str, Any]) -> None:
    check_names(given, tables)
    for part in fields(Recipe):
        table = checked(part.name, given.get(part.name, {}), dict)
        check_names(table, tables[part.name])
        for name, value in table.items():
            tables[part.name][name] = checked(name, value, part.type.__annotations__[name])
