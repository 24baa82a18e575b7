"""A gateway, with the requests that only our own page makes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Protocol, Self, TypeVar
from weakref import WeakSet

import msgspec
from msgspec import Meta

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.web import Gateway, Page
from cospeech.web.page.downloads import ClipPart, Downloads
from cospeech.web.page.worker import Worker

Fields = dict[str, Any]
Kind = TypeVar("Kind")


class Recording(Protocol):
    """A sound file that the engine follows when the page asks."""

    path: Path

    def set_playing(self, playing: bool) -> bool:
        """Start it from its beginning, or leave it. Returns whether that replaced the agent."""


class _Line(msgspec.Struct):
    text: Annotated[str, Meta(max_length=500)]


class _Piece(msgspec.Struct):
    index: Annotated[int, Meta(ge=0, le=10_000)]


class _Playing(msgspec.Struct):
    playing: bool


class _Model(msgspec.Struct):
    name: str


class PageServer:
    """Serves the page at `url` until it is closed.

    `open_gateway` is given the page's `files`, `requests` and `info`. `settings` are the engine's,
    where they are known. With `demo`, the tour starts by itself. A page that can only watch shows
    the sentence `how_to_drive`.
    """

    def __init__(
        self,
        open_gateway: Callable[..., Gateway],
        settings: Config | None = None,
        *,
        voice: Path | None = None,
        recording: Recording | None = None,
        demo: bool = False,
        how_to_drive: str = "",
    ) -> None:
        _check_voice(voice)
        self._voice, self._recording = voice, recording
        self._visitors: WeakSet[Page] = WeakSet()
        self._models: dict[str, bytes] = {}
        self._places: dict[str, Fields] = {}  # the latest of each model's parts
        with ExitStack() as stack:
            # The voice has its own, so that a line does not wait for a clip.
            self._speaker = stack.enter_context(closing(Worker()))
            self._worker = stack.enter_context(closing(Worker()))
            downloads = Downloads(self._worker)
            constant = cache(self._worker.do)
            gestures = str(settings.gestures) if settings and settings.gestures else None
            requests = {
                "visit": self._visit,
                "gestures": lambda *_: {"descriptions": constant("gestures", gestures)},
                "tour": lambda *_: constant("tour"),
                "speak": self._speak,
                "clip": lambda page, fields: downloads.add(page, _parsed(fields, ClipPart)),
                "clip_file": lambda page, _: {"part": downloads.take(page)},
                "recording": self._play_recording,
                "recording_sound": self._recording_sound,
                "model": self._model,
            }
            info: Fields = {
                "demo": demo,
                "how_to_drive": how_to_drive,
                "voice": bool(voice),
                # A file's name need not be valid Unicode, and a message's text must be.
                "recording": recording and recording.path.name.encode(errors="replace").decode(),
            }
            if settings:
                info |= {"style": settings.style, "intensity": settings.intensity}
                info["microphone"] = settings.source == "mic"
            files = {"/mannequin.glb": partial(constant, "mannequin")}
            self._gateway = stack.enter_context(
                open_gateway(files=files, requests=requests, info=info)
            )
            self._resources = stack.pop_all()
        self.url: str = self._gateway.url

    @classmethod
    def for_engine(cls, config: Config, publish: str, listen: str, **options: Any) -> Self:
        """For the engine that has these settings, and is bound to these addresses."""
        return cls(partial(Gateway.for_engine, config, publish, listen), config, **options)

    @property
    def visited(self) -> bool:
        """Whether the page is open in a browser. Other clients of the WebSocket do not count."""
        return any(page in self._visitors for page in self._gateway.pages)

    def add_model(self, name: str, glb: bytes) -> None:
        """Show a GLB file's scene beside the character, in metres and in the axes of the poses.

        It replaces any earlier model of that name.
        """
        self._models[name] = glb
        self._places.pop(name, None)
        self._gateway.broadcast("model", {"name": name})

    def move_model(self, name: str, places: Mapping[str, Sequence[float]]) -> None:
        """Give its nodes, by name, a position and a rotation: x y z, then x y z w."""
        if name not in self._models:
            raise UserError(f"there is no model {name!r}; add it first")
        moved = {node: [float(value) for value in place] for node, place in places.items()}
        if any(len(place) != 7 for place in moved.values()):
            raise UserError("a place is seven numbers: x y z, then the quaternion's x y z w")
        # A slow page gets only the newest message, so each one tells all.
        self._places[name] = every = self._places.get(name, {}) | moved
        self._gateway.broadcast(f"places/{name}", {"name": name, "places": every}, droppable=True)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _visit(self, page: Page, _: Fields) -> Fields:
        """The page sends this each time that it connects."""
        self._visitors.add(page)
        return {"models": list(self._models)}

    def _model(self, _: Page, fields: Fields) -> Fields:
        if (name := _parsed(fields, _Model).name) not in self._models:
            raise UserError(f"there is no model {name!r}; load the page again")
        return {"file": self._models[name], "places": self._places.get(name, {})}

    def _speak(self, _: Page, fields: Fields) -> Fields:
        if not self._voice:
            raise UserError("there is no voice; start cospeech with --voice")
        return self._speaker.do("speak", str(self._voice), _parsed(fields, _Line).text)

    def _play_recording(self, _: Page, fields: Fields) -> Fields:
        return {"replaced": self._given_recording().set_playing(_parsed(fields, _Playing).playing)}

    def _recording_sound(self, _: Page, fields: Fields) -> Fields:
        path = self._given_recording().path
        return self._worker.do("recording", str(path), _parsed(fields, _Piece).index)

    def _given_recording(self) -> Recording:
        if not self._recording:
            raise UserError("there is no recording; give `cospeech run --view` one as --source")
        return self._recording


def _check_voice(voice: Path | None) -> None:
    """So that a mistake is reported at the start, and not at the first line."""
    if not voice:
        return
    if not find_spec("piper"):
        raise UserError('a voice needs Piper; in the checkout, run: pip install ".[voice]"')
    for path in (voice, Path(f"{voice}.json")):
        if not path.is_file():
            raise UserError(
                f"{path} is missing; give --voice a Piper voice's .onnx file, "
                "with its .onnx.json beside it"
            )


def _parsed(fields: Fields, kind: type[Kind]) -> Kind:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise UserError(f"bad request ({error}); load the page again") from error
