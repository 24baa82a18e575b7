"""Skinned figures, and how far their hands are from their legs.

An avatar is retargeted as `generate --rig` does it, then skinned as glTF specifies.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull

from cospeech.formats.avatar import read_avatar
from cospeech.formats.avatar_body import Surface
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES, joints_named
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE, at_rest
from cospeech.viewer.mannequin import joined, mannequin, skinning_transforms

AVATARS = ("female", "male")


class Figure:
    """`transforms(motion)` gives (frames, bones, 4, 3), which act on rows `x y z 1`."""

    def __init__(self, vertices, bones, weights, joint_of_bone, transforms):
        self.transforms = transforms
        _, kept = np.unique(vertices.round(5), axis=0, return_index=True)
        vertices, bones, weights = vertices[kept], bones[kept], weights[kept]
        shares = np.zeros((len(kept), len(joint_of_bone)), np.float32)
        np.add.at(shares, (np.arange(len(kept))[:, None], bones), weights)
        self._joints = np.asarray(joint_of_bone)[shares.argmax(1)]
        self._shares, self._rows = shares, np.c_[vertices, np.ones(len(kept))].astype(np.float32)

    def skin(self, transforms, first, last=None):
        """(frames, vertices, 3) of the skin that goes with the joints from `first` to `last`."""
        own = (self._joints >= JOINT[first]) & (self._joints <= JOINT[last or first])
        used = self._shares[own].any(0)
        weighted = self._shares[own][:, used, None] * self._rows[own, None]
        return weighted.reshape(own.sum(), -1) @ transforms[:, used].reshape(len(transforms), -1, 3)

    def clearance(self, motion, parts=("leftUpperLeg", "rightUpperLeg", "hips")):
        """(frames, 2) metres from each hand's skin to the nearest part; negative inside it.

        A part counts as its convex hull, and the distance is to the plane of one of its faces, so
        the true clearance is never smaller.
        """
        transforms = self.transforms(motion).astype(np.float32)
        hands = [self.skin(transforms, side + "Hand", side + "LittleDistal") for side in SIDES]
        nearest = np.full((len(motion), 2), np.inf)
        for part in parts:
            for frame, skin in enumerate(self.skin(transforms, part)):
                planes = None
                for side, hand in enumerate(hand[frame] for hand in hands):
                    apart = max(*(hand.min(0) - skin.max(0)), *(skin.min(0) - hand.max(0)))
                    if apart < 0.06:  # Otherwise the gap between their bounding boxes will do.
                        if planes is None:
                            planes = ConvexHull(skin).equations.astype(np.float32)
                        apart = (planes[:, :3] @ hand.T + planes[:, 3:]).max(0).min()
                    nearest[frame, side] = min(nearest[frame, side], apart)
        return nearest


@cache
def mannequin_figure():
    mesh = joined(list(mannequin().values()))
    return Figure(mesh.vertices, mesh.joints, mesh.weights, range(len(JOINT)), skinning_transforms)


@cache
def avatar_figure(shared, name):
    avatar = read_avatar(shared / "data" / "avatars" / f"human-{name}.glb")
    glb, rig = avatar.glb, avatar.rig
    primitives = [part for mesh in glb.document["meshes"] for part in mesh["primitives"]]
    vertices, bones, weights = (
        np.concatenate([glb.accessor(part["attributes"][key]) for part in primitives])
        for key in ("POSITION", "JOINTS_0", "WEIGHTS_0")
    )
    (skin,) = glb.document["skins"]
    unbind = glb.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
    skinned = [avatar.nodes.index(node) for node in skin["joints"]]
    joint_of = {bone: JOINT[name] for name, bone in rig.bones.items()}
    for bone, parent in enumerate(rig.skeleton.parents):
        joint_of.setdefault(bone, joint_of.get(parent, -1))

    def transforms(motion):
        assert motion.skeleton is HUMANOID
        turns, hips = rig.from_humanoid(motion)
        local = rig.rest.rotations.repeat(len(motion), 0)
        local[:, list(rig.bones.values())] = turns
        posed = Motion(local, rig.rest.root.repeat(len(motion), 0), rig.skeleton)
        world, hips_bone = posed.world_rotations(), rig.bones["hips"]
        moved = hips - rig.skeleton.offsets[hips_bone]
        moved = quat.rotate(world[:, rig.skeleton.parents[hips_bone]], moved)
        axes = quat.rotate(world[:, :, None], np.eye(3)) * avatar.units[:, None, None]
        places = posed.positions() + moved[:, None]
        return unbind @ np.concatenate([axes, places[:, :, None]], 2)[:, skinned]

    return Figure(vertices, bones.astype(int), weights, [joint_of[b] for b in skinned], transforms)


def reshaped_mannequin(limbs=1.0, girth=1.0, head=1.0, shoulders=1.0):
    """A `Figure` of other proportions, its joints' places by name, and its `Surface`."""
    mesh = joined(list(mannequin().values()))
    owners = mesh.joints[np.arange(len(mesh.joints)), mesh.weights.argmax(1)]
    sizes, offsets = np.ones((len(JOINT), 3)), HUMANOID.offsets.copy()
    sizes[[*range(JOINT["neck"]), *joints_named("UpperLeg")]] = girth, 1, girth
    sizes[JOINT["head"]] = head
    sizes[joints_named("Arm"), 0] = sizes[joints_named("Leg"), 1] = limbs
    offsets[joints_named("LowerArm", "Hand", "LowerLeg", "Foot")] *= limbs
    offsets[joints_named("Shoulder", "UpperArm"), 0] *= shoulders
    skeleton = replace(HUMANOID, offsets=offsets)
    places = at_rest(skeleton).positions()[0]
    vertices = places[owners] + sizes[owners] * (mesh.vertices - T_POSE[owners])

    def transforms(motion):
        posed = Motion(motion.rotations, motion.root, skeleton)
        axes = quat.to_matrices(posed.world_rotations())
        moves = posed.positions()[:, :, None] - places[:, None] @ axes
        return np.concatenate([axes, moves], 2)

    figure = Figure(vertices, mesh.joints, mesh.weights, range(len(JOINT)), transforms)
    return figure, dict(zip(JOINT, places, strict=True)), Surface(vertices, mesh.faces, owners)
