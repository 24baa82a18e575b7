"""Read an FBX character, by having Blender convert it to a GLB."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from cospeech.errors import UserError
from cospeech.formats.blender import converted
from cospeech.formats.fbx import MAGIC, Fbx, Record, stored
from cospeech.formats.model_files import inside

_OLDEST = 7100  # FBX 2011
_FILE_NAMES = ("FileName", "Filename", "RelativeFilename")
log = logging.getLogger(__name__)


@dataclass
class FbxTwin:
    """An FBX file of the same character as a glTF document, and which of its objects is which."""

    content: bytes
    models: dict[int, int] = field(default_factory=dict)  # the ID for each node
    channels: dict[tuple[int, int], int] = field(default_factory=dict)  # for each mesh and target

    def restore_names(self, document: dict[str, Any]) -> None:
        """Turn the tags in the document that Blender made back into names, noting each one's ID."""
        objects = Fbx(self.content).objects()
        for index, node in enumerate(document.get("nodes", [])):
            if (key := untagged(node.get("name", ""))) in objects:
                node["name"], self.models[index] = _readable(objects[key].name), key
        for index, mesh in enumerate(document.get("meshes", [])):
            names = mesh.get("extras", {}).get("targetNames", [])
            for target, name in enumerate(names):
                if (key := untagged(name)) in objects:
                    names[target], self.channels[index, target] = _readable(objects[key].name), key


def tag(number: int) -> str:
    """What an object is called while it is in Blender, which changes long and repeated names."""
    return f"@{number}@"


def untagged(name: str) -> int | None:
    return int(match[1]) if (match := re.fullmatch(r"@(-?\d+)@", name)) else None


def glb_from_fbx(path: Path, content: bytes) -> bytes:
    """Its nodes and morph targets have tags for names. See `FbxTwin.restore_names`."""
    again = "export it as binary FBX 2011 or later"
    if not content.startswith(MAGIC):
        kind = "a text FBX, which Blender cannot read" if b"FBX" in content[:2000] else "not FBX"
        raise UserError(f"{path} is {kind}; {again}")
    try:
        fbx = Fbx(content)
        if fbx.version < _OLDEST:
            raise UserError(f"{path} is FBX {fbx.version / 1000:g}, too old for Blender; {again}")
        objects, links = fbx.objects(), fbx.links()
        for key, record in objects.items():
            if record.kind == "Model":
                record.name = tag(key)
            elif record.kind == "Deformer" and record[2] == "BlendShapeChannel":
                record.name = tag(key)
                for shape in links[key][-1:]:  # Any before the last are its in-betweens.
                    objects[shape].name = tag(key)
        _place_textures(path, [r for r in objects.values() if r.kind in ("Texture", "Video")])
    except (ValueError, KeyError, IndexError, AttributeError) as error:
        raise UserError(f"{path} is not a whole FBX file ({error}); export it again") from error
    return converted(fbx.to_bytes(), ".fbx", ".glb", f"reading {path}")


def _place_textures(model: Path, records: list[Record]) -> None:
    """Point each at its file in the model's folder, or else at none. Blender would go anywhere."""
    embedded, missing = set(), set()
    for record in records:
        rows = [row for row in record.children if row.kind in _FILE_NAMES and row.values]
        stated = [row[0] for row in rows if row[0]]
        name = PureWindowsPath(stated[0]).name if stated else ""
        folders = ("", "textures/", "Textures/", f"{model.stem}.fbm/")
        paths = (inside(model, each) for each in [*stated, *(f + name for f in folders)])
        found = next((path for path in paths if path and path.is_file()), None)
        if any(row.values and len(row[0]) for row in record.all("Content")):
            embedded.add(name)
        elif name and not found:
            missing.add(name)
        for row in rows:
            # Blender takes the relative name from the folder of the copy that it is given.
            is_left_out = found and row.kind == "RelativeFilename"
            row.values[0] = stored("" if is_left_out else str(found or name))
    if lost := sorted(missing - embedded):
        log.warning(
            "%s names textures that are not in its folder, so a preview or a GLB lacks them: %s",
            model,
            _readable(", ".join(lost)),
        )


def _readable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="replace")
