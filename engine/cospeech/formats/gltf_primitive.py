"""The vertices and triangles of one glTF primitive, however they are stored."""

from functools import cached_property
from typing import Any

import numpy as np

from cospeech.errors import needs_extra
from cospeech.formats.glb import Glb

DRACO = "KHR_draco_mesh_compression"
_TRIANGLES, _STRIP, _FAN = 4, 5, 6  # glTF's modes; the others draw points and lines


class Primitive:
    """Each array is decoded when it is asked for."""

    def __init__(self, glb: Glb, fields: dict[str, Any]) -> None:
        self.glb, self.fields = glb, fields
        self._mode = fields.get("mode", _TRIANGLES)
        self._draco = fields.get("extensions", {}).get(DRACO)

    @property
    def is_surface(self) -> bool:
        return self._mode in (_TRIANGLES, _STRIP, _FAN) and self.has("POSITION")

    def has(self, attribute: str) -> bool:
        return attribute in self.fields["attributes"]

    def attribute(self, name: str) -> np.ndarray:
        """(vertices, components) floats."""
        decoded = None
        if self._draco and name in (ids := self._draco["attributes"]):
            decoded = self._draco_mesh.get_attribute_by_unique_id(ids[name])["data"]
        return self.glb.accessor(self.fields["attributes"][name], decoded)

    def offsets(self, target: int) -> np.ndarray | None:
        """(vertices, 3) that a morph target adds to the positions, if it moves them."""
        accessor = self.fields["targets"][target].get("POSITION")
        return None if accessor is None else self.glb.accessor(accessor)

    def faces(self) -> np.ndarray:
        """(triangles, 3) indices of vertices."""
        if self._draco:
            return np.asarray(self._draco_mesh.faces, np.intp).reshape(-1, 3)
        if "indices" in self.fields:
            indices = self.glb.accessor(self.fields["indices"])[:, 0].astype(np.intp)
        else:
            indices = np.arange(len(self.attribute("POSITION")))
        if self._mode == _TRIANGLES:
            return indices[: len(indices) // 3 * 3].reshape(-1, 3)
        faces = np.stack([indices[:-2], indices[1:-1], indices[2:]], 1)
        if self._mode == _FAN:
            faces[:, 0] = indices[0]
        else:
            faces[1::2] = faces[1::2, ::-1]  # Every other triangle of a strip winds backwards.
        return faces

    @cached_property
    def _draco_mesh(self) -> Any:
        with needs_extra("draco"):
            import DracoPy

        try:
            return DracoPy.decode(bytes(self.glb.view(self._draco["bufferView"])))
        except DracoPy.FileTypeException as error:
            raise ValueError("a Draco mesh in it is damaged") from error
