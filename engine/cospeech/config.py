"""The engine's settings, and config.toml, which explains each one."""

import difflib
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from cospeech.errors import UserError

SOURCES = ("mic", "socket", "none")
BACKENDS = ("auto", "cpu", "cpu-int8", "cuda", "tensorrt", "torch")
_MODES = ("auto", "live", "window")
_RANGES = {
    "seed": (0, 2**63 - 1),
    "intensity": (0, 2),
    "threads": (1, 256),
    "max_hop": (1, 9),
    "view_port": (0, 65535),
    "recognised_agents": (1, 256),
    "max_agents": (1, 10_000),
    "max_message_mb": (1, 1000),
    "max_queued_seconds": (10, 3600),
}
_KINDS: dict[Any, str] = {bool: "true or false", int: "a whole number", float: "a number"}


@dataclass(frozen=True)
class Config:
    source: str | Path = "mic"
    microphone: str = ""
    mode: str = "auto"
    model: Path | None = None
    seed: int = 0
    style: str = ""
    intensity: float = 1.0
    backend: str = "auto"
    threads: int = 1
    max_hop: int = 6
    view: bool = False
    view_port: int = 8080
    # Spelled out, because importing the client would load NumPy for `--help`.
    publish: str = "tcp://127.0.0.1:5556"
    listen: str = "tcp://127.0.0.1:5557"
    keys: Path | None = None
    encrypt_poses: bool = False
    publish_words: bool = False
    recognition: bool = True
    vosk_model: Path | None = None
    vosk_url: str = "https://alphacephei.com/vosk/models/vosk-model-small-en-us-0.15.zip"
    recognised_agents: int = 4
    max_agents: int = 64
    max_message_mb: int = 16
    max_queued_seconds: int = 300

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), field.type
            allowed: Any = int | float if kind is float else kind
            if not isinstance(value, allowed) or isinstance(value, bool) != (kind is bool):
                wanted = "a path" if kind == Path | None else _KINDS.get(kind, "text in quotes")
                raise UserError(f"{field.name} cannot be {value!r}; give {wanted}")
        for name, (low, high) in _RANGES.items():
            if not low <= (value := getattr(self, name)) <= high:
                nearest = high if value > high else low
                raise UserError(f"{name} cannot be {value}; the nearest valid value is {nearest}")
        for name, choices in {"mode": _MODES, "backend": BACKENDS}.items():
            if (value := getattr(self, name)) not in choices:
                raise UserError(f"{name} cannot be {value!r}; {_suggest(value, choices)}")
        if self.source not in SOURCES and not Path(self.source).exists():
            nearest_source = _suggest(Path(self.source).name, SOURCES, cutoff=0.45)
            raise UserError(f"source {self.source} is no file; {nearest_source}")
        if self.encrypt_poses and not self.keys:
            raise UserError("encrypt_poses needs keys; make them with `cospeech keys`")
        if self.encrypt_poses and self.view:
            raise UserError("view cannot be on with encrypt_poses; turn off one of the two")


def _suggest(wrong: str, choices: Iterable[str], cutoff: float = 0) -> str:
    nearest = difflib.get_close_matches(wrong.lower(), list(choices), 1, cutoff)
    return f"did you mean {nearest[0]!r}?" if nearest else "check the path"


def load_config(path: Path | None = None, **overrides: Any) -> Config:
    """Read `path`, or else ./config.toml if there is one. Overrides that are None are not set."""
    path = path or (Path("config.toml") if Path("config.toml").is_file() else None)
    overrides = {name: value for name, value in overrides.items() if value is not None}
    settings = _read(path) if path else {}
    try:
        return Config(**settings | overrides)
    except UserError as error:
        # Each of Config's messages opens with the name of its setting.
        if str(error).split()[0] in settings.keys() - overrides.keys():
            raise UserError(f"{path}: {error}") from error
        raise


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); check the path") from error
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8 ({error}); mend that place") from error
    kinds = {field.name: field.type for field in fields(Config)}
    for name, value in settings.items():
        if name not in kinds:
            raise UserError(f"{path}: there is no setting {name!r}; {_suggest(name, kinds)}")
        is_path = kinds[name] == Path | None or (name == "source" and value not in SOURCES)
        if is_path and isinstance(value, str):
            settings[name] = path.parent / Path(value).expanduser() if value else None
    return settings
