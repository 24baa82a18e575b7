"""Check a mapping's T pose against the robot's own shape.

The T pose alone tells which way each link points. With a wrong one, the controller and its error
figures agree with each other, while the robot's arms point somewhere else.
"""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import mujoco
import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import SIDES

log = logging.getLogger("cospeech.robot")

# Offsets between joints put a limb a little off its line even in a right T pose. A limb that ends
# in a shape, not in a joint, has a vaguer line. Half of either tolerance brings a warning.
_TOLERANCE, _SHAPE_TOLERANCE = 20.0, 30.0  # degrees
_SHORTEST_LIMB = 0.02  # metres
_SHOULDERS = "the line of the shoulders"
_QUARTER_TURN = np.pi / 2
_LEFT = np.array([0.0, 1, 0])


@dataclass(frozen=True)
class _Limb:
    name: str
    body: int
    line: np.ndarray  # a unit vector along the limb, in its body's frame
    wanted: np.ndarray  # where that points in a right T pose
    joints: list[int]  # the driven ones between it and the limb that carries it
    tolerance: float


class TPoseCheck:
    """`links` has each bone's body, `driven` holds joint ids, and `t_pose` is a whole qpos."""

    def __init__(
        self, model: mujoco.MjModel, links: dict[str, int], driven: list[int], t_pose: np.ndarray
    ) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        self._links, self._driven, self._t_pose = links, driven, t_pose
        self._place(t_pose)
        self._elbow_axes: dict[str, np.ndarray] = {}
        self._limbs = list(self._find_limbs())

    def run(self, rest: np.ndarray) -> np.ndarray:
        """Raise ValueError for a wrong T pose, and log a doubtful one. Return its whole qpos.

        `rest` has the driven joints' angles at rest.
        """
        self._square_shoulders()
        errors = [(limb, self._degrees_off(limb, self._t_pose)) for limb in self._limbs]
        doubts = list(self._doubts(rest))
        if off := [f"{limb.name} by {e:.0f}" for limb, e in errors if e > limb.tolerance / 2]:
            message = f"t_pose misses the T pose, in degrees: {', '.join(off)}; {self._cure()}"
            if any(error > limb.tolerance for limb, error in errors):
                raise ValueError(message)
            doubts.append(message)
        for doubt in doubts:
            log.warning("robot: check the mapping: %s", doubt)
        return self._t_pose

    def _square_shoulders(self) -> None:
        """The waist may be held turned, but in the T pose it faces forwards."""
        for limb in self._limbs:
            if limb.name == _SHOULDERS:
                held = np.setdiff1d(self._joints_above(limb.body), self._driven).astype(int)
                places, unturned = self._model.jnt_qposadr[held], self._t_pose.copy()
                unturned[places] = self._model.qpos0[places]
                if self._degrees_off(limb, unturned) + 1 < self._degrees_off(limb, self._t_pose):
                    self._t_pose = unturned

    def _doubts(self, rest: np.ndarray) -> Iterator[str]:
        """Signs of a wrong turn of a link that has no line to measure. Each may be intended."""
        resting = self._t_pose.copy()
        resting[self._model.jnt_qposadr[self._driven]] = rest
        at_rest = self._place(resting).xquat.copy()
        in_t_pose = self._place(self._t_pose).xquat
        for bone, body in self._links.items():
            turn = 2 * _degrees(abs(at_rest[body] @ in_t_pose[body]))
            if not bone.startswith(SIDES) and turn > _TOLERANCE / 2:
                yield (
                    f"t_pose turns {bone} {turn:.0f} degrees from rest; "
                    "in the T pose it should be upright and face +X"
                )
        for side, axis in self._elbow_axes.items():
            if side + "Hand" in self._links and (roll := _degrees(abs(axis[2]))) > _TOLERANCE:
                yield (
                    f"t_pose rolls {side}UpperArm {roll:.0f} degrees; in the T pose the elbow "
                    "should bend forwards, with the palm down"
                )

    def _cure(self) -> str:
        mended = self._t_pose
        for limb in self._limbs:
            right = (
                angles
                for angles in self._attempts(limb, mended)
                if self._degrees_off(limb, angles) <= limb.tolerance / 2
            )
            if (found := next(right, None)) is None:
                return (
                    f"no angles of the driven joints put {limb.name} right, so check [links] and "
                    "[held], and that the robot stands along +Z and faces +X"
                )
            mended = found
        changes = [
            f"{joint.name} = {round(mended[joint.qposadr[0]], 4) + 0:g}"
            for joint in map(self._model.joint, self._driven)
            if mended[joint.qposadr[0]] != self._t_pose[joint.qposadr[0]]
        ]
        return f"set t_pose of {', '.join(changes)}"

    def _attempts(self, limb: _Limb, qpos: np.ndarray) -> Iterator[np.ndarray]:
        """Ways to aim a limb, with the fewest changed joints first."""
        yield qpos
        for count in (1, 2, 3):
            for joints in itertools.combinations(limb.joints, count):
                aimed = qpos.copy()
                for joint in joints * count**2:  # Each turn moves the others' best angles.
                    aimed[self._model.jnt_qposadr[joint]] = self._best_angle(limb, joint, aimed)
                # Robots are mostly built square, so a near quarter turn is the likelier answer.
                square = np.round(aimed / _QUARTER_TURN) * _QUARTER_TURN
                yield np.where(aimed != qpos, square, qpos)
                yield aimed

    def _best_angle(self, limb: _Limb, joint: int, qpos: np.ndarray) -> float:
        """The angle of one joint that brings the limb nearest to its line in the T pose."""
        line, axis = self._line(limb, qpos), self._data.xaxis[joint]
        sine = axis @ np.cross(line, limb.wanted)
        cosine = line @ limb.wanted - (axis @ line) * (axis @ limb.wanted)
        angle = qpos[self._model.jnt_qposadr[joint]]
        if np.hypot(sine, cosine) < 0.2:  # This joint mostly rolls the limb.
            return angle
        middle = self._model.jnt_range[joint].mean()
        return middle + (angle + np.arctan2(sine, cosine) - middle + np.pi) % (2 * np.pi) - np.pi

    def _find_limbs(self) -> Iterator[_Limb]:
        """From the trunk outwards, so that each is mended after those that carry it."""
        links, anchors = self._links, self._data.xanchor
        left, right = (self._joints_above(links[side + "LowerArm"]) for side in SIDES)
        waist = [joint for joint in left if joint in right]
        if min(len(left), len(right)) > len(waist):
            trunk = self._model.jnt_bodyid[waist[-1]] if waist else 0
            across = anchors[left[len(waist)]] - anchors[right[len(waist)]]
            yield from self._limb(_SHOULDERS, trunk, across, _LEFT, waist)
        for side, outwards in zip(SIDES, (_LEFT, -_LEFT), strict=True):
            upper, lower = links[side + "UpperArm"], links[side + "LowerArm"]
            shoulder = [joint for joint in self._joints_above(upper) if joint not in waist]
            elbow = [joint for joint in self._joints_above(lower) if joint not in shoulder + waist]
            wrists = [
                joint
                for joint in self._joints_below(lower)
                if self._bending([joint], self._centre(self._model.jnt_bodyid[joint]))
            ]
            end = anchors[wrists[0]] if wrists else self._centre(lower)
            if not (elbows := self._bending(elbow, end) or elbow):
                continue
            self._elbow_axes[side] = self._data.xaxis[elbows[-1]].copy()
            middle = anchors[elbows[-1]]
            if shoulders := self._bending(shoulder, middle):
                line = middle - anchors[shoulders[-1]]
                yield from self._limb(side + "UpperArm", upper, line, outwards, shoulder)
            yield from self._limb(
                side + "LowerArm", lower, end - middle, outwards, elbow, vague=not wrists
            )
            if (hand := links.get(side + "Hand")) is not None:
                wrist = [joint for joint in self._joints_above(hand) if joint in wrists]
                if wrist:
                    line = self._centre(hand) - anchors[wrist[-1]]
                    yield from self._limb(side + "Hand", hand, line, outwards, wrist, vague=True)

    def _limb(
        self,
        name: str,
        body: int,
        line: np.ndarray,
        wanted: np.ndarray,
        joints: list[int],
        vague: bool = False,
    ) -> Iterator[_Limb]:
        """The limb, unless it is too short to have a direction."""
        if np.linalg.norm(line) > _SHORTEST_LIMB:
            own_line = quat.normalised(line) @ self._data.xmat[body].reshape(3, 3)
            driven = [joint for joint in joints if joint in self._driven]
            tolerance = _SHAPE_TOLERANCE if vague else _TOLERANCE
            yield _Limb(name, body, own_line, wanted, driven, tolerance)

    def _bending(self, joints: list[int], point: np.ndarray) -> list[int]:
        """Those of `joints` that swing `point` about, rather than roll it in place."""
        levers = point - self._data.xanchor[joints]
        across = np.linalg.norm(np.cross(self._data.xaxis[joints], levers), axis=1)
        swings = across > np.sin(np.pi / 4) * np.linalg.norm(levers, axis=1) + 1e-6
        return list(itertools.compress(joints, swings))

    def _centre(self, body: int) -> np.ndarray:
        """The middle of the shapes on a body and beyond it, each weighted by its size."""
        model = self._model
        geoms = [g for g in range(model.ngeom) if body in self._chain(model.geom_bodyid[g])]
        if not geoms:
            return self._data.xpos[body]
        return np.average(
            self._data.geom_xpos[geoms], 0, model.geom_aabb[geoms, 3:].prod(1) + 1e-12
        )

    def _chain(self, body: int) -> list[int]:
        """A body and all that carry it."""
        return [body, *self._chain(self._model.body_parentid[body])] if body else []

    def _joints_above(self, body: int) -> list[int]:
        """The joints that move a body, from the root outwards."""
        return np.flatnonzero(np.isin(self._model.jnt_bodyid, self._chain(body))).tolist()

    def _joints_below(self, body: int) -> list[int]:
        owners = enumerate(self._model.jnt_bodyid)
        return [joint for joint, owner in owners if body in self._chain(owner)[1:]]

    def _place(self, qpos: np.ndarray) -> mujoco.MjData:
        self._data.qpos = qpos
        mujoco.mj_kinematics(self._model, self._data)
        return self._data

    def _line(self, limb: _Limb, qpos: np.ndarray) -> np.ndarray:
        return self._place(qpos).xmat[limb.body].reshape(3, 3) @ limb.line

    def _degrees_off(self, limb: _Limb, qpos: np.ndarray) -> float:
        return _degrees(self._line(limb, qpos) @ limb.wanted)


def _degrees(cosine: float) -> float:
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))
