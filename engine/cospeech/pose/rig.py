"""Carry motion between the humanoid and another rig, whatever its axes, units and rest pose."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cospeech.errors import UserError
from cospeech.pose import rotations as quat
from cospeech.pose.bone_names import FINGER_BONES, LIMB_TIPS, ancestors, match_bones
from cospeech.pose.humanoid import HUMANOID, JOINT, SIDES
from cospeech.pose.motion import Motion
from cospeech_client.wire import Skeleton

# Bones that point where the humanoid's do. The trunk, collar bones and feet differ from body to
# body, so they keep the rig's own shape and only turn as the humanoid's turn.
_AIMED = LIMB_TIPS | {side + "Hand": side + "MiddleProximal" for side in SIDES}
_AIMED |= {
    side + bone: side + tip
    for side in SIDES
    for bones in FINGER_BONES.values()
    for bone, tip in pairwise(bones)
}
_BLOCK = 1024  # frames worked on at once, which bounds memory


def at_rest(skeleton: Skeleton, rotations: np.ndarray = quat.IDENTITY) -> Motion:
    """One frame, with these local rotations."""
    frame = np.broadcast_to(rotations, (1, len(skeleton.joints), 4)).astype(np.float32)
    return Motion(frame, skeleton.offsets[:1], skeleton)


T_POSE = at_rest(HUMANOID).positions()[0]


class BoneTurns(NamedTuple):
    """The constants of `Rig.from_humanoid`, with a row for each of `Rig.bones`.

    With `world` as the humanoid's world rotations, a bone's local rotation is
    `before * inverse(world[anchor]) * world[joint] * after`. An anchor of -1 stands for no turn.
    """

    joints: np.ndarray  # (bones,) indices into the humanoid's joints
    anchors: np.ndarray  # (bones,) likewise, or -1
    before: np.ndarray  # (bones, 4)
    after: np.ndarray  # (bones, 4)


class Rig:
    """A skeleton that stands at rest, in its own axes and units.

    `rest` holds its local rotations there. `end_sites` gives the tips of joints without children.
    `stated` holds bones that need no finding. `warnings` says which parts will stay still.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        rest: np.ndarray = quat.IDENTITY,
        end_sites: Mapping[int, np.ndarray] | None = None,
        stated: Mapping[str, int | None] | None = None,
    ) -> None:
        self.skeleton = skeleton
        found = match_bones(skeleton, stated)
        self.warnings: list[str] = []
        self.bones = {name: found[name] for name in HUMANOID.joints if name in found}
        self.rest = at_rest(skeleton, rest)
        self._world = self.rest.world_rotations()[0]
        positions = self.rest.positions()[0]
        self.axes = _axes({name: positions[bone] for name, bone in self.bones.items()})
        self._positions = quat.rotate(quat.inverse(self.axes), positions)  # in our axes

        hips = self._positions[self.bones["hips"]]
        leg = np.linalg.norm(self._span("leftUpperLeg", "leftFoot"))
        self.scale = float(leg / np.linalg.norm(_our_span("leftUpperLeg", "leftFoot")))
        # A rig that is not drawn standing on the floor is given our hips' height.
        self._standing = hips if 0.9 < hips[1] / leg < 1.5 else T_POSE[0] * self.scale

        # A bone's world rotation is `axes * the humanoid's * twist`.
        turned = quat.multiply(self.axes, self._turns_to_rest(end_sites or {}))
        self._ours = [JOINT[name] for name in self.bones]
        self._twists = quat.multiply(
            quat.inverse(turned[self._ours]), self._world[list(self.bones.values())]
        )
        self._anchors, self._to_parents = self._parent_frames()

    def bone_turns(self) -> BoneTurns:
        anchors = np.array([-1, *self._anchors[1:]])
        return BoneTurns(np.array(self._ours), anchors, self._to_parents, self._twists)

    def moved(self, motion: Motion) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
        """By joint, every local rotation (frames, 4) and translation (frames, 3) that changes.

        Prefer this to `from_humanoid`. It also carries the joints that do not hang from the part
        of the body that they belong to, such as a foot under an IK target.
        """
        rotations, hips = self.from_humanoid(motion)
        turns = dict(zip(self.bones.values(), rotations.swapaxes(0, 1), strict=True))
        return turns, {self.bones["hips"]: hips}

    def from_humanoid(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Local rotations of `bones` (frames, bones, 4), and the hips' translation (frames, 3).

        The rig's other joints stay at rest. Joints that it lacks fold into their children.
        """
        rotations = np.empty((len(motion), len(self.bones), 4), np.float32)
        for first in range(0, len(motion), _BLOCK):
            world = motion[first : first + _BLOCK].world_rotations()
            local = quat.multiply(quat.inverse(world[:, self._anchors]), world[:, self._ours])
            local[:, 0] = world[:, 0]
            local = quat.multiply(quat.multiply(self._to_parents, local), self._twists)
            rotations[first : first + _BLOCK] = quat.normalised(local)
        hips = self.bones["hips"]
        moved = self._standing - self._positions[hips] + (motion.root - T_POSE[0]) * self.scale
        translation = self.skeleton.offsets[hips] + quat.rotate(self._to_parents[0], moved)
        return rotations, translation.astype(np.float32)

    def to_humanoid(self, rotations: np.ndarray, translations: np.ndarray) -> Motion:
        """From all local rotations (frames, joints, 4) and translations (frames, joints, 3).

        Joints that the humanoid lacks, such as twist joints, fold into their neighbours.
        """
        parents = list(self.skeleton.parents)
        source = Motion(rotations, translations[:, 0], self.skeleton).world_rotations()
        positions = quat.rotate(source[:, parents], translations)
        positions[:, 0] = translations[:, 0]
        for joint, parent in enumerate(parents[1:], 1):
            positions[:, joint] += positions[:, parent]
        to_ours = quat.inverse(self._axes_of_motion(positions))

        world = np.empty((len(rotations), len(JOINT), 4), np.float32)
        twists = dict(zip(self.bones, self._twists, strict=True))
        for joint, name in enumerate(HUMANOID.joints):
            if name not in self.bones:
                world[:, joint] = world[:, HUMANOID.parents[joint]]
                continue
            bone, tip = self.bones[name], LIMB_TIPS.get(name)
            last = parents[self.bones[tip]] if tip else bone  # a limb's last twist joint, if any
            to_bone = quat.multiply(quat.inverse(self._world[last]), self._world[bone])
            to_joint = quat.multiply(to_bone, quat.inverse(twists[name]))
            turned = quat.multiply(to_ours, quat.multiply(source[:, last], to_joint))
            if tip:
                limb = quat.rotate(to_ours, positions[:, self.bones[tip]] - positions[:, bone])
                turned = _aimed(turned, _our_span(name, tip), limb)
            world[:, joint] = turned
        local = quat.multiply(quat.inverse(world[:, list(HUMANOID.parents)]), world)
        local[:, 0] = world[:, 0]
        hips = quat.rotate(to_ours, positions[:, self.bones["hips"]])
        return Motion(local, (T_POSE[0] + (hips - self._standing) / self.scale).astype(np.float32))

    def _span(self, start: str, end: str) -> np.ndarray:
        return self._positions[self.bones[end]] - self._positions[self.bones[start]]

    def _turns_to_rest(self, end_sites: Mapping[int, np.ndarray]) -> np.ndarray:
        """(joints, 4): the world rotations that put the humanoid in the rig's rest pose."""
        turns = np.tile(quat.IDENTITY, (len(JOINT), 1))
        for joint, name in enumerate(HUMANOID.joints[1:], 1):
            if name.endswith("Foot"):
                continue  # flat on the floor, however the legs stand
            turn = turns[HUMANOID.parents[joint]]
            if name in self.bones and (tip := _AIMED.get(name, "")) in self.bones:
                turn = _aimed(turn, _our_span(name, tip), self._span(name, tip))
                if name.endswith("Hand"):
                    turn = self._rolled_palm(turn, name.removesuffix("Hand"))
            elif name in self.bones and name.endswith("Distal"):
                turn = _aimed(turn, HUMANOID.offsets[joint], self._tip(name, end_sites))
            turns[joint] = turn
        return turns

    def _rolled_palm(self, turn: np.ndarray, side: str) -> np.ndarray:
        """Roll the hand about its length until the knuckles line up."""
        knuckles = (side + "LittleProximal", side + "IndexProximal")
        if not self.bones.keys() >= set(knuckles):
            return turn
        length = (side + "Hand", side + "MiddleProximal")
        ours, its = (np.cross(span(*length), span(*knuckles)) for span in (_our_span, self._span))
        return _aimed(turn, ours, its)

    def _tip(self, name: str, end_sites: Mapping[int, np.ndarray]) -> np.ndarray:
        bone, parents = self.bones[name], self.skeleton.parents
        tip = end_sites.get(bone, np.zeros(3))
        if bone in parents:
            tip = self.skeleton.offsets[parents.index(bone)]
        return quat.rotate(quat.multiply(quat.inverse(self.axes), self._world[bone]), tip)

    def _parent_frames(self) -> tuple[list[int], np.ndarray]:
        """For each bone, the humanoid joint that carries its parent, and the turn between those."""
        slots = {bone: slot for slot, bone in enumerate(self.bones.values())}
        anchors, turns = [], []
        for bone in self.bones.values():
            chain = ancestors(self.skeleton, bone)
            above = next((joint for joint in chain if joint in slots), None)
            turn = self.axes
            if above is not None:
                turn = quat.multiply(self._world[above], quat.inverse(self._twists[slots[above]]))
            anchors.append(0 if above is None else self._ours[slots[above]])
            turns.append(
                quat.multiply(quat.inverse(self._world[chain[0]]), turn) if chain else turn
            )
        return anchors, np.array(turns, np.float32)

    def _axes_of_motion(self, positions: np.ndarray) -> np.ndarray:
        """Some files draw the skeleton Z up, then stand it Y up by turning its root."""
        height = positions[:, self.bones["head"]] - positions[:, self.bones["leftFoot"]]
        up, rest_up = _nearest_axis(height.mean(0)), quat.rotate(self.axes, np.eye(3)[1])
        if abs(up @ rest_up) > 0.5:
            return self.axes
        return quat.multiply(quat.between(rest_up, up), self.axes)


def _axes(at: Mapping[str, np.ndarray]) -> np.ndarray:
    """The rotation from our axes to the rig's, found from where its joints rest."""
    left = _nearest_axis(at["leftUpperArm"] - at["rightUpperArm"])
    up = _nearest_axis(at["head"] - at["hips"])
    legs = [at[side + "UpperLeg"] - at[side + "Foot"] for side in SIDES]
    if not left.any() or left @ up or not all(leg @ up > 0.7 * np.linalg.norm(leg) for leg in legs):
        raise UserError("the rig does not stand upright at rest; export it in a T or A pose")
    return quat.from_6d(np.concatenate([left, up])).astype(np.float32)


def _nearest_axis(direction: np.ndarray) -> np.ndarray:
    axis = np.abs(direction).argmax()
    return np.eye(3)[axis] * np.sign(direction[axis])


def _our_span(start: str, end: str) -> np.ndarray:
    return T_POSE[JOINT[end]] - T_POSE[JOINT[start]]


def _aimed(turn: np.ndarray, bone: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Swing `turn` the shortest way that points `bone` along `target`, if that has a length."""
    pointing = quat.rotate(turn, bone)
    target = np.where(np.linalg.norm(target, axis=-1, keepdims=True) > 1e-9, target, pointing)
    return quat.multiply(quat.between(pointing, target), turn)
