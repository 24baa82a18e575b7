"""The look of a glTF material, as far as a preview shows it: its base colour and texture."""

import io
import logging
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from cospeech.formats.glb import Glb
from cospeech.formats.gltf_primitive import Primitive
from cospeech.viewer.atlas import Paint

_WRAPS = {33071: "clamp", 33648: "mirror", 10497: "repeat"}
_GAMMA = 2.2  # glTF's colours are linear, and its textures and our pictures are not.
_LARGEST_TEXTURE = 2048  # pixels on a side; larger ones are shrunk as they are read
_BLEND_CUTOFF = 0.35  # The preview cannot blend. Hair and lashes survive this, and glass does not.
log = logging.getLogger(__name__)


class Painter:
    """It decodes each of a file's images once."""

    def __init__(self, glb: Glb) -> None:
        self._glb = glb
        self._images: dict[int, Image.Image | None] = {}

    @property
    def unread(self) -> int:
        """How many of the textures asked for are missing, or in a format that Pillow lacks."""
        return sum(image is None for image in self._images.values())

    def paint(self, primitive: Primitive) -> Paint:
        document, index = self._glb.document, primitive.fields.get("material")
        material = {} if index is None else document["materials"][index]
        extensions = material.get("extensions", {})
        surface = material.get("pbrMetallicRoughness", {})
        older = extensions.get("KHR_materials_pbrSpecularGlossiness", {})
        colour = np.array(
            older.get("diffuseFactor") or surface.get("baseColorFactor", (1, 1, 1, 1)), float
        )
        reference = older.get("diffuseTexture") or surface.get("baseColorTexture")
        if not reference and not colour[:3].any():  # Some tools store unlit colour as a glow.
            colour[:3], reference = (
                material.get("emissiveFactor", 0),
                material.get("emissiveTexture"),
            )
        texture, uv, wrap = None, None, ("repeat", "repeat")
        if reference:
            fields = document["textures"][reference["index"]]
            uv = _coordinates(primitive, reference)
            texture = None if uv is None else self._texture(fields)
            sampler = document["samplers"][fields["sampler"]] if "sampler" in fields else {}
            wrap = _WRAPS[sampler.get("wrapS", 10497)], _WRAPS[sampler.get("wrapT", 10497)]
        colour[:3] = colour[:3].clip(0, 1) ** (1 / _GAMMA)
        cutoffs = {"MASK": material.get("alphaCutoff", 0.5), "BLEND": _BLEND_CUTOFF}
        is_drawn = bool(extensions.keys() & {"KHR_materials_unlit", "VRMC_materials_mtoon"})
        return Paint(
            colour.tolist(),
            texture,
            uv if texture else None,
            wrap,
            cutoffs.get(material.get("alphaMode", ""), 0),
            material.get("doubleSided", False),
            0.55 if is_drawn else 1,
        )

    def _texture(self, fields: dict[str, Any]) -> Image.Image | None:
        """Extensions name other formats of the same image, such as WebP."""
        owners = [fields, *fields.get("extensions", {}).values()]
        index = next((owner["source"] for owner in owners if "source" in owner), -1)
        if index not in self._images:
            self._images[index] = None
            image = self._glb.document["images"][index] if index >= 0 else {}
            if "bufferView" in image:
                try:
                    picture = Image.open(io.BytesIO(self._glb.view(image["bufferView"])))
                    picture.thumbnail((_LARGEST_TEXTURE,) * 2, Image.Resampling.BOX)
                    self._images[index] = picture.convert("RGBA")
                except (OSError, SyntaxError, Image.DecompressionBombError) as error:
                    log.debug("Image %d was not read: %s", index, error)
        return self._images[index]


def with_vertex_colours(
    paint: Paint, colours: np.ndarray, faces: np.ndarray
) -> tuple[Paint, np.ndarray, np.ndarray]:
    """Give each triangle its mean colour, from a palette that serves as the texture.

    A vertex is repeated for each colour that meets at it. So this also gives the old index of each
    new vertex, and the faces in new indices.
    """
    means = colours[faces, :3].mean(1).clip(0, 1) ** (1 / _GAMMA)
    indexed = Image.fromarray((255 * means[None]).round().astype(np.uint8)).quantize(256)
    palette = np.array(indexed.getpalette(), np.uint8).reshape(1, -1, 3)
    pairs, faces = np.unique(faces * 256 + np.asarray(indexed).T, return_inverse=True)
    uv = np.c_[(pairs % 256 + 0.5) / palette.shape[1], np.full(len(pairs), 0.5)]
    painted = replace(paint, texture=Image.fromarray(palette).convert("RGBA"), uv=uv)
    return painted, pairs // 256, faces.reshape(-1, 3)


def _coordinates(primitive: Primitive, reference: dict[str, Any]) -> np.ndarray | None:
    transform = reference.get("extensions", {}).get("KHR_texture_transform", {})
    name = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
    if not primitive.has(name):
        return None
    cos, sin = np.cos(angle := transform.get("rotation", 0)), np.sin(angle)
    scaled = np.nan_to_num(primitive.attribute(name)) * transform.get("scale", 1)
    return scaled @ [[cos, -sin], [sin, cos]] + transform.get("offset", 0)
