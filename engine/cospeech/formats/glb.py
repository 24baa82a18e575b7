"""The binary glTF container, which GLB, VRM and VRMA files share."""

import json
import math
import pickle
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.formats.fbx import MAGIC as FBX_MAGIC
from cospeech.formats.fbx_reader import FbxTwin, glb_from_fbx
from cospeech.formats.gltf_packing import MAX_BYTES, MESHOPT, packed
from cospeech.formats.inputs import opened_input

_COMPONENT_TYPES = {
    "int8": 5120,
    "uint8": 5121,
    "int16": 5122,
    "uint16": 5123,
    "uint32": 5125,
    "float32": 5126,
}
_DTYPES = {code: np.dtype(name) for name, code in _COMPONENT_TYPES.items()}
_TYPES = {(): "SCALAR", (2,): "VEC2", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}
_SHAPES = {name: shape for shape, name in _TYPES.items()}
_MAX_ROWS = 50_000_000  # of one accessor; a damaged count must not fill the memory


@dataclass
class Glb:
    document: dict[str, Any]
    blocks: list[bytes] = field(default_factory=list)  # the buffer; each is a multiple of 4 long
    twin: FbxTwin | None = None  # the FBX that it was read from
    _decoded: dict[int, memoryview] = field(default_factory=dict, repr=False)  # by buffer view
    _counted: int = 0  # blocks, whose lengths add up to `_size`; a folder's clips have thousands
    _size: int = 0

    def add(self, kind: str, item: dict[str, Any]) -> int:
        """Append to one of the document's lists, such as "nodes", and give the index."""
        self.document.setdefault(kind, []).append(item)
        return len(self.document[kind]) - 1

    def add_accessor(self, values: np.ndarray, bounds: bool = False, **view: int) -> int:
        return self._describe(values, bounds, {"bufferView": self._add_view(values, view)})

    def add_sparse_accessor(self, values: np.ndarray) -> int:
        """(count, components), with its bounds. Rows of zeros take no room."""
        # glTF asks for at least one row.
        rows = np.array(np.flatnonzero(values.any(1)) if values.any() else [0], np.uint32)
        indices = {"bufferView": self._add_view(rows), "componentType": _COMPONENT_TYPES["uint32"]}
        stored = {"bufferView": self._add_view(values[rows])}
        sparse = {"count": len(rows), "indices": indices, "values": stored}
        return self._describe(values, True, {"sparse": sparse})

    def add_bytes(self, content: bytes) -> dict[str, int]:
        """Append to the buffer, and give the place as a buffer view states it."""
        start = self._size + sum(map(len, self.blocks[self._counted :]))
        self._size, self._counted = start, len(self.blocks)
        self.blocks.append(content + bytes(-len(content) % 4))
        return {"buffer": 0, "byteOffset": start, "byteLength": len(content)}

    def _add_view(self, values: np.ndarray, view: dict[str, int] | None = None) -> int:
        return self.add("bufferViews", (view or {}) | self.add_bytes(values.tobytes()))

    def _describe(self, values: np.ndarray, bounds: bool, storage: dict[str, Any]) -> int:
        accessor = storage | {
            "componentType": _COMPONENT_TYPES[values.dtype.name],
            "type": _TYPES[values.shape[1:]],
            "count": len(values),
        }
        if bounds:
            columns = values.reshape(len(values), -1).T.copy()  # NumPy is slow across short rows.
            accessor |= {"min": columns.min(1).tolist(), "max": columns.max(1).tolist()}
        return self.add("accessors", accessor)

    def accessor(self, index: int, decoded: np.ndarray | None = None) -> np.ndarray:
        """(count, components) floats, from a file that was read.

        `decoded` gives the stored numbers of an accessor whose data lies in a Draco mesh.
        """
        accessor = self.document["accessors"][index]
        dtype, width = _DTYPES[accessor["componentType"]], math.prod(_SHAPES[accessor["type"]])
        if not 0 < accessor["count"] <= _MAX_ROWS:
            raise ValueError(f"accessor {index} has a wrong count")
        if decoded is not None:
            values = decoded.reshape(-1, width).astype(float)
        elif "bufferView" in accessor:
            values = self._rows(accessor, dtype, accessor["count"], width).astype(float)
        else:
            values = np.zeros((accessor["count"], width))
        if sparse := accessor.get("sparse"):
            indices, count = sparse["indices"], sparse["count"]
            rows = self._rows(indices, _DTYPES[indices["componentType"]], count, 1)[:, 0]
            values[rows] = self._rows(sparse["values"], dtype, count, width)
        if accessor.get("normalized"):
            values = np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def view(self, index: int) -> memoryview:
        """The bytes of a buffer view, decompressed if need be, from a file that was read."""
        view = self.document["bufferViews"][index]
        extensions = view.get("extensions", {})
        packing = next((extensions[name] for name in MESHOPT if name in extensions), None)
        if not packing:
            return self._bytes(view)
        if index not in self._decoded:
            import meshopt

            layout = packing["count"], packing["byteStride"], packing["mode"], packing.get("filter")
            if not 0 < packing["count"] <= _MAX_ROWS:
                raise ValueError(f"buffer view {index} has a wrong count")
            rows = meshopt.decode_gltf_buffer(self._bytes(packing), *layout)
            self._decoded[index] = rows.data.cast("B")
        return self._decoded[index]

    def _bytes(self, place: dict[str, int]) -> memoryview:
        start, end = (offset := place.get("byteOffset", 0)), offset + place["byteLength"]
        if place["buffer"] or not 0 <= start <= end <= len(self.blocks[0]):
            raise ValueError("some of its data is missing")
        return memoryview(self.blocks[0])[start:end]

    def _rows(self, place: dict[str, int], dtype: np.dtype, count: int, width: int) -> np.ndarray:
        view = self.document["bufferViews"][place["bufferView"]]
        data = self.view(place["bufferView"])
        strides = (view.get("byteStride", width * dtype.itemsize), dtype.itemsize)
        return np.ndarray((count, width), dtype, data, place.get("byteOffset", 0), strides)

    def copy(self) -> "Glb":
        # For plain data, this is several times as fast as `copy.deepcopy`.
        return Glb(pickle.loads(pickle.dumps(self.document)), list(self.blocks))

    def to_bytes(self) -> bytes:
        return b"".join(self._pieces())

    def write(self, path: Path) -> None:
        with written_whole(path) as scratch, scratch.open("wb") as file:
            file.writelines(self._pieces())

    def _pieces(self) -> list[bytes]:
        size = sum(map(len, self.blocks))
        self.document.setdefault("buffers", [{}])[0]["byteLength"] = size
        text = json.dumps(self.document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + size, len(text), b"JSON")
        return [header, text, struct.pack("<I4s", size, b"BIN"), *self.blocks]


def read_glb(path: Path) -> Glb:
    """A GLB or VRM file, a .gltf with its side files, or an FBX through Blender."""
    with opened_input(path, MAX_BYTES) as file:
        content = file.read()
    twin = None
    if path.suffix.lower() == ".fbx" or content.startswith(FBX_MAGIC):
        twin, content = FbxTwin(content), glb_from_fbx(path, content)
    is_text = path.suffix.lower() == ".gltf" and not content.startswith(b"glTF")
    try:
        document, own = (json.loads(content), b"") if is_text else _chunks(content)
        if str(document.get("asset", {}).get("version")).startswith("1"):
            raise ValueError("it is glTF 1")
        buffer = packed(path, document, own)
    except (
        struct.error,
        ValueError,
        AttributeError,
        LookupError,
        TypeError,
        RecursionError,
    ) as error:
        kind, form = ("glTF", "glTF") if is_text else ("GLB or VRM", "binary glTF")
        raise UserError(
            f"{path} is not a whole {kind} file ({error}); export it as {form} 2.0"
        ) from error
    if twin:
        twin.restore_names(document)
    return Glb(document, [buffer], twin)


def _chunks(content: bytes) -> tuple[dict[str, Any], bytes]:
    magic, version, size, text_size = struct.unpack_from("<4sIII", content)
    if (magic, version) != (b"glTF", 2) or size > len(content):
        raise ValueError("its header is wrong, or it is cut short")
    return json.loads(content[20 : 20 + text_size]), content[28 + text_size : size]
