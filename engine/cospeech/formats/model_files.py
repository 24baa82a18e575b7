"""The files that a model names, such as its textures. Only its own folder may supply them."""

from pathlib import Path

_IMAGE_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"RIFF": "image/webp",
    b"\xabKTX": "image/ktx2",
    b"DDS ": "image/vnd-ms.dds",
}


def inside(model: Path, name: str) -> Path | None:
    """Where `name` leads from the model's folder, unless that is outside it, even by a link."""
    name = name.replace("\\", "/")
    # Refuse these before the disk is asked, since Windows would look for a server of that name.
    if name.startswith("/") or ":" in name.partition("/")[0] or "\0" in name:
        return None
    folder = model.parent.resolve()
    path = (folder / name).resolve()
    return path if path.is_relative_to(folder) else None


def image_type(content: bytes) -> str | None:
    """The media type of an image in one of glTF's formats."""
    if content[4:12] == b"ftypavif":
        return "image/avif"
    return next((kind for start, kind in _IMAGE_TYPES.items() if content.startswith(start)), None)
