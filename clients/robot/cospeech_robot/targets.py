"""Where a pose of the humanoid wants the robot's links."""

import mujoco
import numpy as np

from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech_robot.robot import Robot

_TO_ROBOT = [3, 2, 0, 1]  # x y z w in the stream's axes -> MuJoCo's w x y z, +X forward, +Z up


class Targets:
    def __init__(self, robot: Robot) -> None:
        data = mujoco.MjData(robot.model)
        data.qpos = robot.t_pose_qpos
        mujoco.mj_kinematics(robot.model, data)
        bodies = list(robot.links.values())
        self._bones = [JOINT[bone] for bone in robot.links]
        self._in_t_pose = data.xquat[bodies]
        # (links, 3): in each link's own frame, where its bone points.
        self.axes = np.array(
            [_direction(bone) @ data.xmat[body].reshape(3, 3) for bone, body in robot.links.items()]
        )

    def of(self, rotations: np.ndarray) -> np.ndarray:
        """A pose's (joints, 4) -> the links' (links, 4) w x y z in the world.

        The robot's feet stay where they are, so the hips' heading is taken out.
        """
        local = np.ascontiguousarray(rotations[:, _TO_ROBOT], float)
        w, _, _, z = local[0]
        unturned = quat.normalised(np.array([w, 0, 0, -z]))
        wanted = self._in_t_pose.copy()
        for link, joint in zip(wanted, self._bones, strict=True):
            while joint >= 0:
                mujoco.mju_mulQuat(link, local[joint], link)
                joint = HUMANOID.parents[joint]
            mujoco.mju_mulQuat(link, unturned, link)
        return wanted


def _direction(bone: str) -> np.ndarray:
    """In the T pose, arms point sideways and the trunk points up."""
    sideways = bone.startswith("left") - bone.startswith("right")
    return np.array([0, sideways, not sideways], float)
