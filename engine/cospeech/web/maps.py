"""Add and remove the fields of a msgpack map without decoding their values."""

from typing import Any

import msgspec
from msgspec import Raw

from cospeech.errors import UserError

_DECODER = msgspec.msgpack.Decoder(dict[str, Raw])
_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_MOST_FIELDS = 64  # A map of a million keys would hold the interpreter, and so the engine.
_MAP_16, _MAP_32 = b"\xde", b"\xdf"  # msgpack's markers, which the number of fields follows

pack = msgspec.msgpack.encode


class Malformed(UserError):
    def __init__(self, fault: object) -> None:
        super().__init__(f"bad request ({str(fault)[:200]}); see docs/web.md")


def fields_of(message: bytes) -> dict[str, Any]:
    """Each value is a `Raw` view of the message. Raises Malformed for anything but a small map."""
    count = {_MAP_16: message[1:3], _MAP_32: message[1:5]}.get(message[:1], b"")
    if int.from_bytes(count) > _MOST_FIELDS:
        raise Malformed("too many fields")
    try:
        return _DECODER.decode(message)
    except _FAULTS as error:
        raise Malformed(error) from error


def field(fields: dict[str, Any], name: str, kind: Any, default: Any = None) -> Any:
    """One field's value. Raises Malformed if it is not of that type."""
    if name not in fields:
        return default
    try:
        return msgspec.msgpack.decode(fields[name], type=kind)
    except _FAULTS as error:
        raise Malformed(f"{name}: {error}") from error


def refusal(problem: object) -> dict[str, Any]:
    return {"ok": False, "error": str(problem)}
