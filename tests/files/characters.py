"""Skinned characters of the tests' own, in each of the ways that glTF stores them."""

import base64
import io
import json
from urllib.parse import quote

import DracoPy
import meshopt
import numpy as np
from PIL import Image

from cospeech.formats.glb import read_glb
from cospeech.formats.humanoid_glb import mannequin_clips
from cospeech.pose.humanoid import JOINT
from cospeech.pose.motion import Motion
from files import faces, rigs

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
_WILD = rigs.wild_motion(14)
# The first has no face, and the second runs through some visemes.
LINES = {
    "hello": _WILD[:5],
    "Café 2.b": Motion(
        _WILD.rotations[5:], _WILD.root[5:], channels={"face": faces.FACE_VALUES[6:15]}
    ),
}


def picture(kind="png"):
    """Red and green above; blue and a hole below."""
    quarters = np.array([[[*RED, 255], [*GREEN, 255]], [[*BLUE, 255], [255, 0, 255, 0]]], "u1")
    Image.fromarray(quarters.repeat(8, 0).repeat(8, 1)).save(
        data := io.BytesIO(), kind, lossless=True
    )
    return data.getvalue()


def with_sign(kind="png", **material):
    """The mannequin, with a textured square 40 cm wide that hangs before its chest."""
    glb, _ = mannequin_clips({"": faces.MOTION})
    uv = np.array([[0, 0], [0, 1], [1, 1], [1, 0]], "f4")
    corners = np.c_[0.4 * uv[:, 0] - 0.2, 0.2 - 0.4 * uv[:, 1], [0.2] * 4].astype("f4")
    image = {"bufferView": glb.add("bufferViews", glb.add_bytes(picture(kind)))}
    texture = {"source": glb.add("images", image | {"mimeType": f"image/{kind}"})}
    if kind == "webp":
        texture = {"extensions": {"EXT_texture_webp": texture}}
        glb.document["extensionsUsed"] = ["EXT_texture_webp"]
        glb.document["extensionsRequired"] = ["EXT_texture_webp"]
    surface = {"baseColorTexture": {"index": glb.add("textures", texture)}}
    material = {"pbrMetallicRoughness": surface, "alphaMode": "MASK"} | material
    primitive = {
        "attributes": {
            "POSITION": glb.add_accessor(corners, True, target=34962),
            "TEXCOORD_0": glb.add_accessor(uv, target=34962),
        },
        "indices": glb.add_accessor(np.array([0, 1, 2, 0, 2, 3], "u2"), target=34963),
        "material": glb.add("materials", material),
    }
    sign = glb.add(
        "nodes", {"name": "sign", "mesh": glb.add("meshes", {"primitives": [primitive]})}
    )
    glb.document["nodes"][JOINT["chest"]]["children"].append(sign)
    return glb


def saved(glb, path):
    glb.write(path)
    return path


def as_gltf(glb, path, inline=False):
    """Each buffer view becomes a buffer, and the image a file, with names that need escaping."""
    glb = read_glb(saved(glb, path.with_suffix(".glb")))
    path.with_suffix(".glb").unlink()

    def uri(name, content):
        if inline:
            return "data:application/octet-stream;base64," + base64.b64encode(content).decode()
        (path.parent / name).parent.mkdir(exist_ok=True)
        (path.parent / name).write_bytes(content)
        return quote(name)

    document, buffers = glb.document, []
    (image,) = document["images"]
    image["uri"] = uri("my textures/é 100%.png", glb.view(image.pop("bufferView")))
    del image["mimeType"]
    for index, view in enumerate(document["bufferViews"]):
        content = bytes(4) + glb.view(index)
        buffers.append({"uri": uri(f"part {index}.bin", content), "byteLength": len(content)})
        view |= {"buffer": index, "byteOffset": 4}
    path.write_text(json.dumps(document | {"buffers": buffers}))
    return path


def with_meshopt(path):
    """Its vertices are compressed, and the plain ones are gone."""
    glb, name = read_glb(path), "EXT_meshopt_compression"
    glb.document["buffers"].append(
        {"byteLength": len(glb.blocks[0]), "extensions": {name: {"fallback": True}}}
    )
    for accessor in glb.document["accessors"]:
        view = glb.document["bufferViews"][accessor.get("bufferView", 0)]
        if "bufferView" in accessor and view.get("target") == 34962:
            rows = np.frombuffer(glb.view(accessor["bufferView"]), "u1").reshape(
                accessor["count"], -1
            )
            packing = glb.add_bytes(meshopt.encode_gltf_buffer(rows, "ATTRIBUTES"))
            packing |= {"count": len(rows), "byteStride": rows.shape[1], "mode": "ATTRIBUTES"}
            view |= {"buffer": 1, "byteStride": rows.shape[1], "extensions": {name: packing}}
    return _requiring(glb, name, path.with_stem("meshopt"))


def with_draco(path):
    """The body's first primitive is compressed."""
    glb, name = read_glb(path), "KHR_draco_mesh_compression"
    primitive = glb.document["meshes"][0]["primitives"][0]
    del primitive["attributes"]["NORMAL"]
    points, joints, weights = map(glb.accessor, primitive["attributes"].values())
    content = DracoPy.encode(
        points,
        glb.accessor(primitive["indices"]).astype("u4").reshape(-1, 3),
        quantization_bits=20,
        preserve_order=True,
        generic_attributes={7: joints.astype("u1"), 8: weights.astype("f4")},
    )
    ids = {each["attribute_type"]: each["unique_id"] for each in DracoPy.decode(content).attributes}
    for index in (*primitive["attributes"].values(), primitive["indices"]):
        del glb.document["accessors"][index]["bufferView"]
    view = glb.add("bufferViews", glb.add_bytes(content))
    attributes = {"POSITION": ids[0], "JOINTS_0": 7, "WEIGHTS_0": 8}
    primitive["extensions"] = {name: {"bufferView": view, "attributes": attributes}}
    return _requiring(glb, name, path.with_stem("draco"))


def _requiring(glb, extension, path):
    for key in ("extensionsUsed", "extensionsRequired"):
        glb.document.setdefault(key, []).append(extension)
    return saved(glb, path)
