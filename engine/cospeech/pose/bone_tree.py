"""A rig's joints as the search for its bones sees them."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from cospeech.pose.bone_names import ARM, FINGER_BONES, LEG, Hint, hint_of
from cospeech.pose.humanoid import SIDES
from cospeech_client.wire import Skeleton

STATED = 100.0  # the certainty of a bone that a bone map or a VRM file states
SIGNS = dict(zip(SIDES, (1, -1), strict=True))
_FINGER_PARTS = {
    bone: (finger, number)
    for finger, bones in FINGER_BONES.items()
    for number, bone in enumerate(bones, 1)
}
_TIP = Hint({}, 0, True, None)


class BoneTree:
    """The joints at rest, with `tips` after them as further leaves that cannot be bones.

    Where names show that a limb is cut, as when a foot hangs from an IK target, `parents` joins it
    up again. `skins` holds the joints that each mesh follows.
    """

    def __init__(
        self,
        skeleton: Skeleton,
        places: np.ndarray,
        tips: Mapping[int, np.ndarray],
        stated: Mapping[str, int],
        skins: Sequence[Collection[int]],
    ) -> None:
        self.count = len(skeleton.joints)
        self.places = np.array([*places, *tips.values()], float)  # (joints and tips, 3)
        self._points = self.places.tolist()
        self.parents = [*skeleton.parents, *tips]
        self.hints = [*map(hint_of, skeleton.joints), *[_TIP] * len(tips)]
        followed = {joint for skin in skins for joint in skin}
        for joint in {j for skin in skins if len(skin) == 1 for j in skin} - set(self.parents):
            if not skeleton.joints[joint]:  # It is a rigid mesh, which follows its parent.
                self.hints[joint] = _TIP
                followed.add(self.parents[joint])
        for name, joint in stated.items():
            side = next((side for side in SIDES if name.startswith(side)), "")
            part, number = _FINGER_PARTS.get(part := name.removeprefix(side), (part, None))
            self.hints[joint] = Hint({part: STATED}, SIGNS.get(side, 0), False, number)
        self.skinned = np.zeros(len(self.parents), bool)
        # Without a whole body's mesh, Rigify's names tell, or else every joint may be skinned.
        guesses = [joint for joint, name in enumerate(skeleton.joints) if name.startswith("DEF-")]
        lists = (list(followed), guesses)
        self.skinned[next((each for each in lists if len(each) > 12), slice(self.count))] = True
        self._measure()
        self._mark_controls(stated.values())
        for sign in SIGNS.values():
            for limb in (("Shoulder", *ARM), (*LEG, "Toes")):
                for upper, lower in pairwise(limb):
                    self._mend(self.named(upper, sign), self.named(lower, sign))

    def _measure(self) -> None:
        size = len(self.parents)
        self.children: list[list[int]] = [[] for _ in range(size)]
        for joint, parent in enumerate(self.parents[1:], 1):
            self.children[parent].append(joint)
        steps = np.linalg.norm(self.places - self.places[[0, *self.parents[1:]]], axis=1).tolist()
        self._order, waiting, walked = [], [0], [0.0] * size
        while waiting:
            self._order.append(joint := waiting.pop())
            waiting += reversed(self.children[joint])
            walked[joint] = walked[self.parents[joint]] + steps[joint]
        sizes, farthest, used = [1] * size, list(range(size)), self.skinned.tolist()
        for joint in self._order[:0:-1]:
            parent = self.parents[joint]
            sizes[parent] += sizes[joint]
            used[parent] |= used[joint]
            if walked[farthest[joint]] > walked[farthest[parent]]:
                farthest[parent] = farthest[joint]
        self.walked = np.array(walked)  # the length of the path from the root
        self.sizes = np.array(sizes)  # how many joints each one moves, itself included
        self.farthest = np.array(farthest)  # the end of the longest path down from each
        self.used = np.array(used)  # whether turning it moves any skin
        self._ranks = np.argsort(self._order)

    def moves(self, upper: np.ndarray | int, lower: np.ndarray | int) -> np.ndarray:
        """Whether `lower` is `upper` or hangs from it. It broadcasts."""
        gap = self._ranks[lower] - self._ranks[upper]
        return (gap >= 0) & (gap < self.sizes[upper])

    def below(self, joint: int) -> list[int]:
        """Parents come before their children."""
        return self._order[self._ranks[joint] + 1 : self._ranks[joint] + self.sizes[joint]]

    def path(self, joint: int) -> list[int]:
        """From the root down to the joint."""
        chain = [joint]
        while (joint := self.parents[joint]) >= 0:
            chain.append(joint)
        return chain[::-1]

    def distance(self, start: int, end: int) -> float:
        return math.dist(self._points[start], self._points[end])

    def named(self, part: str, side: int = 0) -> list[int]:
        """The joints whose names mean this part, the likeliest first, without mere controls."""
        sure = {
            joint: hint.parts[part]
            for joint, hint in enumerate(self.hints)
            if part in hint.parts and hint.side == side and not hint.helper
        }
        stated = [joint for joint in sure if sure[joint] == STATED]
        joints = stated or [joint for joint in sure if self.used[joint]]
        return sorted(joints, key=lambda joint: (-sure[joint], self.hints[joint].number or 0))

    def votes(self, part: str, joints: Iterable[int]) -> np.ndarray:
        """How far each joint's name and skin speak for its being this part."""
        joints = list(joints)
        by_name = [
            -0.7 if hint.helper else hint.parts.get(part, -0.4 if hint.parts else 0)
            for hint in map(self.hints.__getitem__, joints)
        ]
        return np.array(by_name) + 1.5 * (self.used[joints] - 1.0) + 0.1 * self.skinned[joints]

    def hang(self, joint: int, parent: int) -> None:
        if not self.moves(joint, parent) and not self.moves(parent, joint):
            self.parents[joint] = parent
            self._measure()

    def _mark_controls(self, stated: Collection[int]) -> None:
        """A joint without skin, that sits on a skinned joint of another branch, is its control."""
        skinned = np.flatnonzero(self.skinned)
        bare = np.flatnonzero(self.used & ~self.skinned)
        near = 1e-4 * np.ptp(self.places[skinned])
        sits = np.abs(self.places[bare, None] - self.places[skinned]).max(2) < near
        related = self.moves(bare[:, None], skinned) | self.moves(skinned, bare[:, None])
        for joint in {*bare[sits.any(1) & ~(sits & related).any(1)].tolist()} - {*stated}:
            self.hints[joint] = self.hints[joint]._replace(helper=True)

    def _mend(self, uppers: list[int], lowers: list[int]) -> None:
        """If the upper part stops short of the lower one, hang that from it."""
        lowers = [joint for joint in lowers if joint not in uppers[:1]]  # A word may mean either.
        if not uppers or not lowers:
            return
        if (self.moves(np.c_[uppers], np.array(lowers)) & (np.c_[uppers] != lowers)).any():
            return
        last = [uppers[0], *(joint for joint in self.below(uppers[0]) if joint in uppers)][-1]
        stated = STATED in self.hints[lowers[0]].parts.values()
        if stated or sum(not self.hints[joint].helper for joint in self.below(last)) < 2:
            self.hang(lowers[0], last)
