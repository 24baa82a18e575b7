"""Bring another rig's motion onto the humanoid."""

import numpy as np

from cospeech.errors import UserError
from cospeech.formats.bvh_reader import Bvh
from cospeech.pose import rotations as quat
from cospeech.pose.bone_names import match_bones
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

_LIMB_BONES = {
    side + bone: side + tip
    for side in SIDES
    for bone, tip in [
        ("UpperArm", "LowerArm"),
        ("LowerArm", "Hand"),
        ("UpperLeg", "LowerLeg"),
        ("LowerLeg", "Foot"),
    ]
}


def bvh_to_humanoid(bvh: Bvh) -> Motion:
    """Any axes, units, frame rate and rest pose. Bones that the humanoid lacks are folded in."""
    if not len(bvh.values):
        raise UserError("the BVH file has no frames; export it with its animation")
    bones = match_bones(bvh.skeleton)
    still = np.tile(quat.IDENTITY, (1, len(bvh.channels), 1))
    rest = Motion(still, np.zeros((1, 3)), bvh.skeleton).positions()[0]
    left = _nearest_axis(rest[bones["leftUpperArm"]] - rest[bones["rightUpperArm"]])
    up = _nearest_axis(rest[bones["head"]] - rest[bones["hips"]])
    from_ours = quat.from_6d(np.concatenate([left, up]))
    to_ours = quat.inverse(from_ours)
    rest = quat.rotate(to_ours, rest)

    rotations, translations = bvh.local_transforms()
    source = Motion(rotations, translations[:, 0], bvh.skeleton)
    source_world = source.world_rotations()
    world = np.empty((len(source), len(JOINT), 4), np.float32)
    to_rest: list[np.ndarray] = []  # from our T pose to the rig's rest pose, a joint each
    for name, parent in zip(HUMANOID.joints, HUMANOID.parents, strict=True):
        if tip := _LIMB_BONES.get(name):
            bone = rest[bones[tip]] - rest[bones[name]]
            to_rest.append(quat.between(HUMANOID.offsets[JOINT[tip]], bone))
        else:
            to_rest.append(to_rest[parent] if parent >= 0 else quat.IDENTITY)
        if name in bones:
            turned = quat.multiply(to_ours, source_world[:, bones[name]])
            world[:, JOINT[name]] = quat.multiply(turned, quat.multiply(from_ours, to_rest[-1]))
        else:
            world[:, JOINT[name]] = world[:, parent]
    local = quat.multiply(quat.inverse(world[:, list(HUMANOID.parents)]), world)
    local[:, 0] = world[:, 0]

    root, joint = translations[:, 0].copy(), bones["hips"]
    while (parent := bvh.skeleton.parents[joint]) >= 0:
        root += quat.rotate(source_world[:, parent], translations[:, joint])
        joint = parent
    leg = np.linalg.norm(rest[bones["leftUpperLeg"]] - rest[bones["leftFoot"]])
    our_leg = np.linalg.norm(HUMANOID.offsets[[JOINT["leftLowerLeg"], JOINT["leftFoot"]]].sum(0))
    root = quat.rotate(to_ours, root) * (our_leg / leg)
    return resampled(Motion(local, root.astype(np.float32)), 1 / bvh.frame_time)


def resampled(motion: Motion, source_fps: float) -> Motion:
    # Files round their frame time, as in 0.03333, which would drift against the audio.
    whole_fps = round(source_fps)
    step = (whole_fps if abs(source_fps / max(whole_fps, 1) - 1) < 5e-4 else source_fps) / FPS
    at = np.arange(0, len(motion) - 1 + 1e-6, step)
    before = at.astype(int)
    after, share = np.minimum(before + 1, len(motion) - 1), (at - before).astype(np.float32)
    rotations = quat.without_sign_flips(motion.rotations)
    blended = rotations[before] + share[:, None, None] * (rotations[after] - rotations[before])
    root = motion.root[before] + share[:, None] * (motion.root[after] - motion.root[before])
    return Motion(quat.normalised(blended), root, motion.skeleton)


def _nearest_axis(direction: np.ndarray) -> np.ndarray:
    axis = np.abs(direction).argmax()
    return np.eye(3)[axis] * np.sign(direction[axis])
