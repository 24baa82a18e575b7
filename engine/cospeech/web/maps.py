"""Add and remove the fields of a msgpack map without decoding their values."""

from typing import Any

import msgspec
from msgspec import Raw

_DECODER = msgspec.msgpack.Decoder(dict[str, Raw])
_MOST_FIELDS = 64  # A map of a million keys would hold the interpreter, and so the engine.
_MAP_16, _MAP_32 = b"\xde", b"\xdf"  # msgpack's markers, which the number of fields follows

pack = msgspec.msgpack.encode


def fields_of(message: bytes) -> dict[str, Any]:
    """Each value is a `Raw` view of the message. Raises ValueError for anything but a small map."""
    count = {_MAP_16: message[1:3], _MAP_32: message[1:5]}.get(message[:1], b"")
    if int.from_bytes(count) > _MOST_FIELDS:
        raise ValueError("too many fields")
    try:
        return _DECODER.decode(message)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error


def field(fields: dict[str, Any], name: str, kind: Any, default: Any = None) -> Any:
    """One field's value. Raises ValueError if it is not of that type."""
    if name not in fields:
        return default
    try:
        return msgspec.msgpack.decode(fields[name], type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{name}: {error}") from error


def refusal(problem: object) -> dict[str, Any]:
    return {"ok": False, "error": str(problem)}
