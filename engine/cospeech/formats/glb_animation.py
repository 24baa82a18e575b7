"""Bring an animation in a GLB or VRMA file onto the humanoid."""

from pathlib import Path
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.avatar import Avatar
from cospeech.formats.glb import Glb
from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

_MOST_SECONDS = 1200  # This bounds memory, since two keys can state any length.
_WIDTHS = {"rotation": 4, "translation": 3}  # the other channels are scales and face shapes


def animation_to_humanoid(path: Path, avatar: Avatar, which: str | int | None = None) -> Motion:
    """`which` is a name or an index, and is needed if several animations move the body.

    Frame 0 is the animation's time 0. A node with no channel stays at rest.
    """
    try:
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            rotations, translations = _sampled(avatar, _chosen(path, avatar, which))
            return avatar.rig.to_humanoid(rotations, translations)
    except (LookupError, TypeError, ValueError, AttributeError, FloatingPointError) as error:
        raise UserError(
            f"{path} has no readable animation ({error!r}); export it again, uncompressed"
        ) from error


def _chosen(path: Path, avatar: Avatar, which: str | int | None) -> dict[str, Any]:
    bones = {avatar.nodes[bone] for bone in avatar.rig.bones.values()}
    animations = {
        index: animation
        for index, animation in enumerate(avatar.glb.document.get("animations", []))
        if any(channel["target"].get("node") in bones for channel in animation["channels"])
    }
    if not animations:
        raise UserError(f"{path} has no animation of its body; export it with its animation")
    matches = [each for at, each in animations.items() if which in (None, at, each.get("name"))]
    if len(matches) != 1:
        fault = "several animations" if matches else f"no animation {which!r}"
        choices = ", ".join(f"{at} {each.get('name', '')!r}" for at, each in animations.items())
        raise UserError(f"{path} has {fault}; set `animation` to a number or a name: {choices}")
    return matches[0]


def _sampled(avatar: Avatar, animation: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The rig's local rotations (frames, joints, 4) and translations (frames, joints, 3)."""
    joints = {node: joint for joint, node in enumerate(avatar.nodes)}
    tracks = [
        (joints[target["node"]], target["path"], animation["samplers"][channel["sampler"]])
        for channel in animation["channels"]
        if "node" in (target := channel["target"]) and target["path"] in _WIDTHS
    ]
    seconds = max(avatar.glb.accessor(sampler["input"]).max() for *_, sampler in tracks)
    if not 0 <= seconds <= _MOST_SECONDS:
        raise ValueError(f"it lasts {seconds:.0f} s, and the most is {_MOST_SECONDS}")
    # Key times are float32, so the small margin keeps a frame from falling just before its key.
    times = np.arange(np.ceil(seconds * FPS - 0.01) + 1) / FPS + 1e-5
    rotations = avatar.rig.rest.rotations.repeat(len(times), 0)
    translations = np.tile(avatar.rig.skeleton.offsets, (len(times), 1, 1))
    for joint, kind, sampler in tracks:
        values = _values_at(times, avatar.glb, sampler, _WIDTHS[kind])
        if kind == "rotation":
            rotations[:, joint] = avatar.rig_rotations(joint, quat.normalised(values))
        else:
            translations[:, joint] = values * avatar.units[joint]
    return rotations, translations


def _values_at(times: np.ndarray, glb: Glb, sampler: dict[str, Any], width: int) -> np.ndarray:
    """(times, width), by appendix C of the glTF 2.0 specification."""
    keys, method = glb.accessor(sampler["input"])[:, 0], sampler.get("interpolation", "LINEAR")
    # A spline's key has three rows: the tangent into it, its value, and the tangent out of it.
    rows = {"STEP": 1, "LINEAR": 1, "CUBICSPLINE": 3}[method]
    outputs = glb.accessor(sampler["output"]).reshape(len(keys), rows, width)
    if not np.isfinite(outputs).all() or not (np.diff(keys) >= 0).all():
        raise ValueError("a value is not a number, or its keys are out of order")
    places = np.interp(times, keys, np.arange(len(keys)))
    before = places.astype(int)
    after, share = np.minimum(before + 1, len(keys) - 1), (places - before)[:, None]
    start, end = outputs[before, rows // 2], outputs[after, rows // 2]
    if method == "STEP":
        return start
    if method == "CUBICSPLINE":
        span = (keys[after] - keys[before])[:, None]
        bulge = (1 - share) * outputs[before, 2] - share * outputs[after, 0]
        eased = share * share * (3 - 2 * share)
        return start + eased * (end - start) + span * share * (1 - share) * bulge
    return quat.slerp(start, end, share) if width == 4 else start + share * (end - start)
