"""Poses in, joint angles out. Time is counted in steps, so it runs alike live and offline."""

import logging
from collections.abc import Iterator, Mapping

import mink
import mujoco
import numpy as np

from cospeech.errors import UserError
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech_client import Pose
from cospeech_client.wire import FPS
from cospeech_robot.limiter import Limiter
from cospeech_robot.robot import Robot
from cospeech_robot.targets import Targets

log = logging.getLogger("cospeech.robot")

STALE_AFTER = 0.25  # seconds without a pose
DISTRUST_FOR = 1.0  # seconds after a bad pose
_LARGEST_JUMP = np.radians(90)  # of a link, from one pose to the next
_RAMP = 1.5  # seconds over which the speed limit rises, on setting off
_FOLLOW_TIME, _REST_TIME = 0.06, 0.3  # seconds: time constants
_RESTING_SPEED = 0.25  # of the velocity limits
_POSTURE_COST = 0.03  # settles what the pose leaves open, such as the twist of a straight arm
_DAMPING = 0.005
_LONGEST_WAY_TO_REST = 10.0  # seconds


class Controller:
    """Call `step` `rate` times a second, and `offer` with each pose as it arrives.

    `start` is the robot's present angles by name; without it, the robot must stand at rest.
    """

    def __init__(
        self, robot: Robot, rate: float = 100, start: Mapping[str, float] | None = None
    ) -> None:
        if not FPS <= rate <= 1000:
            raise UserError(f"a rate of {rate:g} is out of range; give {FPS} to 1000 a second")
        self.robot, self.rate = robot, rate
        self.limiter = Limiter(robot, rate, robot.rest if start is None else _angles(robot, start))
        self._targets = Targets(robot)
        self._configuration = mink.Configuration(robot.model, robot.standing)
        self._tasks = [
            _task(bone, body, axis)
            for (bone, body), axis in zip(robot.links.items(), self._targets.axes, strict=True)
        ]
        self._previous = self._latest = np.empty(0)  # the links' targets
        self._now = self._set_off = self._trusted_from = 0.0
        self._arrival = -np.inf
        self.following = False

    @property
    def at_rest(self) -> bool:
        away = np.abs(self.limiter.angles - self.robot.rest).max()
        return away < 0.005 and np.abs(self.limiter.velocities).max() < 0.02

    def offer(self, pose: Pose | np.ndarray) -> None:
        """Take a pose, or just its (joints, 4) rotations. A bad one sends the robot to rest."""
        rotations = pose.rotations if isinstance(pose, Pose) else np.asarray(pose)
        if rotations.shape != (len(JOINT), 4):
            return self.reject("it is not the humanoid's")
        if not (np.abs(np.linalg.norm(rotations, axis=1) - 1) < 0.01).all():
            return self.reject("its rotations are not unit quaternions")
        if np.hypot(rotations[0, 1], rotations[0, 3]) < 0.5:
            return self.reject("it is upside down")
        wanted = self._targets.of(rotations)
        fresh = self._now - self._arrival <= STALE_AFTER
        previous = self._latest if fresh else wanted
        cosines = np.einsum("ij,ij->i", wanted, previous)
        if np.abs(cosines).min() < np.cos(_LARGEST_JUMP / 2):
            return self.reject("it jumps")
        self._previous, self._latest = previous * np.sign(cosines)[:, None], wanted
        self._arrival = self._now

    def reject(self, reason: str) -> None:
        """Go to rest until the stream has been sound for a while."""
        if self._now >= self._trusted_from:
            log.warning("robot: refused a pose: %s", reason)
        self._trusted_from, self._arrival = self._now + DISTRUST_FOR, -np.inf

    def step(self) -> dict[str, float]:
        """The next angle of each driven joint, in radians."""
        robot, limiter = self.robot, self.limiter
        following = self._now - self._arrival <= STALE_AFTER and self._now >= self._trusted_from
        if following != self.following:
            log.info("robot: following" if following else "robot: easing to rest")
            self.following, self._set_off = following, self._now
        self._now += 1 / self.rate
        speeds = robot.velocity * min(1, (self._now - self._set_off) / _RAMP)
        identity, from_rest = np.eye(len(speeds)), limiter.angles - robot.rest
        if following:
            hessian, gradient = self._tracking_objective()
            hessian += (_POSTURE_COST**2 + _DAMPING) * identity
            gradient += _POSTURE_COST**2 * from_rest
            limiter.step(hessian, gradient / (_FOLLOW_TIME * self.rate), speeds)
        else:
            limiter.step(identity, from_rest / (_REST_TIME * self.rate), speeds * _RESTING_SPEED)
        return dict(zip(robot.joints, limiter.angles.tolist(), strict=True))

    def steps_to_rest(self) -> Iterator[dict[str, float]]:
        """In place of `step`, once no more poses will be offered: the steps that end at rest."""
        for _ in range(round(_LONGEST_WAY_TO_REST * self.rate)):
            if self.at_rest and not self.following:
                return
            yield self.step()
        log.warning("robot: its own body blocks the way to rest; it is holding still")

    def _tracking_objective(self) -> tuple[np.ndarray, np.ndarray]:
        # Glide from the previous pose to the latest, aiming ahead by the lag of following.
        frames = (self._now - self._arrival) * FPS
        share = min(frames, 1) + _FOLLOW_TIME * FPS if frames < 2 else 1
        wanted = quat.normalised(self._previous + share * (self._latest - self._previous))
        for task, wxyz, axis in zip(self._tasks, wanted, self._targets.axes, strict=True):
            if isinstance(task, mink.AxisAlignTask):
                mujoco.mju_rotVecQuat(direction := np.empty(3), axis, wxyz)
                task.set_target(direction)
            else:
                task.set_target(mink.SE3(np.concatenate([wxyz, np.zeros(3)])))
        self._configuration.data.qpos[self.robot.addresses] = self.limiter.angles
        self._configuration.update()
        problem = mink.build_ik(self._configuration, self._tasks, 1 / self.rate, limits=[])
        dofs = self.robot.dofs
        return problem.P[np.ix_(dofs, dofs)], problem.q[dofs]


def _task(bone: str, body: int, axis: np.ndarray) -> mink.AxisAlignTask | mink.FrameTask:
    """Arms match direction alone. Hands give way to them, and they give way to the trunk."""
    if bone.endswith("Arm"):
        return mink.AxisAlignTask(body, "body", axis, cost=1)
    return mink.FrameTask(body, "body", 0, orientation_cost=0.2 if bone.endswith("Hand") else 2)


def _angles(robot: Robot, named: Mapping[str, float]) -> np.ndarray:
    angles = np.array([named.get(joint, np.nan) for joint in robot.joints], float)
    # Encoders read a little past the stops; much more is a mistake, such as degrees.
    bounds = robot.model.jnt_range[robot.model.dof_jntid[robot.dofs]]
    beyond = (np.abs(angles - np.clip(angles, *bounds.T)) > 0.1) & (bounds[:, 0] < bounds[:, 1])
    if unknown := np.array(robot.joints)[~np.isfinite(angles) | beyond].tolist():
        raise UserError(
            f"the present pose lacks a sound angle for {', '.join(unknown)}; give radians"
        )
    return angles
