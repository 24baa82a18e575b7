"""Speech in, poses out. Each name is imported on first use, so that `--help` is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cospeech import telemetry

telemetry.turn_off()

if TYPE_CHECKING:
    from cospeech.audio.files import read_audio as read_audio
    from cospeech.config import Config as Config
    from cospeech.config import load_config as load_config
    from cospeech.errors import UserError as UserError
    from cospeech.model.runtime import Model as Model
    from cospeech.perform.performer import Performer as Performer
    from cospeech.perform.schedule import LIVE as LIVE
    from cospeech.perform.schedule import WINDOW as WINDOW
    from cospeech.perform.stream import GestureStream as GestureStream
    from cospeech.pose.motion import Motion as Motion
    from cospeech.service.engine import Engine as Engine
    from cospeech.speech.words import Word as Word

_HOMES = {
    "Config": "config",
    "Engine": "service.engine",
    "GestureStream": "perform.stream",
    "LIVE": "perform.schedule",
    "Model": "model.runtime",
    "Motion": "pose.motion",
    "Performer": "perform.performer",
    "UserError": "errors",
    "WINDOW": "perform.schedule",
    "Word": "speech.words",
    "load_config": "config",
    "read_audio": "audio.files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
