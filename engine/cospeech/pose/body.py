"""An avatar's measures, as the `body` request carries them."""

from typing import Annotated, Any

import msgspec
import numpy as np

from cospeech.errors import UserError
from cospeech.pose import skin
from cospeech.pose.humanoid import FINGERS, HUMANOID, JOINT, SIDES
from cospeech.pose.rig import T_POSE
from cospeech.pose.skin import MANNEQUIN, Skin

_LIMBS = ("UpperArm", "LowerArm", "Hand", "UpperLeg", "LowerLeg")
_REQUIRED = ["hips", "head", *(side + limb for side in SIDES for limb in _LIMBS)]
_LARGEST = 20  # arm lengths from the hips, for any joint or skin
_SHORTEST = 0.1  # of an arm's length, for the upper arm, the forearm and the trunk
_CHEST = 0.03  # metres by which a usual avatar's chest is further forward than the mannequin's
_HIPS, _HEAD, _SHOULDER, _HIP = (JOINT[n] for n in ("hips", "head", "leftUpperArm", "leftUpperLeg"))
Factor = Annotated[float, msgspec.Meta(ge=0.25, le=4)]


class Body(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`joints` gives the places of those that the avatar has, in our axes and any one unit.

    With `skin`, they stand in the T pose. Without it, any upright rest pose will do, and the skin
    is estimated from them. `width` scales the girth of the trunk and thighs, and `head` the head.
    """

    joints: dict[str, tuple[float, float, float]]
    skin: bytes = b""  # the arrays of a `Skin`, as float16
    width: Factor = 1.0
    head: Factor = 1.0

    @classmethod
    def of(cls, joints: dict[str, np.ndarray], measured: Skin | None = None) -> "Body":
        """`measured` and its joints must be `normalised`."""
        places = {name: tuple(at.astype(float).round(4).tolist()) for name, at in joints.items()}
        values = [part.astype("<f2").tobytes() for part in measured or ()]
        return cls(places, b"".join(values))

    def fields(self) -> dict[str, Any]:
        """The `measures` of a `body` request."""
        return msgspec.to_builtins(self, builtin_types=[bytes])

    def laid_out(self) -> tuple[np.ndarray, Skin]:
        """(joints, 3) in the T pose, and the skin. The hips are at 0, and the arms are as long as
        the mannequin's, so that a centimetre means the same on every body."""
        if unknown := self.joints.keys() - JOINT.keys():
            raise UserError(f"there is no joint {min(unknown)[:64]!r}; use the skeleton's names")
        if missing := [name for name in _REQUIRED if name not in self.joints]:
            raise UserError(f"the body lacks these joints: {', '.join(missing)}")
        with np.errstate(all="ignore"):  # Whatever is not finite is refused below.
            joints = all_joints(self.joints, straighten=not self.skin)
            joints = normalised(joints, joints)
            measured = self._unpacked() if self.skin else _estimated(joints)
        _check(joints, measured)
        rings = measured.rings.copy()
        for part in (skin.TRUNK, *skin.THIGHS):
            middles = rings[part].mean(1, keepdims=True)
            rings[part] = middles + self.width * (rings[part] - middles)
        rings[skin.HEAD] = joints[_HEAD] + self.head * (rings[skin.HEAD] - joints[_HEAD])
        return joints, measured._replace(rings=rings)

    def _unpacked(self) -> Skin:
        ends = np.cumsum([part.size for part in MANNEQUIN])
        if len(self.skin) != 2 * ends[-1]:
            raise UserError("the body's skin is not from this engine; measure the avatar again")
        parts = np.split(np.frombuffer(self.skin, "<f2").astype(float), ends[:-1])
        return Skin(*(p.reshape(like.shape) for p, like in zip(parts, MANNEQUIN, strict=True)))


def normalised(points: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Move and scale (..., 3) points as `Body.laid_out` does the body that has these joints."""
    return (points - joints[_HIPS]) * (
        skin.arm_length(T_POSE) / np.float64(skin.arm_length(joints))
    )


def all_joints(places: dict[str, Any], straighten: bool) -> np.ndarray:
    """(joints, 3). A missing finger joint has the mannequin's place, and any other its parent's.

    With `straighten`, the arms and legs are turned from their rest pose into the T pose.
    """
    given = {name: np.array(place, float) for name, place in places.items()}

    def ratio(start: str, end: str) -> float:
        ours = np.linalg.norm(T_POSE[JOINT[end]] - T_POSE[JOINT[start]])
        return float(np.linalg.norm(given[end] - given[start]) / ours)

    joints = np.zeros((len(JOINT), 3))
    for name, joint in JOINT.items():
        parent, side = HUMANOID.parents[joint], "left" if name.startswith("left") else "right"
        if joint in FINGERS and (straighten or name not in given):
            knuckle = side + "MiddleProximal"
            bone = (
                (side + "Hand", knuckle) if knuckle in given else (side + "LowerArm", side + "Hand")
            )
            joints[joint] = joints[parent] + HUMANOID.offsets[joint] * ratio(*bone)
        elif straighten and name.endswith(("LowerArm", "Hand", "LowerLeg")):
            length = ratio(HUMANOID.joints[parent], name)
            joints[joint] = joints[parent] + HUMANOID.offsets[joint] * length
        else:
            joints[joint] = given.get(name, joints[parent])
    return joints


def _estimated(joints: np.ndarray) -> Skin:
    """The mannequin's skin, stretched over another skeleton."""
    tall = (joints[_SHOULDER, 1] - joints[_HIP, 1]) / (T_POSE[_SHOULDER, 1] - T_POSE[_HIP, 1])
    hips, shoulders = (
        abs(joints[JOINT["left" + name], 0] - joints[JOINT["right" + name], 0])
        / (2 * T_POSE[JOINT["left" + name], 0])
        for name in ("UpperLeg", "UpperArm")
    )
    places, carriers = skin.RING_PLACES[skin.TRUNK], skin.RING_JOINTS
    sizes = np.full((len(carriers), 3), max(hips, tall))
    sizes[skin.TRUNK, 0] = np.interp(places, (0.2, 0.8), (sizes[0, 0], shoulders))
    sizes[skin.TRUNK, 2] = np.interp(places, (0.2, 0.8), (sizes[0, 2], max(shoulders, 1)))
    sizes[skin.HEAD] = 1
    middles = joints[carriers] - T_POSE[carriers] * sizes
    # Rigs put the spine and the shoulders anywhere from the middle of the trunk to its back. The
    # hip joints and the head tell better where its front is.
    ahead = [joints[_HIP, 2], joints[_HEAD, 2] - T_POSE[_HEAD, 2] + _CHEST]
    middles[skin.TRUNK, 0], middles[skin.TRUNK, 2] = 0, np.interp(places, (0, 0.6), ahead)
    rings = middles[:, None] + MANNEQUIN.rings * sizes[:, None]
    chin, crown = joints[_HEAD, 1] + np.array([skin.CHIN, skin.CROWN]) - T_POSE[_HEAD, 1]
    rings[..., 1] = skin.ring_heights(joints, chin, crown)[:, None]
    return Skin(rings, *skin.plain_hands(joints))


def _check(joints: np.ndarray, measured: Skin) -> None:
    arm = skin.arm_length(T_POSE)
    sizes = np.concatenate([part.ravel() for part in (joints, *measured)])
    spans = [joints[_SHOULDER, 1] - joints[_HIP, 1]]
    for side, outwards in zip(SIDES, (1, -1), strict=True):
        shoulder, elbow, wrist = outwards * joints[[JOINT[side + name] for name in _LIMBS[:3]], 0]
        spans += elbow - shoulder, wrist - elbow
    is_sized = (np.abs(sizes) < _LARGEST * arm).all() and min(spans) > _SHORTEST * arm
    left_is_left = joints[_SHOULDER, 0] > joints[JOINT["rightUpperArm"], 0]
    if not (is_sized and left_is_left and (measured.radii > 0).all()):
        raise UserError(
            "the body is not an upright humanoid; "
            "give its joints with +Y up, +Z forward and +X to its left"
        )
