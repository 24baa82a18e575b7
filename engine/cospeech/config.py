"""The engine's settings, and config.toml, which explains each one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from cospeech.choices import (
    POSE_ADDRESS,
    SOURCES,
    SPEECH_ADDRESS,
    VIEW_HOST,
    VIEW_PORT,
    BackendName,
    PostureName,
)
from cospeech.errors import UserError
from cospeech.settings import blaming, check_fields, check_names, nearest, read_toml

TOKEN_VARIABLE = "COSPEECH_VIEW_TOKEN"


@dataclass(frozen=True)
class Config:
    """A setting is one line here. Its annotation holds its type, and its range or choices."""

    source: str | Path = "mic"
    microphone: str = ""
    mode: Literal["auto", "live", "window"] = "auto"
    model: Path | None = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    style: str = ""
    intensity: Annotated[float, Meta(ge=0, le=2)] = 1.0
    backend: BackendName = "auto"
    threads: Annotated[int, Meta(ge=1, le=256)] = 1
    max_hop: Annotated[int, Meta(ge=1, le=9)] = 6
    gestures: Path | None = None
    gestures_off: Sequence[str] = ()
    auto_gestures: bool = True
    view: bool = False
    view_port: Annotated[int, Meta(ge=0, le=65535)] = VIEW_PORT
    view_host: str = VIEW_HOST
    view_origins: Sequence[str] = ()
    view_token: str = field(default="", repr=False)
    publish: str = POSE_ADDRESS
    listen: str = SPEECH_ADDRESS
    keys: Path | None = None
    encrypt_poses: bool = False
    publish_words: bool = False
    recognition: bool = True
    vosk_model: Path | None = None
    vosk_url: str = "https://alphacephei.com/vosk/models/vosk-model-small-en-us-0.15.zip"
    recognised_agents: Annotated[int, Meta(ge=1, le=256)] = 4
    max_agents: Annotated[int, Meta(ge=1, le=10_000)] = 256
    max_message_mb: Annotated[int, Meta(ge=1, le=1000)] = 16
    max_queued_seconds: Annotated[int, Meta(ge=10, le=3600)] = 300
    posture: PostureName = "standing"
    face: bool = True
    processes: Annotated[int, Meta(ge=0, le=256)] = 0

    def __post_init__(self) -> None:
        if not isinstance(self.view_token, str):  # The usual message would repeat the secret.
            raise UserError("view_token must be text in quotes")
        check_fields(self)
        for name in ("gestures_off", "view_origins"):  # TOML gives lists.
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if self.source not in SOURCES and not Path(self.source).exists():
            meant = nearest(Path(self.source).name, SOURCES, cutoff=0.45)
            cure = f"did you mean {meant!r}?" if meant else "check the path"
            raise UserError(f"source {self.source} is no file; {cure}")
        if self.encrypt_poses and not self.keys:
            raise UserError("encrypt_poses needs keys; make them with `cospeech keys`")
        if self.encrypt_poses and self.view and not self.token:
            raise UserError("view cannot be on with encrypt_poses unless it has a view_token")

    @property
    def token(self) -> str:
        """What a page must send. The environment can hold it, to keep it out of a shared file."""
        return self.view_token or os.environ.get(TOKEN_VARIABLE, "")


def load_config(path: Path | None = None, **overrides: Any) -> Config:
    """Read `path`, or else ./config.toml if there is one. Overrides that are None are not set."""
    return _load(path, overrides, only=None)


def load_some(path: Path | None, **overrides: Any) -> Config:
    """As `load_config`, but of the file it reads only the settings that `overrides` names.

    So a command that serves nothing is not stopped by a setting for `run`, or by another program's.
    """
    return _load(path, overrides, only=set(overrides))


def _load(path: Path | None, overrides: dict[str, Any], only: set[str] | None) -> Config:
    path = path or (Path("config.toml") if Path("config.toml").is_file() else None)
    overrides = {name: value for name, value in overrides.items() if value is not None}
    settings = _read(path, only) if path else {}
    try:
        return Config(**settings | overrides)
    except UserError as error:
        # Each of Config's messages opens with the name of its setting.
        if str(error).split()[0] in settings.keys() - overrides.keys():
            raise UserError(f"{path}: {error}") from error
        raise


def _read(path: Path, only: set[str] | None) -> dict[str, Any]:
    kinds = {each.name: each.type for each in fields(Config)}
    settings = {name: v for name, v in read_toml(path).items() if only is None or name in only}
    with blaming(path):
        check_names(settings, kinds)
    for name, value in settings.items():
        is_path = kinds[name] == Path | None or (name == "source" and value not in SOURCES)
        if is_path and isinstance(value, str):
            settings[name] = path.parent / Path(value).expanduser() if value else None
    return settings
