"""Add clips to an FBX character as takes. Its bones, meshes, units and axes stay as they are."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.formats.avatar import node_transform
from cospeech.formats.avatar_clips import Clips, Track, names_beside
from cospeech.formats.avatar_mesh import node_matrices
from cospeech.formats.fbx import Fbx, Record, label, stored
from cospeech.formats.fbx_models import models_of, rotation_of
from cospeech.formats.fbx_reader import FbxTwin
from cospeech.pose import rotations as quat
from cospeech_client.wire import FPS

Curves = dict[tuple[int, str], np.ndarray]  # by object and property: (frames, 1 or 3)
_SHAPE = "DeformPercent"
_THIRTY_FPS = 6  # as TimeMode numbers it
_LINEAR_KEYS = 0x6104  # with automatic tangents, as Autodesk's tools and Blender flag them
_KEY_DATA = np.array([0, 0, 218434821, 0], np.int32).view(np.float32)  # default tangent weights
_MISFIT = 0.01  # how far apart a bone may rest in the two files, as a share of the skeleton's size


def write_fbx(path: Path, document: dict[str, Any], twin: FbxTwin, clips: Clips) -> None:
    """`clips` animate the glTF document, of which `twin` is the FBX."""
    fbx = Fbx(twin.content)
    moved = {node for tracks in clips.values() for node, kind, _ in tracks if kind != "weights"}
    carrier = _Carrier(document, twin, fbx, sorted(moved))
    _add_takes(fbx, {name: carrier.curves(tracks) for name, tracks in clips.items()})
    with written_whole(path) as scratch:
        scratch.write_bytes(fbx.to_bytes())


class _Carrier:
    """Turns glTF tracks into FBX curves. Both skeletons rest alike, in different axes and units."""

    def __init__(self, document: dict[str, Any], twin: FbxTwin, fbx: Fbx, bones: list[int]) -> None:
        self._nodes, self._twin, self._models = document["nodes"], twin, models_of(fbx)
        self._local, self._world = node_matrices(document)
        if lost := [node for node in bones if twin.models.get(node) not in self._models]:
            name = self._nodes[lost[0]].get("name")
            raise UserError(f"Blender did not keep the bone {name!r}; write GLB instead")
        ours = self._world[bones, 3, :3]
        theirs = np.array([self._models[twin.models[node]].world[3, :3] for node in bones])
        ours, theirs = ours - ours.mean(0), theirs - theirs.mean(0)
        # The turn and scale that lay one skeleton over the other (Kabsch 1976).
        left, _, right = np.linalg.svd(ours.T @ theirs)
        left[:, 2] *= np.linalg.det(left @ right)
        self._to_fbx = left @ right * np.linalg.norm(theirs) / np.linalg.norm(ours)
        if np.abs(ours @ self._to_fbx - theirs).max() > _MISFIT * np.ptp(theirs, axis=0).max():
            raise UserError(
                "the rig rests in another pose in Blender than in its FBX; "
                "export it in its bind pose, or write GLB instead"
            )

    def curves(self, tracks: Sequence[Track]) -> Curves:
        curves: Curves = {}
        by_node: dict[int, dict[str, np.ndarray]] = {}
        for node, kind, values in tracks:
            if kind != "weights":
                by_node.setdefault(node, {})[kind] = values
                continue
            for target, weights in enumerate(values.T):
                if (
                    key := self._twin.channels.get((self._nodes[node]["mesh"], target))
                ) is not None:
                    curves[key, _SHAPE] = 100 * weights[:, None]
        nodes = {self._twin.models[node]: node for node in by_node}
        for key, model in self._models.items():
            turns, places = rotation_of(model.signs * model.rest[:3])[None], model.rest[None, 3, :3]
            # A file may have been saved in some pose, so other bones are keyed back to their rest.
            is_at_rest = np.allclose(model.rest, model.default, atol=1e-4)
            if key in nodes:
                turns, places = self._moved(nodes[key], by_node[nodes[key]], turns, places)
            elif is_at_rest or model.record[2] == "Mesh" or not np.linalg.det(model.rest):
                continue
            curves |= {(key, name): values for name, values in model.placed(turns, places).items()}
        return curves

    def _moved(
        self, node: int, tracks: dict[str, np.ndarray], turns: np.ndarray, places: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The model's rest in its parent's frame, changed as the tracks change the node's."""
        model, (place, turn, scale) = (
            self._models[self._twin.models[node]],
            node_transform(self._nodes[node]),
        )
        axes = self._world[node, :3, :3] @ self._to_fbx  # the node's, in the FBX's world
        if "rotation" in tracks:
            change = quat.multiply(quat.inverse(quat.normalised(turn)), tracks["rotation"])
            # A node's mirror comes before its rotation, so it is no part of the axes of that.
            between = (
                np.sign(scale)[:, None] * axes @ np.linalg.inv(model.signs * model.world[:3, :3])
            )
            to_model = rotation_of(between * np.sign(np.linalg.det(between)))
            change[:, :3] = quat.rotate(to_model, change[:, :3])
            turns = quat.multiply(turns, change)
        if "translation" in tracks:
            parent_axes = np.linalg.inv(self._local[node, :3, :3]) @ axes
            to_parent = parent_axes @ np.linalg.inv(model.parent_world[:3, :3])
            places = places + (tracks["translation"] - place) @ to_parent
        return turns, places


def _add_takes(fbx: Fbx, takes: Mapping[str, Curves]) -> None:
    """They go before the file's own takes, and the first is the one that opens."""
    root, objects = fbx.root, fbx.objects()
    ids = (np.int64(key) for key in itertools.count(1_000_000) if key not in objects)
    stacks, listed = root.child("Objects").all("AnimationStack"), root.child("Takes")
    renamed = names_beside([stack.name for stack in stacks], takes)
    for stack in stacks:
        stack.name = renamed[stack.name]
    for take in listed.all("Take"):
        take.values[0] = stored(renamed.get(take[0], take[0]))

    added: list[Record] = []
    entries = []
    for name, curves in takes.items():
        times = np.arange(max(map(len, curves.values()))) * (_ticks_per_second(fbx) // FPS)
        added += _take(name, curves, times, ids)
        spans = [Record.of(kind, times[0], times[-1]) for kind in ("LocalTime", "ReferenceTime")]
        file = Record.of("FileName", f"{name}.tak")
        entries.append(Record.of("Take", name, children=[file, *spans]))
    for key, name in {place for curves in takes.values() for place in curves}:
        kind, rest = (name, [0.0] * 3) if name != _SHAPE else ("Number", [0.0])
        if name == _SHAPE:
            rest = [row[0] for row in objects[key].all(_SHAPE)] or rest
        objects[key].set_property(name, kind, "", "A+", *objects[key].properties().get(name, rest))
    root.child("Connections").children += [record for record in added if record.kind == "C"]
    added = [record for record in added if record.kind != "C"]
    kept = root.child("Objects").children
    at = kept.index(stacks[0]) if stacks else len(kept)
    kept[at:at] = added
    _count(root.child("Definitions"), kept)

    first = next(iter(takes))
    listed.children = [Record.of("Current", first), *entries, *listed.all("Take")]
    for scene in root.child("Documents").all("Document"):
        scene.set_property("ActiveAnimStackName", "KString", "", "", first)
    settings, end = root.child("GlobalSettings"), np.int64(entries[0].child("LocalTime")[1])
    settings.set_property("TimeMode", "enum", "", "", _THIRTY_FPS)
    settings.set_property("CustomFrameRate", "double", "Number", "", float(FPS))
    settings.set_property("TimeSpanStart", "KTime", "Time", "", np.int64(0))
    settings.set_property("TimeSpanStop", "KTime", "Time", "", end)


def _take(
    name: str, curves: Curves, times: np.ndarray, ids: Iterator[np.int64]
) -> Iterator[Record]:
    """Its objects, and their connections."""
    stack, layer = next(ids), next(ids)
    yield (record := Record.of("AnimationStack", stack, label(name, "AnimStack"), ""))
    for span in ("Local", "Reference"):
        record.set_property(f"{span}Start", "KTime", "Time", "", times[0])
        record.set_property(f"{span}Stop", "KTime", "Time", "", times[-1])
    yield Record.of("AnimationLayer", layer, label("BaseLayer", "AnimLayer"), "", children=[])
    yield Record.of("C", "OO", layer, stack)
    for (target, kind), values in curves.items():
        node, short = next(ids), kind if kind == _SHAPE else kind[len("Lcl ")]
        yield (record := Record.of("AnimationCurveNode", node, label(short, "AnimCurveNode"), ""))
        yield Record.of("C", "OO", node, layer)
        yield Record.of("C", "OP", node, np.int64(target), kind)
        for part, column in zip([kind] if kind == _SHAPE else "XYZ", values.T, strict=True):
            record.set_property(f"d|{part}", "Number", "", "A", float(column[0]))
            # A value that never changes needs only the first and last keys.
            keys = (
                np.arange(len(times)) if np.ptp(column) > 1e-6 else np.unique([0, len(times) - 1])
            )
            fields = {
                "Default": float(column[0]),
                "KeyVer": 4008,
                "KeyTime": times[keys],
                "KeyValueFloat": column.take(keys, mode="clip").astype(np.float32),
                "KeyAttrFlags": np.array([_LINEAR_KEYS], np.int32),
                "KeyAttrDataFloat": _KEY_DATA,
                "KeyAttrRefCount": np.array([len(keys)], np.int32),
            }
            curve, rows = next(ids), [Record.of(*field) for field in fields.items()]
            yield Record.of("AnimationCurve", curve, label("", "AnimCurve"), "", children=rows)
            yield Record.of("C", "OP", curve, node, f"d|{part}")


def _ticks_per_second(fbx: Fbx) -> int:
    """FBX 2019.5 brought a new unit of time, which a file's header may ask for."""
    header = fbx.root.child("FBXHeaderExtension")
    stated = [row[0] for flags in header.all("OtherFlags") for row in flags.all("TCDefinition")]
    is_new = stated == [0] and header.child("FBXHeaderVersion")[0] >= 1004
    return 141_120_000 if is_new else 46_186_158_000


def _count(definitions: Record, objects: list[Record]) -> None:
    """A file states how many objects of each kind it has."""
    kinds = {entry[0]: entry for entry in definitions.all("ObjectType")}
    for kind in ("AnimationStack", "AnimationLayer", "AnimationCurveNode", "AnimationCurve"):
        if kind not in kinds:
            kinds[kind] = Record.of("ObjectType", kind)
            definitions.children.append(kinds[kind])
        count = kinds[kind].child("Count")
        count.values, count.is_block = [stored(sum(r.kind == kind for r in objects))], False
    total = sum(row[0] for entry in kinds.values() for row in entry.all("Count"))
    definitions.child("Count").values = [stored(total)]
