"""The rig of a BVH file, which may stand only in its frames."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cospeech.errors import UserError
from cospeech.pose import rotations as quat
from cospeech.pose.bone_stance import NotStandingError, body_axes, nearest_axis, unevenness
from cospeech.pose.rig import Rig, world_transforms
from cospeech_client.wire import Skeleton

_TRIED_FRAMES = 5
_MOST_UNEVEN = 1.0  # A pose that is worse than this may be no pose, but only the bones' own axes.


def standing_rig(
    skeleton: Skeleton,
    end_sites: Mapping[int, np.ndarray],
    stated: Mapping[str, int | None],
    rotations: np.ndarray,
    translations: np.ndarray,
) -> Rig:
    """The last two are some of the file's frames, as `Bvh.local_transforms` gives them.

    Maya and MotionBuilder may lay every bone along one axis and leave the pose to the frames. The
    plainest standing frame is then the rest pose.
    """
    rig, fault = None, UserError()
    try:
        rig = Rig(skeleton, end_sites=end_sites, stated=stated)
    except UserError as error:
        fault = error
    if not rig or rig.unevenness() > _MOST_UNEVEN:
        for frame in range(0, len(rotations), len(rotations) // _TRIED_FRAMES + 1):
            with suppress(UserError):
                posed = replace(skeleton, offsets=translations[frame])
                found = Rig(posed, rotations[frame], end_sites, stated)
                found = _in_plainest_frame(found, end_sites, stated, rotations, translations)
                rig = min(rig or found, found, key=Rig.unevenness)
                break
    if rig:
        return rig
    extents = np.abs(skeleton.offsets[1:]).sum(0)
    if isinstance(fault, NotStandingError) or extents.max() > 0.9 * extents.sum():
        raise UserError(
            "the rig stands upright neither at rest nor in its frames; export it in a T or A pose, "
            "or with a frame in which it stands"
        )
    raise fault


def _in_plainest_frame(
    found: Rig,
    end_sites: Mapping[int, np.ndarray],
    stated: Mapping[str, int | None],
    rotations: np.ndarray,
    translations: np.ndarray,
) -> Rig:
    """Turned to face the file's front, over its origin."""
    places = world_transforms(found.skeleton, rotations, translations)[1]
    frame = unevenness({name: places[:, bone] for name, bone in found.bones.items()}).argmin()
    rest, offsets = rotations[frame].copy(), translations[frame].copy()
    # Positions do not show where the head looks, so it takes its usual turn.
    for bone in (found.bones[name] for name in ("neck", "head") if name in found.bones):
        rest[bone] = quat.normalised(
            np.median(quat.nearest_sign(rotations[:, bone], rest[bone]), 0)
        )
    places = world_transforms(found.skeleton, rest[None], offsets[None])[1][0]
    axes = body_axes({name: places[bone] for name, bone in found.bones.items()}, snap_degrees=0)
    up = nearest_axis(quat.rotate(axes, np.eye(3)[1]))
    front = quat.from_6d(np.r_[np.eye(3)[int(abs(up[0]))], up])
    turn = quat.multiply(front, quat.inverse(axes))
    hips = places[found.bones["hips"]]
    rest[0] = quat.multiply(turn, rest[0])
    offsets[0] = quat.rotate(turn, offsets[0] - hips + (hips @ up) * up)
    return Rig(replace(found.skeleton, offsets=offsets), rest, end_sites, stated)
