"""Make an FBX of a glTF character, through Blender."""

import io
from typing import Any

import numpy as np
from PIL import Image

from cospeech.formats.avatar_mesh import reading_meshes
from cospeech.formats.blender import converted
from cospeech.formats.fbx import Fbx
from cospeech.formats.fbx_reader import FbxTwin, tag, untagged
from cospeech.formats.glb import Glb
from cospeech.formats.gltf_packing import MESHOPT
from cospeech.formats.gltf_primitive import DRACO, Primitive

_IMAGE_EXTENSIONS = ("EXT_texture_webp", "EXT_texture_avif", "KHR_texture_basisu")


def fbx_twin(glb: Glb) -> FbxTwin:
    """The file that the character came from, or else a new one."""
    if glb.twin:
        return glb.twin
    with reading_meshes():
        plain = _plain(glb)
    # For each tag: the true name, and the node, or the mesh and target, that it stands for.
    tagged: list[tuple[str, Any]] = []
    for index, node in enumerate(plain.document["nodes"]):
        tagged.append((node.get("name") or f"node{index}", index))
        node["name"] = tag(len(tagged) - 1)
    for index, mesh in enumerate(plain.document.get("meshes", [])):
        first = mesh["primitives"][0]
        extras = [e for owner in (mesh, first) if isinstance(e := owner.get("extras"), dict)]
        names: list[str] = next(filter(None, (e.get("targetNames") for e in extras)), [])
        mesh["extras"] = {"targetNames": (tags := list[str]())}
        for target in range(len(first.get("targets", []))):
            tags.append(tag(len(tagged)))
            tagged.append(
                (names[target] if target < len(names) else f"shape{target}", (index, target))
            )

    fbx, twin = Fbx(converted(plain.to_bytes(), ".glb", ".fbx", "writing FBX")), FbxTwin(b"")
    for key, record in fbx.objects().items():
        if (number := untagged(record.name)) is not None:
            record.name, place = tagged[number]
            if record.kind == "Model":
                twin.models[place] = key
            elif record.kind == "Deformer" and record[2] == "BlendShapeChannel":
                twin.channels[place] = key
    twin.content = fbx.to_bytes()
    return twin


def _plain(source: Glb) -> Glb:
    """A copy without animations, and without the compression that some Blenders cannot read."""
    glb = source.copy()
    document = glb.document
    document.pop("animations", None)
    document.pop("extensionsRequired", None)
    for index, view in enumerate(list(document.get("bufferViews", []))):
        if view.pop("extensions", {}).keys() & MESHOPT:
            view |= glb.add_bytes(bytes(source.view(index)))
    del document.get("buffers", [])[1:]
    for fields in (each for mesh in document.get("meshes", []) for each in mesh["primitives"]):
        if DRACO in fields.get("extensions", {}):
            primitive = Primitive(source, fields)
            fields["indices"] = glb.add_accessor(primitive.faces().ravel().astype(np.uint32))
            fields["attributes"] = {
                name: glb.add_accessor(
                    primitive.attribute(name).astype("u2" if "JOINTS" in name else "f")
                )
                for name in fields["attributes"]
                if not name.startswith("_")
            }
            del fields["extensions"][DRACO]
    for texture in document.get("textures", []):
        others = texture.pop("extensions", {})
        for name in others.keys() & _IMAGE_EXTENSIONS:
            texture.setdefault("source", others[name]["source"])
    for index, image in enumerate(document.get("images", [])):
        image["name"] = f"{index}_{image.get('name', 'image')}"  # FBX tells them apart by name.
        if image.get("mimeType") in ("image/webp", "image/avif"):
            png = io.BytesIO()
            Image.open(io.BytesIO(source.view(image["bufferView"]))).save(
                png, "png", compress_level=1
            )
            view = glb.add("bufferViews", glb.add_bytes(png.getvalue()))
            image |= {"bufferView": view, "mimeType": "image/png"}
    gone = {DRACO, *MESHOPT, *_IMAGE_EXTENSIONS}
    document["extensionsUsed"] = [
        name for name in document.get("extensionsUsed", []) if name not in gone
    ]
    return glb
