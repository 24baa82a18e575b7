"""Requests, as docs/protocol.md defines them. What `parse` returns is safe to act on."""

import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from cospeech.choices import PostureName
from cospeech.errors import UserError
from cospeech.pose import body
from cospeech_client.wire import DEFAULT_AGENT

Name = Annotated[str, Meta(min_length=1, max_length=64)]
Text = Annotated[str, Meta(max_length=1000)]
Seconds = Annotated[float, Meta(ge=0)]
Target = tuple[float, float, float] | None
Blend = Text | Annotated[dict[Name, float], Meta(max_length=256)]


class Restore(msgspec.Struct, forbid_unknown_fields=True):
    """What a client chose earlier, for an engine that has restarted since."""

    style: Blend | None = None
    intensity: float | None = None
    posture: PostureName | None = None
    body: msgspec.Raw = msgspec.Raw()  # It is long, so it is decoded only if it is needed.


class Request(msgspec.Struct, tag_field="op", tag=str.lower, forbid_unknown_fields=True):
    agent: Name = DEFAULT_AGENT

    def __post_init__(self) -> None:
        if "/" in self.agent or not self.agent.isprintable():
            raise ValueError("an agent's name cannot hold a slash or a control character")

    @property
    def creates_agent(self) -> bool:
        return not isinstance(self, Interrupt | Remove | Status) and getattr(self, "create", True)


class Sound(Request, kw_only=True):
    rate: Annotated[int, Meta(ge=4000, le=384_000)]
    pcm: memoryview  # of the message, which saves copying megabytes
    format: Literal["int16", "float32"] = "int16"
    restore: Restore | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.pcm) % np.dtype(self.format).itemsize:
            raise ValueError(f"{len(self.pcm)} bytes of pcm are not whole {self.format} samples")

    @property
    def sample_count(self) -> int:
        return len(self.pcm) // (2 if self.format == "int16" else 4)

    @property
    def seconds(self) -> float:
        return self.sample_count / self.rate

    def samples(self, part: slice = slice(None)) -> np.ndarray:
        """Float32, with full scale at 1."""
        if self.format == "int16":
            return np.frombuffer(self.pcm, "<i2")[part] / np.float32(32768)
        samples = np.frombuffer(self.pcm, "<f4")[part]
        return np.where(np.isfinite(samples), samples, 0).clip(-1, 1)


class Audio(Sound):
    pass


class Hear(Sound):
    pass


class Say(Sound, kw_only=True):
    utterance: Name | None = None
    index: Annotated[int, Meta(ge=0)] = 0
    last: bool = True
    more: bool = False  # the chunk goes on in the next message
    part: Annotated[int, Meta(ge=0)] | None = None
    words: Annotated[list[tuple[Text, Seconds, Seconds]], Meta(max_length=5000)] | None = None
    text: Annotated[str, Meta(max_length=50_000)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(start <= end < math.inf for _, start, end in self.words or ()):
            raise ValueError("a word is its text, its start, then its end, in seconds")

    @property
    def characters(self) -> int:
        return sum(len(text) + 1 for text, _, _ in self.words or ()) + len(self.text or "")


class Words(Request, kw_only=True):
    text: Text


class Style(Request):
    style: Blend = ""
    intensity: float = 1.0


class Look(Request):
    target: Target = None


class Gesture(Request, kw_only=True):
    name: Name
    target: Target = None


class Think(Request):
    restore: Restore | None = None


class Posture(Request, kw_only=True):
    name: Name


class Body(Request):
    measures: body.Body | None = None
    create: bool = True  # the agent, if there is none


class Create(Request):
    seed: Annotated[int, Meta(ge=0)] | None = None


class Interrupt(Request):
    pass


class Remove(Request):
    pass


class Status(Request):
    pass


_SPEECH = Audio | Say | Words | Hear | Interrupt
_DIRECTIONS = Style | Look | Gesture | Think | Posture | Body
_DECODER = msgspec.msgpack.Decoder(_SPEECH | _DIRECTIONS | Create | Remove | Status)
_MEASURES = msgspec.msgpack.Decoder(body.Body | None)


def parse(payload: bytes | memoryview, max_mb: int) -> Request:
    if len(payload) > max_mb * 2**20:
        raise UserError(f"the message is over {max_mb} MB; send the audio in chunks")
    return _decoded(_DECODER, payload)


def measures_in(restore: Restore) -> body.Body | None:
    return _decoded(_MEASURES, restore.body) if len(restore.body) else None


def _decoded(decoder: msgspec.msgpack.Decoder, payload: Any) -> Any:
    try:
        return decoder.decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"bad request ({str(error)[:200]}); see docs/protocol.md") from error


def refusal(error: UserError | str) -> dict:
    return {"ok": False, "error": str(error)}
