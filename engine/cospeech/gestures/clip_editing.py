"""Turn a recording, as an animator or a mocap suit leaves it, into the clip of one gesture."""

import numpy as np

from cospeech.errors import UserError
from cospeech.gestures.gesture import LIMBS, TRUNK
from cospeech.gestures.hand_shapes import hand_shape
from cospeech.gestures.standing import standing
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import MIRROR
from cospeech.pose.humanoid import JOINT, SIDES
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

MOST_SECONDS = 60
_WIND_UP = 24  # frames; no cue is known longer than this before its stroke
_LEAST_AFTER_STROKE = 12  # frames, so that a single pose is held long enough to be seen
_MARGIN = 5  # frames kept before the movement
_FASTEST = 18  # degrees a frame, which leaves room for a blend within a step of 25
_SAME = 3  # degrees
_JUMP = 15  # degrees a frame; a step like this beside a T pose is a cut, not a movement
_COASTING = (0.6, 0.9, 1.0)  # how far a clip that ends in mid-move runs on, in its last steps
_STIRRING = 0.1  # metres; a landmark this far from rest has certainly set off
_STILL = 0.02  # metres
_LEVER = 0.5  # metres; a point this far in front of the head stands for its turns
_ARMS = LIMBS[:, 1:3]  # the upper arm and the forearm of each side
_UPPER_BODY = np.r_[TRUNK, LIMBS.ravel()]
_LANDMARKS = [JOINT[side + name] for side in SIDES for name in ("UpperArm", "Hand", "IndexDistal")]
_STANDING = standing(1)


def edited(
    recording: Motion, bind_pose: np.ndarray, frames: range, stroke: int | None
) -> tuple[Motion, int]:
    """The clip, and which of its frames is the stroke.

    `bind_pose` (joints, 4) is the rig's own rest pose, on the humanoid. `frames` is the part of the
    recording to use, and `stroke` is one of them, or None to find it from the motion.
    """
    rotations = recording.rotations[frames.start : frames.stop].astype(float)
    _relax_unposed_limbs(rotations, bind_pose)
    posed = _between_t_poses(rotations, bind_pose)
    rotations, frames = _facing_forward(rotations[posed]), frames[posed]
    rest = _rest_frame(rotations)
    rotations[:, TRUNK] = quat.multiply(quat.inverse(rest[TRUNK]), rotations[:, TRUNK])
    rest[TRUNK] = quat.IDENTITY

    away = _distances(rotations, rest)
    first, last = _movement(away)
    if stroke is None:
        stroke = _first_arrival(away, first)
    else:
        stroke = min(max(stroke - frames.start, 0), len(rotations) - 1)
    first = max(min(first - _MARGIN, stroke), stroke - _WIND_UP, 0)
    last = max(last, stroke)
    if last - first > MOST_SECONDS * FPS:
        raise UserError(f"it moves for over {MOST_SECONDS} s; choose a part with `start` and `end`")
    rotations, stroke = _slowed(rotations[first : last + 1], stroke - first)
    rotations = _coasting_to_a_stop(rotations, stroke + _LEAST_AFTER_STROKE)
    return _in_place(rotations.astype(np.float32)), stroke


def _degrees(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between rotations."""
    return np.degrees(2 * np.arccos(np.abs(np.vecdot(a, b)).clip(max=1)))


def _in_place(rotations: np.ndarray) -> Motion:
    return Motion(rotations, _STANDING.root.repeat(len(rotations), 0))


def _relax_unposed_limbs(rotations: np.ndarray, bind_pose: np.ndarray) -> None:
    """An arm or fingers that the animator never touched are stiff in the rig's T or A pose."""
    unposed = _degrees(rotations, bind_pose).max(0) < _SAME
    for limb, mirror in zip(LIMBS, (1, MIRROR), strict=True):
        if unposed[limb[1:4]].all():
            rotations[:, limb] = _STANDING.rotations[:, limb]
        elif unposed[limb[4:]].all():
            rotations[:, limb[4:]] = hand_shape("open") * mirror


def _between_t_poses(rotations: np.ndarray, bind_pose: np.ndarray) -> slice:
    """Many files begin or end with the pose that their rig was calibrated in."""
    arms, bones = rotations[:, _ARMS], _in_place(rotations).positions()
    spans = quat.normalised(bones[:, LIMBS[:, 2:4]] - bones[:, _ARMS])  # (frames, 2, 2, 3)
    across = quat.normalised(bones[:, _ARMS[0, 0]] - bones[:, _ARMS[1, 0]])
    outwards = np.vecdot(spans, across[:, None, None]) * [[1], [-1]]
    stiff = (outwards > np.cos(np.radians(20))).all(2)
    stiff |= (_degrees(arms, bind_pose[_ARMS]) < _SAME).all(2)
    relaxed = (_degrees(arms, _STANDING.rotations[:, _ARMS]) < _SAME).all((0, 2))
    posed = np.flatnonzero(~((stiff | relaxed).all(1) & stiff.any(1)))
    if not len(posed):
        return slice(None)
    first, last = posed[0], posed[-1]
    # Resampling spreads the cut from a T pose over a frame or two.
    jumps = _degrees(arms[1:], arms[:-1]).max((1, 2)) > _JUMP
    while 0 < first < min(posed[0] + 2, last) and jumps[first]:
        first += 1
    while len(arms) - 1 > last > max(posed[-1] - 2, first) and jumps[last - 1]:
        last -= 1
    return slice(first, last + 1)


def _facing_forward(rotations: np.ndarray) -> np.ndarray:
    """Drop the hips' heading. They keep their bend, and the spine takes over their tilt."""
    hips = rotations[:, JOINT["hips"]]
    left = quat.rotate(hips, np.eye(3)[0])
    heading = quat.from_rotvec(np.arctan2(-left[:, 2:], left[:, :1]) * (0, 1, 0))
    hips = quat.multiply(quat.inverse(heading), hips)
    bend = quat.normalised(hips * (1, 0, 0, 1))
    tilt = quat.multiply(quat.inverse(bend), hips)
    turned = _STANDING.rotations.astype(float).repeat(len(rotations), 0)
    turned[:, _UPPER_BODY] = rotations[:, _UPPER_BODY]
    turned[:, JOINT["hips"]] = bend
    turned[:, JOINT["spine"]] = quat.multiply(tilt, turned[:, JOINT["spine"]])
    return turned


def _rest_frame(rotations: np.ndarray) -> np.ndarray:
    """The first frame, unless the last is clearly more like standing still."""
    first, last = _distances(rotations[[0, -1]], _STANDING.rotations[0])
    return rotations[-1 if last < first - _STIRRING else 0].copy()


def _distances(rotations: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """(frames,) metres from where `pose` has them, of the farthest of hands, shoulders and gaze."""
    motion = _in_place(np.concatenate([pose[None], rotations]))
    gaze = quat.rotate(motion.world_rotations()[:, [JOINT["head"]]], _LEVER * np.eye(3)[2])
    points = np.concatenate([motion.positions()[:, _LANDMARKS], gaze], 1)
    return np.linalg.norm(points[1:] - points[0], axis=-1).max(1)


def _movement(away: np.ndarray) -> tuple[int, int]:
    """The first and the last frame that are not at rest. A held pose is kept whole."""
    if away.max() < _STILL:
        return 0, len(away) - 1
    moving = np.flatnonzero(away >= min(0.3 * away.max(), max(_STIRRING, 0.15 * away.max())))
    return int(moving[0]), int(moving[-1])


def _first_arrival(away: np.ndarray, first: int) -> int:
    """The frame at which the first movement slows down, early enough for all of it to play."""
    window = away[max(first - 1, 0) : first + _WIND_UP - _MARGIN + 1]
    speeds = np.diff(window, append=window[-1])
    slow = speeds <= 0.15 * np.maximum.accumulate(speeds).clip(0)
    arrived = slow & (window >= 0.75 * window.max())
    return max(first - 1, 0) + int(arrived.argmax() if arrived.any() else window.argmax())


def _slowed(rotations: np.ndarray, stroke: int) -> tuple[np.ndarray, int]:
    """Stretch the moments in which a joint is too fast. The path and the stroke's pose are kept."""
    steps = _degrees(rotations[1:], rotations[:-1]).max(1)
    times = np.r_[0, np.maximum(steps / _FASTEST, 1).cumsum()]
    times -= times[stroke]
    frames = np.arange(np.floor(times[0]), np.ceil(times[-1]) + 1)
    places = np.interp(frames, times, np.arange(len(times)))
    before = places.astype(int)
    after = np.minimum(before + 1, len(times) - 1)
    share = (places - before)[:, None, None]
    return quat.slerp(rotations[before], rotations[after], share), -int(frames[0])


def _coasting_to_a_stop(rotations: np.ndarray, least_frames: int) -> np.ndarray:
    shares = 1 + np.array(_COASTING)[:, None, None]
    coasting = quat.slerp(rotations[-2:][:1], rotations[-1:], shares)
    held = coasting[-1:].repeat(max(least_frames - len(rotations) - len(coasting), 0), 0)
    return np.concatenate([rotations, coasting, held])
