"""Carry motion between the humanoid and another rig, whatever its axes, units and rest pose."""

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import unit
from cospeech.pose.bone_carriers import find_carriers
from cospeech.pose.bone_finder import find_bones
from cospeech.pose.bone_hinges import BENDS, hinge_roll, without_crook
from cospeech.pose.bone_names import FINGER_BONES, LIMB_TIPS, ancestors
from cospeech.pose.bone_stance import body_axes, nearest_axis, unevenness
from cospeech.pose.humanoid import FINGERS, HUMANOID, JOINT, SIDES
from cospeech.pose.motion import Motion
from cospeech_client.wire import Skeleton

# Bones that point where the humanoid's do. The trunk, collar bones and feet differ from body to
# body, so they keep the rig's own shape and only turn as the humanoid's turn.
_AIMED = LIMB_TIPS | {
    side + bone: side + tip
    for side in SIDES
    for bones in FINGER_BONES.values()
    for bone, tip in pairwise(bones)
}
_HINGED = {side + bone: bend for side in SIDES for bone, bend in BENDS.items()}
_BLOCK = 1024  # frames worked on at once, which bounds memory
_SAMPLED_POSES = 200  # that are enough to show a motion's hinges


def at_rest(skeleton: Skeleton, rotations: np.ndarray = quat.IDENTITY) -> Motion:
    """One frame, with these local rotations."""
    frame = np.broadcast_to(rotations, (1, len(skeleton.joints), 4)).astype(np.float32)
    return Motion(frame, skeleton.offsets[:1], skeleton)


T_POSE = at_rest(HUMANOID).positions()[0]


def world_transforms(
    skeleton: Skeleton, rotations: np.ndarray, translations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """World rotations (frames, joints, 4) and positions (frames, joints, 3), from local ones."""
    parents = np.array(skeleton.parents)
    world, positions = rotations.copy(), translations.copy()
    depths = [0] * len(parents)
    for joint, parent in enumerate(skeleton.parents[1:], 1):
        depths[joint] = depths[parent] + 1
    # Joints at one depth are done together, since a rig may have hundreds.
    for level in np.split(np.argsort(depths), np.cumsum(np.bincount(depths))[:-1])[1:]:
        above = world[:, parents[level]]
        positions[:, level] = positions[:, parents[level]] + quat.rotate(above, positions[:, level])
        world[:, level] = quat.multiply(above, world[:, level])
    return world, positions


def turned_to(pose: Motion, wanted: Mapping[int, np.ndarray]) -> Motion:
    """One frame, in which some joints take these world rotations and the others follow."""
    local, world = pose.rotations[0].copy(), pose.rotations[0].copy()
    for joint, parent in enumerate(pose.skeleton.parents):
        above = world[parent] if joint else quat.IDENTITY
        if joint in wanted:
            local[joint] = quat.multiply(quat.inverse(above), wanted[joint])
        world[joint] = quat.multiply(above, local[joint])
    return at_rest(pose.skeleton, local)


def _paths(joints: Sequence[int], anchors: Sequence[int]) -> np.ndarray:
    """(steps, joints): the local rotations whose product leads from each anchor to its joint.

    An index counts through the humanoid's rotations and then their inverses, and -1 is no turn.
    Most anchors are their joint's parent, so this is much less work than posing the whole body.
    """
    paths = []
    for joint, anchor in zip(joints, anchors, strict=True):
        up = [anchor, *ancestors(HUMANOID, anchor)] if anchor >= 0 else []
        down = [joint, *ancestors(HUMANOID, joint)][::-1]
        rising = [len(JOINT) + each for each in up if each not in down]
        paths.append(rising + [each for each in down if each not in up])
    return np.array(list(zip_longest(*paths, fillvalue=-1)))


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
    """A skeleton in its own axes and units.

    `rest` holds the local rotations that its file gives it. If it is posed there, `neutral` holds
    others in which it stands plainly. `end_sites` gives the tips of joints without children,
    `stated` the bones that need no finding, and `skins` the joints that each mesh follows.

    `warnings` says which parts will stay still. `carriers` holds, for each joint that hangs
    outside its part of the body, the bone that it must move with.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        rest: np.ndarray = quat.IDENTITY,
        end_sites: Mapping[int, np.ndarray] | None = None,
        stated: Mapping[str, int | None] | None = None,
        skins: Sequence[Collection[int]] = (),
        neutral: np.ndarray | None = None,
    ) -> None:
        self.skeleton, self._end_sites = skeleton, end_sites or {}
        self.rest = at_rest(skeleton, rest)
        self.neutral = self.rest if neutral is None else at_rest(skeleton, neutral)
        self._world, places = self._transforms(self.neutral)
        ends = list(self._end_sites)
        tips = quat.rotate(self._world[ends], np.reshape([*self._end_sites.values()], (-1, 3)))
        self.bones, self.warnings = find_bones(
            skeleton,
            places,
            dict(zip(ends, places[ends] + tips, strict=True)),
            stated or {},
            skins,
        )
        self.axes = body_axes({name: places[bone] for name, bone in self.bones.items()})
        if neutral is not None:
            # Only the bones are animated, so the other joints keep the file's own rotations.
            wanted = {bone: self._world[bone] for bone in self.bones.values()}
            self.neutral = turned_to(self.rest, wanted)
            self._world, places = self._transforms(self.neutral)
        self._positions = quat.rotate(quat.inverse(self.axes), places)  # in our axes
        self.carriers = find_carriers(skeleton, self.bones, self._positions, skins)

        hips = self._positions[self.bones["hips"]]
        leg = np.linalg.norm(self._span("leftUpperLeg", "leftFoot"))
        self.scale = float(leg / np.linalg.norm(_our_span("leftUpperLeg", "leftFoot")))
        # A rig that is not drawn standing on the floor is given our hips' height.
        floor = self._positions[self.bones["leftFoot"], 1] / leg
        on_floor = 0.9 < hips[1] / leg < 1.5 or -0.05 < floor < 0.6
        self._standing = hips if on_floor else T_POSE[0] * self.scale
        if neutral is not None:  # Its hips may be crouching or leaping, so its feet tell the floor.
            ankle = self._positions[self.bones["leftFoot"], 1]
            toes = self._positions[self.bones.get("leftToes", self.bones["leftFoot"]), 1]
            sole = min(toes - 0.02 * leg, ankle - 0.1 * leg)
            self._standing = np.array([self._standing[0], hips[1] - sole, self._standing[2]])

        self._ours = [JOINT[name] for name in self.bones]
        # For each joint, the place in `bones` of the one that it moves with, or -1 if it is still.
        self._slots = np.full(len(skeleton.joints), -1)
        slots = {bone: slot for slot, bone in enumerate(self.bones.values())}
        for joint, parent in enumerate(skeleton.parents):
            moved_by = joint if joint in slots else self.carriers.get(joint, -1)
            self._slots[joint] = slots.get(moved_by, self._slots[parent] if joint else -1)
        self._hinges_known = False
        self._set_turns(self._turns_to_rest())

    def hinged(self, rotations: np.ndarray, translations: np.ndarray) -> "Rig":
        """This rig, with elbows and knees that bend in the planes that these poses show.

        They are local, (frames, joints, 4) and (frames, joints, 3). The hands and feet turn
        as they did.
        """
        some = slice(None, None, len(rotations) // _SAMPLED_POSES + 1)
        world, positions = world_transforms(self.skeleton, rotations[some], translations[some])
        turns = self._turns.copy()
        for name, bend in _HINGED.items():
            middle, last = LIMB_TIPS[name], self._last_twist(name)
            lower = positions[:, self.bones[LIMB_TIPS[middle]]] - positions[:, self.bones[middle]]
            to_rest = quat.multiply(quat.inverse(self.axes), self._world[last])
            lower = quat.rotate(quat.multiply(to_rest, quat.inverse(world[:, last])), lower)
            upper, resting = self._span(name, middle), self._span(middle, LIMB_TIPS[middle])
            lower = without_crook(upper, resting, lower)
            roll = hinge_roll(upper, lower, quat.rotate(turns[JOINT[name]], bend))
            turns[JOINT[name]] = quat.multiply(roll, turns[JOINT[name]])
            if name.endswith("Leg"):  # A forearm can twist to keep its palm, but a shin cannot.
                shin = quat.multiply(roll, turns[JOINT[middle]])
                turns[JOINT[middle]] = _aimed(shin, _our_span(middle, LIMB_TIPS[middle]), resting)
        rig = copy.copy(self)
        rig._hinges_known = True
        rig._set_turns(turns)
        return rig

    def unevenness(self) -> float:
        """How far its neutral pose is from a plain, symmetric stand."""
        return float(unevenness({name: self._positions[bone] for name, bone in self.bones.items()}))

    def moves_with(self) -> np.ndarray:
        """For each joint, the humanoid joint that it moves with, or -1 if it stays still."""
        return np.array([*self._ours, -1])[self._slots]

    def bone_turns(self) -> BoneTurns:
        return self._bone_turns

    def from_humanoid(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Local rotations of `bones` (frames, bones, 4), and the hips' translation (frames, 3).

        The rig's other joints stay at rest. Joints that it lacks fold into their children.
        """
        _, _, before, after = self._bone_turns
        rotations = np.empty((len(motion), len(self.bones), 4), np.float32)
        for first in range(0, len(motion), _BLOCK):
            ours = motion.rotations[first : first + _BLOCK]
            factors = np.concatenate([ours, quat.inverse(ours), np.zeros_like(ours[:, :1])], 1)
            factors[:, -1] = quat.IDENTITY
            local = reduce(quat.multiply, [before, *factors.take(self._paths, 1).swapaxes(0, 1)])
            rotations[first : first + _BLOCK] = quat.normalised(quat.multiply(local, after))
        hips = self.bones["hips"]
        moved = self._hips_places(motion) - self._positions[hips]
        translation = self.skeleton.offsets[hips] + moved @ quat.to_matrices(before[0])
        return rotations, translation.astype(np.float32)

    def moved(self, motion: Motion) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
        """By joint, every local rotation (frames, 4) and translation (frames, 3) that changes.

        That is `from_humanoid`, and the joints in `carriers` besides.
        """
        rotations, hips = self.from_humanoid(motion)
        turns = dict(zip(self.bones.values(), rotations.swapaxes(0, 1), strict=True))
        translations = {self.bones["hips"]: hips}
        if self.carriers and len(motion):
            blocks = [motion[first : first + _BLOCK] for first in range(0, len(motion), _BLOCK)]
            joints = list(dict.fromkeys([self.bones["hips"], *self.carriers]))
            local = np.concatenate([self._carried(block, joints) for block in blocks])
            for joint, values in zip(joints, local.swapaxes(0, 1), strict=True):
                translations[joint] = values[:, 4:]
                turns.setdefault(joint, values[:, :4])
        return turns, translations

    def local_transforms(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """`moved`, for all the joints: (frames, joints, 4) and (frames, joints, 3)."""
        rotations = self.rest.rotations.repeat(len(motion), 0)
        translations = np.tile(self.skeleton.offsets, (len(motion), 1, 1))
        for values, tracks in zip((rotations, translations), self.moved(motion), strict=True):
            for joint, track in tracks.items():
                values[:, joint] = track
        return rotations, translations

    def to_humanoid(self, rotations: np.ndarray, translations: np.ndarray) -> Motion:
        """From all local rotations (frames, joints, 4) and translations (frames, joints, 3).

        Joints that the humanoid lacks, such as twist joints, fold into their neighbours. Unless
        this rig is `hinged`, the frames themselves show its hinges, so give a take whole.
        """
        if not self._hinges_known:
            return self.hinged(rotations, translations).to_humanoid(rotations, translations)
        source, positions = world_transforms(self.skeleton, rotations, translations)
        to_ours = quat.inverse(self._axes_of_motion(positions))

        world = np.empty((len(rotations), len(JOINT), 4), np.float32)
        for joint, name in enumerate(HUMANOID.joints):
            if name not in self.bones:
                world[:, joint] = world[:, HUMANOID.parents[joint]]
                continue
            bone, tip = self.bones[name], LIMB_TIPS.get(name)
            last = self._last_twist(name) if tip else bone
            to_joint = quat.multiply(quat.inverse(self._world[last]), self._rest_turns[joint])
            turned = quat.multiply(to_ours, quat.multiply(source[:, last], to_joint))
            if tip:
                limb = quat.rotate(to_ours, positions[:, self.bones[tip]] - positions[:, bone])
                turned = _aimed(turned, _our_span(name, tip), limb)
            world[:, joint] = turned
        local = quat.multiply(quat.inverse(world[:, list(HUMANOID.parents)]), world)
        local[:, 0] = world[:, 0]
        hips = quat.rotate(to_ours, positions[:, self.bones["hips"]])
        return Motion(local, (T_POSE[0] + (hips - self._standing) / self.scale).astype(np.float32))

    def _transforms(self, pose: Motion) -> tuple[np.ndarray, np.ndarray]:
        world, places = world_transforms(self.skeleton, pose.rotations, self.skeleton.offsets[None])
        return world[0], places[0]

    def _span(self, start: str, end: str) -> np.ndarray:
        return self._positions[self.bones[end]] - self._positions[self.bones[start]]

    def _hips_places(self, motion: Motion) -> np.ndarray:
        """(frames, 3), in our axes."""
        return self._standing + (motion.root - T_POSE[0]) * self.scale

    def _last_twist(self, name: str) -> int:
        """The joint that carries the next bone of a limb: its last twist joint, or the bone."""
        tip = self.bones[LIMB_TIPS[name]]
        return self.bones[name] if tip in self.carriers else self.skeleton.parents[tip]

    def _turns_to_rest(self) -> np.ndarray:
        """(joints, 4): the world rotations that put the humanoid in the rig's neutral pose."""
        turns = np.tile(quat.IDENTITY, (len(JOINT), 1))
        for joint, name in enumerate(HUMANOID.joints[1:], 1):
            if name.endswith("Foot"):
                continue  # flat on the floor, however the legs stand
            turn = turns[HUMANOID.parents[joint]]
            if name in self.bones and (tip := _AIMED.get(name, "")) in self.bones:
                turn = _aimed(turn, _our_span(name, tip), self._span(name, tip))
                if name in _HINGED:
                    lower, bend = self._span(tip, LIMB_TIPS[tip]), quat.rotate(turn, _HINGED[name])
                    turn = quat.multiply(hinge_roll(self._span(name, tip), lower[None], bend), turn)
            elif name.endswith("Hand"):
                turn = self._turn_of_palm(turn, name.removesuffix("Hand"))
            elif name in self.bones and joint in FINGERS:
                ours = HUMANOID.offsets[JOINT[_AIMED.get(name, name)]]
                turn = _aimed(turn, ours, self._tip(self.bones[name]))
            turns[joint] = turn
        return turns

    def _turn_of_palm(self, turn: np.ndarray, side: str) -> np.ndarray:
        """Aim the hand at its middle finger, and roll it until the knuckles line up."""
        knuckles = [side + finger + "Proximal" for finger in ("Index", "Middle", "Ring", "Little")]
        if knuckles[1] not in self.bones:
            return turn
        length = (side + "Hand", knuckles[1])
        turn = _aimed(turn, _our_span(*length), self._span(*length))
        knuckles = [name for name in knuckles if name in self.bones]
        if len(knuckles) < 2:
            return turn
        row = (knuckles[-1], knuckles[0])
        ours, its = (np.cross(span(*length), span(*row)) for span in (_our_span, self._span))
        return _aimed(turn, ours, its)

    def _tip(self, bone: int) -> np.ndarray:
        """From a finger's last bone to its end, in our axes; zero if the rig does not show that."""
        parents = self.skeleton.parents
        if bone in parents:
            return self._positions[parents.index(bone)] - self._positions[bone]
        to_ours = quat.multiply(quat.inverse(self.axes), self._world[bone])
        return quat.rotate(to_ours, self._end_sites.get(bone, np.zeros(3)))

    def _set_turns(self, turns: np.ndarray) -> None:
        """A bone's world rotation is `axes * the humanoid's * after`."""
        self._turns, self._rest_turns = turns, quat.multiply(self.axes, turns)
        bones = list(self.bones.values())
        after = quat.multiply(quat.inverse(self._rest_turns[self._ours]), self._world[bones])
        parents = np.array(self.skeleton.parents)[bones]
        anchors = np.where(parents < 0, -1, self.moves_with()[parents])
        above = np.where(anchors[:, None] < 0, self.axes, self._rest_turns[anchors])
        to_parents = np.where(
            parents[:, None] < 0, quat.IDENTITY, quat.inverse(self._world[parents])
        )
        before = quat.multiply(to_parents, above)
        self._bone_turns = BoneTurns(np.array(self._ours), anchors, before, after)
        self._paths = _paths(self._ours, anchors.tolist())

    def _carried(self, motion: Motion, joints: list[int]) -> np.ndarray:
        """(frames, joints, 7): local rotations and translations that keep each with its carrier."""
        bones, rest = list(self.bones.values()), self._positions
        # How each bone has turned from the neutral pose, and where it is, in our axes.
        # The last row stands for whatever is still.
        turns = np.tile(quat.IDENTITY, (len(motion), len(bones) + 1, 1))
        turns[:, :-1] = quat.multiply(motion.world_rotations(), quat.inverse(self._turns))[
            :, self._ours
        ]
        origins = np.r_[rest[bones], np.zeros((1, 3))]
        places = np.zeros((len(motion), len(bones) + 1, 3))
        places[:, 0] = self._hips_places(motion)

        def placed(joints: np.ndarray | int, slots: np.ndarray | int) -> np.ndarray:
            return places[:, slots] + quat.rotate(turns[:, slots], rest[joints] - origins[slots])

        for slot, bone in enumerate(bones[1:], 1):
            above = self.carriers.get(bone, self.skeleton.parents[bone])
            places[:, slot] = placed(bone, self._slots[above])
        own, parents = np.array(joints), np.array(self.skeleton.parents)[joints]
        world = quat.multiply(quat.inverse(self.axes), self._world)
        to_parent = quat.inverse(quat.multiply(turns[:, self._slots[parents]], world[parents]))
        gaps = placed(own, self._slots[own]) - placed(parents, self._slots[parents])
        turned = quat.multiply(to_parent, quat.multiply(turns[:, self._slots[own]], world[own]))
        local = np.concatenate(
            [quat.normalised(turned), quat.rotate(to_parent, gaps)], 2, dtype="f"
        )
        if parents[0] < 0:  # The hips are the root.
            local[:, 0, 4:] = quat.rotate(self.axes, places[:, 0])
        return local

    def _axes_of_motion(self, positions: np.ndarray) -> np.ndarray:
        """Some files draw the skeleton Z up, then stand it Y up by turning its root."""
        height = positions[:, self.bones["head"]] - positions[:, self.bones["leftFoot"]]
        up, rest_up = nearest_axis(height.mean(0)), quat.rotate(self.axes, np.eye(3)[1])
        if abs(up @ rest_up) > 0.5:
            return self.axes
        return quat.multiply(quat.between(rest_up, up), self.axes)


def _our_span(start: str, end: str) -> np.ndarray:
    return T_POSE[JOINT[end]] - T_POSE[JOINT[start]]


def _aimed(turn: np.ndarray, bone: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Swing `turn` the shortest way that points `bone` along `target`, if that has a length."""
    pointing = quat.rotate(turn, bone)
    target = np.where(np.linalg.norm(target, axis=-1, keepdims=True) > 1e-9, target, pointing)
    # There is no shortest way to the opposite direction, so it goes round by the front.
    opposite = np.vecdot(unit(pointing), unit(target))[..., None] < -0.999999
    target = np.where(opposite, unit(target) + np.array([0, 1e-3, 2e-3], np.float32), target)
    return quat.multiply(quat.between(pointing, target), turn)
