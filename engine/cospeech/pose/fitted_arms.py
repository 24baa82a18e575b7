"""An avatar's two arms, as the body fit moves them.

Vectors are (agents, frames, 2, 3), for the left arm and the right, in the world's axes.
"""

import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import MIRROR, solve_arm, unit
from cospeech.pose.build import Build, Posed
from cospeech.pose.humanoid import JOINT, SIDES

COLLAR_BONES = np.array([JOINT[side + "Shoulder"] for side in SIDES])
ARM_JOINTS = COLLAR_BONES[:, None] + (1, 2, 3)  # the upper arms, forearms and hands
SIGNS = np.array([[1], [-1]], np.float32)  # of X, along each arm
_FLIP = np.array([[1, 1, 1], [-1, 1, 1]], np.float32)[:, None]  # makes a right arm a left one
_TO_SIDES = np.stack([np.ones(4), MIRROR])[:, None]
# Shares of the arm's length. An elbow would snap through its last degrees, so the fit opens it
# freely only up to the first, and never past the second.
_EASY_REACH, _FURTHEST_REACH = 0.88, 0.98
_ELBOW_LEVER = 0.15  # An elbow that is pushed this many metres swings round by 45 degrees.


class Arms:
    """`rotations` are the humanoid's, and `collar_bones` the axes that they give those joints."""

    def __init__(
        self, rotations: np.ndarray, collar_bones: np.ndarray, avatar: Posed, builds: Build
    ) -> None:
        self._shoulders, self.wrists = (avatar.joints.take(ARM_JOINTS[:, at], 2) for at in (0, 2))
        self._hinges = avatar.axes.take(ARM_JOINTS[:, 0], 2)[..., 1, :] * SIGNS
        self._hands, self._collar_bones = avatar.axes.take(ARM_JOINTS[:, 2], 2), collar_bones
        bones = np.abs(builds.offsets[..., 0].take(ARM_JOINTS[:, 1:], 1))[:, None]
        self._bones = bones.repeat(rotations.shape[1], 1)
        self._upper, self._lower = bones[..., :1], bones[..., 1:]
        length = self._upper + self._lower
        self._easy = np.maximum(_length(self.wrists - self._shoulders), _EASY_REACH * length)
        self._furthest = np.maximum(_FURTHEST_REACH * length, self._easy + 1e-6)
        # The solver gives a slightly different arm even for the present goals. That difference is
        # put back into each later result.
        solved = self._solved(self.wrists, 0 * self.wrists)
        self._difference = quat.multiply(quat.inverse(solved), rotations[:, :, ARM_JOINTS])

    def within_reach(self, wrists: np.ndarray) -> np.ndarray:
        return self._shoulders + limited(wrists - self._shoulders, self._easy, self._furthest)

    def elbows(self, wrists: np.ndarray, swing: np.ndarray) -> np.ndarray:
        """Where they are with the wrists there, if they have been pushed by `swing`."""
        distance = _length(wrists - self._shoulders)
        along = (wrists - self._shoulders) / distance
        ahead = (distance + (self._upper**2 - self._lower**2) / distance) / 2
        aside = np.sqrt(np.maximum(self._upper**2 - ahead**2, 0))
        return self._shoulders + ahead * along + aside * self._poles(along, swing)

    def rotations(self, wrists: np.ndarray, swing: np.ndarray) -> np.ndarray:
        """(..., 2, 3, 4) of `ARM_JOINTS`. Each hand keeps its direction, if the wrist can."""
        return quat.multiply(self._solved(wrists, swing), self._difference)

    def turn_hands(self, wrists: np.ndarray) -> np.ndarray:
        """Turn each hand as far as its wrist's range forces it to, with the wrists there.

        Returns the turn (..., 2, 3, 3), which acts on rows.
        """
        arm = quat.to_matrices(self.rotations(wrists, 0 * wrists))
        before = self._hands
        self._hands = arm[..., 2, :, :] @ arm[..., 1, :, :] @ arm[..., 0, :, :] @ self._collar_bones
        return (before.mT @ self._hands).astype(np.float32)

    def _poles(self, along: np.ndarray, swing: np.ndarray) -> np.ndarray:
        """Where each elbow sticks out, across the line from the shoulder to the wrist."""
        poles = quat.cross(self._hinges, along) + swing / _ELBOW_LEVER
        return unit(poles - along * np.vecdot(poles, along)[..., None])

    def _solved(self, wrists: np.ndarray, swing: np.ndarray) -> np.ndarray:
        goals = np.empty((*wrists.shape[:-1], 4, 3))
        goals[..., 0, :] = reach = wrists - self._shoulders
        goals[..., 1, :] = self._hands[..., 0, :] * SIGNS
        goals[..., 2, :] = -self._hands[..., 1, :]
        goals[..., 3, :] = self._poles(unit(reach), swing)
        goals = goals @ self._collar_bones.mT * _FLIP
        reach, fingers, palm, elbow = (goals[..., row, :] for row in range(4))
        return solve_arm(reach, fingers, palm, elbow, self._bones) * _TO_SIDES


def limited(vectors: np.ndarray, easy: np.ndarray | float, most: np.ndarray | float) -> np.ndarray:
    """Those that are longer than `easy` are shortened, smoothly, so that none passes `most`."""
    lengths = _length(vectors)
    excess, spare = np.maximum(lengths - easy, 0), most - easy
    return vectors * (1 - (excess - spare * np.tanh(excess / spare)) / lengths)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
