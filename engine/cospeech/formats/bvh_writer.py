"""Write BVH files, and put motion into their channels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cospeech.files import written_whole
from cospeech.formats.bvh_reader import Bvh
from cospeech.formats.face_bones import FaceBones
from cospeech.formats.face_fit import controls_of, fit_face
from cospeech.pose import rotations as quat
from cospeech.pose.bone_names import ancestors
from cospeech.pose.face import FACE
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion
from cospeech.pose.rig import Rig
from cospeech_client.wire import FPS, Skeleton

_POSITIONS = ["Xposition", "Yposition", "Zposition"]
_ROTATIONS = ["Zrotation", "Xrotation", "Yrotation"]
_ROTATIONS_AT_ONCE = 8192  # More would only take memory.
_HUMANOID_TIPS = {"head": (0, 0.2, 0), "leftToes": (0, 0, 0.06), "rightToes": (0, 0, 0.06)}


def write_bvh(path: Path, bvh: Bvh) -> None:
    """Write it as it is: its own joints, channels, units and frame rate."""
    order = list(_depth_first(bvh.skeleton, 0))  # the order of joints in the file, and of columns
    starts = np.cumsum([0, *map(len, bvh.channels)])
    columns = [column for joint in order for column in range(starts[joint], starts[joint + 1])]
    with written_whole(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.write("\n".join(["HIERARCHY", *_joint_lines(bvh, 0), "MOTION", ""]))
        file.write(f"Frames: {len(bvh.values)}\nFrame Time: {bvh.frame_time:.9f}\n")
        for first in range(0, len(bvh.values), 256):
            file.write(_decimal_rows(bvh.values[first : first + 256, columns]))


def bvh_skeleton(rig: Rig | None = None) -> Bvh:
    """The humanoid, or a rig in metres from its hips down, as a BVH in centimetres, unanimated."""
    rig = rig or Rig(HUMANOID, stated=JOINT)
    # Each joint hangs from the bone that carries it, so that only the hips need positions.
    hips = rig.bones["hips"]
    above = [rig.carriers.get(joint, parent) for joint, parent in enumerate(rig.skeleton.parents)]
    source = replace(rig.skeleton, parents=(*above[:hips], -1, *above[hips + 1 :]))
    kept = list(_depth_first(source, hips))
    positions = 100 * rig.neutral.positions()[0, kept]
    parents = (-1, *(kept.index(source.parents[joint]) for joint in kept[1:]))
    offsets = np.concatenate([positions[:1], positions[1:] - positions[list(parents[1:])]])
    roles = {bone: name for name, bone in rig.bones.items()}
    names = [
        "_".join(source.joints[joint].split()) or roles.get(joint, f"joint{joint}")
        for joint in kept
    ]
    end_sites = {
        joint: 100 * np.array(_HUMANOID_TIPS.get(name, 0.0075 * offsets[joint]))
        for joint, name in enumerate(names)
        if joint not in parents
    }
    channels = [_POSITIONS + _ROTATIONS] + [_ROTATIONS] * (len(kept) - 1)
    values = np.zeros((0, 3 + 3 * len(kept)), np.float32)
    stated = dict.fromkeys(HUMANOID.joints) | {n: kept.index(b) for n, b in rig.bones.items()}
    return Bvh(
        Skeleton(tuple(names), parents, offsets), end_sites, channels, values, 1 / FPS, stated
    )


def animated_bvh(
    template: Bvh, motion: Motion, eye_limits: Mapping[str, float] | None = None
) -> Bvh:
    """The template's skeleton and channels, moved as the humanoid moves.

    A face moves its jaw and eyes, if it has them. `eye_limits` is as `FaceBones` takes it.
    """
    rig = template.target_rig
    turns, translations = rig.moved(motion)
    if FACE in motion.channels and (face := FaceBones(rig, eye_limits)).joints:
        turns |= face.rotations(fit_face([], face.joints).bones, controls_of(motion.channels[FACE]))
    rest = rig.rest.rotations[0]
    turns = {int(joint): rest[joint, None] for joint in np.flatnonzero(rest[:, :3].any(1))} | turns
    channels = [list(names) for names in template.channels]
    for joint in turns:
        if len(_axes(channels[joint], "rotation")) != 3:
            channels[joint] = [n for n in channels[joint] if "pos" in n.lower()] + _ROTATIONS
    positions = _positions(rig, translations, channels)

    eulers = _euler_tracks({j: (q, _axes(channels[j], "rotation")) for j, q in turns.items()})

    values = np.zeros((len(motion), sum(map(len, channels))), np.float32)
    columns = iter(values.T)
    for joint, names in enumerate(channels):
        position = positions.get(joint, rig.skeleton.offsets[joint])
        angles = iter(eulers.get(joint, ()))
        for name in names:
            is_position = _axes([name], "position")
            next(columns)[:] = position[..., is_position[0]] if is_position else next(angles, 0)
    return replace(template, channels=channels, values=values, frame_time=1 / FPS)


def _euler_tracks(turns: Mapping[int, tuple[np.ndarray, list[int]]]) -> dict[int, np.ndarray]:
    """By joint, (3, frames) degrees from its rotations and axes. Alike joints share one call."""
    alike = defaultdict(list)
    for joint, (rotations, axes) in turns.items():
        alike[len(rotations), *axes].append(joint)
    tracks: dict[int, np.ndarray] = {}
    for (frames, *axes), joints in alike.items():
        step = 1 + _ROTATIONS_AT_ONCE // max(frames, 1)
        for batch in (joints[first : first + step] for first in range(0, len(joints), step)):
            degrees = euler_degrees(np.array([turns[joint][0] for joint in batch]), axes)
            tracks.update(zip(batch, degrees.mT.astype(np.float32), strict=True))
    return tracks


def _positions(
    rig: Rig, translations: Mapping[int, np.ndarray], channels: list[list[str]]
) -> dict[int, np.ndarray]:
    """By joint, (frames, 3). Joints that cannot do without position channels are given them."""
    skeleton, hips, positions = rig.skeleton, rig.bones["hips"], dict(translations)
    placed = [len(_axes(names, "position")) == 3 for names in channels]
    for joint, carrier in rig.carriers.items():
        if not placed[joint] and carrier not in ancestors(skeleton, joint):
            channels[joint] = _POSITIONS + [n for n in channels[joint] if "rot" in n.lower()]
    # Where the hips have no position channels, a joint above them carries them about.
    mover = next((joint for joint in [hips, *ancestors(skeleton, hips)] if placed[joint]), hips)
    if mover != hips:
        world = np.r_[rig.rest.world_rotations()[0], [quat.IDENTITY]]  # The root's parent is -1.
        shift = quat.rotate(
            world[skeleton.parents[hips]], positions.pop(hips) - skeleton.offsets[hips]
        )
        for joint in [mover, *rig.carriers]:
            # A loose joint that hangs from the mover is already shifted by it.
            chain = ancestors(skeleton, joint)
            if joint == mover or (mover in chain and set(rig.bones.values()).isdisjoint(chain)):
                local = quat.rotate(quat.inverse(world[skeleton.parents[joint]]), shift)
                start = positions.get(joint, skeleton.offsets[joint])
                positions[joint] = start + (local if joint == mover else -local)
    return positions


def euler_degrees(rotations: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """(..., frames, 4) -> (..., frames, 3) intrinsic angles about `axes`. None jumps a turn.

    The outer angles come from their sum and difference, which stays exact in gimbal lock
    (Bernardes and Viollet 2022).
    """
    handedness = 1 if (axes[1] - axes[0]) % 3 == 1 else -1
    x, y, z, w = np.moveaxis(rotations, -1, 0)[[*axes, 3]].astype(np.float64)
    z = z * handedness
    half_sum, half_difference = np.arctan2(x + z, w + y), np.arctan2(x - z, w - y)
    middle = 2 * np.arctan2(np.hypot(w + y, x + z), np.hypot(w - y, x - z)) - np.pi / 2
    angles = [half_sum + half_difference, middle, handedness * (half_sum - half_difference)]
    unwrapped = np.unwrap((np.array(angles) + np.pi) % (2 * np.pi) - np.pi)
    return np.moveaxis(np.degrees(unwrapped), 0, -1)


def _decimal_rows(values: np.ndarray) -> str:
    """Lines of "%.5f", built a digit at a time: formatting each number is slower than the model."""
    rest = np.rint(np.abs(values.ravel(), dtype=np.float64) * 1e5).astype(np.uint64)
    digits = max(6, len(str(rest.max())))
    text = np.zeros((digits + 3, values.size), np.uint8)  # a column a number; zeros are dropped
    text[0] = ord("-") * ((values.ravel() < 0) & (rest > 0))
    for place in range(digits):
        higher = rest // 10
        digit = (rest - 10 * higher).astype(np.uint8) + ord("0")
        text[-2 - place - (place >= 5)] = digit if place <= 5 else digit * (rest > 0)
        rest = higher
    text[-7], text[-1] = ord("."), ord(" ")
    text[-1, values.shape[1] - 1 :: values.shape[1]] = ord("\n")
    return text.T.tobytes().translate(None, b"\0").decode()


def _axes(channels: list[str], kind: str) -> list[int]:
    return ["xyz".index(name[0].lower()) for name in channels if name.lower().endswith(kind)]


def _children(skeleton: Skeleton, joint: int) -> list[int]:
    return [child for child, parent in enumerate(skeleton.parents) if parent == joint]


def _depth_first(skeleton: Skeleton, joint: int) -> Iterator[int]:
    yield joint
    for child in _children(skeleton, joint):
        yield from _depth_first(skeleton, child)


def _joint_lines(bvh: Bvh, joint: int) -> list[str]:
    offset = "OFFSET {:.6f} {:.6f} {:.6f}".format
    channels = bvh.channels[joint]
    body = [
        offset(*bvh.skeleton.offsets[joint]),
        " ".join([f"CHANNELS {len(channels)}", *channels]),
    ]
    for child in _children(bvh.skeleton, joint):
        body += _joint_lines(bvh, child)
    if joint in bvh.end_sites:
        body += ["End Site", "{", "\t" + offset(*bvh.end_sites[joint]), "}"]
    heading = f"{'JOINT' if joint else 'ROOT'} {bvh.skeleton.joints[joint]}"
    return [heading, "{", *("\t" + line for line in body), "}"]
