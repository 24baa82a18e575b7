"""Bring the data that a glTF document names by URI into one buffer, as a GLB holds it."""

import base64
import logging
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cospeech.errors import UserError
from cospeech.formats.inputs import opened_input
from cospeech.formats.model_files import image_type, inside

MAX_BYTES = 1_000_000_000
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_WHITE_PIXEL = base64.b64decode(  # a PNG, which keeps the place of an image that is missing
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)
log = logging.getLogger(__name__)


def packed(path: Path, document: dict[str, Any], own: bytes) -> bytes:
    """The buffer. `own` is the one in the file, if it is a GLB. The document is changed to suit."""
    whole = bytearray()

    def appended(content: bytes) -> int:
        start = len(whole)
        if start + len(content) > MAX_BYTES:
            raise UserError(f"{path} and its files are over 1,000 MB; give a smaller model")
        whole.extend(content + bytes(-len(content) % 4))
        return start

    # A compressed file also lists buffers without data, for what is decompressed. They stay.
    buffers: list[dict[str, Any]] = [{}]
    moves = []  # for each buffer, its new index and its start there
    for index, buffer in enumerate(document.get("buffers", [])):
        if buffer.get("extensions", {}).keys() & MESHOPT or (index and "uri" not in buffer):
            buffers.append({key: value for key, value in buffer.items() if key != "uri"})
            moves.append((len(buffers) - 1, 0))
            continue
        content = _content(path, buffer["uri"]) if "uri" in buffer else own
        if content is None or len(content) < buffer["byteLength"]:
            name = unquote(buffer.get("uri", "its buffer"))[:80]
            fault = "missing" if content is None else "cut short"
            raise UserError(f"{path} needs {name}, which is {fault}; keep a model's files together")
        moves.append((0, appended(content[: buffer["byteLength"]])))
    for view in document.get("bufferViews", []):
        extensions = view.get("extensions", {})
        for place in [view, *(extensions[name] for name in MESHOPT if name in extensions)]:
            place["buffer"], start = moves[place.get("buffer", 0)]
            if start:
                place["byteOffset"] = start + place.get("byteOffset", 0)
    if len(buffers) > 1:  # No file stands in for the compressed data now.
        used = set(document.get("extensionsUsed", [])).intersection(MESHOPT)
        if required := used.union(document.get("extensionsRequired", [])):
            document["extensionsRequired"] = sorted(required)
    document["buffers"] = buffers

    lost = {}
    for index, image in enumerate(document.get("images", [])):
        if (uri := image.pop("uri", None)) is not None:
            if not (content := _content(path, uri)) or not image_type(content):
                lost[index], content = unquote(uri)[:80], _WHITE_PIXEL
            views = document.setdefault("bufferViews", [])
            image |= {"bufferView": len(views), "mimeType": image_type(content)}
            views.append({"buffer": 0, "byteOffset": appended(content), "byteLength": len(content)})
    if lost:
        names = ", ".join(lost.values())
        log.warning("%s names images that are missing or unreadable: %s", path, names)
        _leave_out(document, set(lost))
    return bytes(whole)


def _content(model: Path, uri: str) -> bytes | None:
    if uri.startswith("data:"):
        return base64.b64decode(unquote(uri.partition(",")[2]))
    if not (path := inside(model, unquote(uri))):
        raise UserError(
            f"{model} names {uri[:200]!r}, which lies outside its folder; "
            "export it as a GLB, or with its files in its own folder"
        )
    if not path.is_file():
        return None
    with opened_input(path, MAX_BYTES) as file:
        return file.read()


def _leave_out(document: dict[str, Any], images: set[int]) -> None:
    """Take the textures of these images off the materials. White is wrong for a normal map."""
    textures = [
        index
        for index, texture in enumerate(document.get("textures", []))
        if texture.get("source") in images
    ]
    owners = list(document.get("materials", []))
    for owner in owners:
        for key, value in list(owner.items()):
            if isinstance(value, dict):
                if key.endswith("Texture") and value.get("index") in textures:
                    del owner[key]
                else:
                    owners.append(value)
