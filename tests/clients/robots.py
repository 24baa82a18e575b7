"""Small robots, poses for them, and checks that do not rely on the controller's own."""

from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from cospeech.pose.humanoid import HUMANOID, JOINT, joints_named
from cospeech.pose.motion import Motion

TOY, TOY_MAPPING = (Path(__file__).parent / f"robot/toy.{kind}" for kind in ("urdf", "toml"))
COMMAND = ["robot", str(TOY), "--mapping", str(TOY_MAPPING)]
RATE = 100


def stick_h1(path, hands=False):
    """Write a URDF with the names, places, axes and ranges of the H1's upper joints."""

    def link(name, centre="0 0 0", size="0.04 0.04 0.04"):
        shape = f'<origin xyz="{centre}"/><geometry><box size="{size}"/></geometry>'
        return f'<link name="{name}"><visual>{shape}</visual></link>'

    def joint(name, parent, place, axis, limits, tilt=0):
        return (
            f'<joint name="{name}_joint" type="revolute"><parent link="{parent}"/>'
            f'<child link="{name}_link"/><origin xyz="{place}" rpy="{tilt} 0 0"/>'
            f'<axis xyz="{axis}"/><limit lower="{min(limits)}" upper="{max(limits)}"/></joint>'
        )

    parts = [link("pelvis", "0 0 -0.1", "0.14 0.3 0.16")]
    parts += [link("torso_link", "0 0 0.3", "0.16 0.22 0.44")]
    parts += [joint("torso", "pelvis", "0 0 0", "0 0 1", (-2.35, 2.35))]
    for side, s in (("left", 1), ("right", -1)):
        chain = [
            ("shoulder_pitch", f"0.0055 {0.155 * s} 0.43", "0 1 0", (-2.87, 2.87), 0.436 * s),
            (
                "shoulder_roll",
                f"-0.0055 {0.057 * s} -0.017",
                "1 0 0",
                (-0.34 * s, 3.11 * s),
                -0.436 * s,
            ),
            ("shoulder_yaw", "0 0 -0.134", "0 0 1", (-1.3 * s, 4.45 * s)),
            ("elbow", "0.0185 0 -0.198", "0 1 0", (-1.25, 2.61)),
            ("hand", "0.26 0 -0.0185", "1 0 0", (-3.05, 3.05)),
        ]
        shapes = {
            "shoulder_yaw": ("0 0 -0.08", "0.06 0.06 0.16"),
            "elbow": ("0.14 0 -0.0185", "0.24 0.05 0.05"),
            "hand": ("0.1 0 0", "0.18 0.04 0.09"),
        }
        parent = "torso_link"
        for name, *facts in chain if hands else chain[:-1]:
            parts += [link(f"{side}_{name}_link", *shapes.get(name, ()))]
            parts += [joint(f"{side}_{name}", parent, *facts)]
            parent = f"{side}_{name}_link"
    path.write_text(f'<robot name="h1">{"".join(parts)}</robot>')
    return path


def held(frames, **degrees):
    """A pose from joints' turns about X, then Y, then Z."""
    angles = np.zeros((len(JOINT), 3))
    angles[[JOINT[joint] for joint in degrees]] = list(degrees.values())
    rotations = Rotation.from_euler("xyz", angles, degrees=True).as_quat()
    return Motion(np.tile(rotations, (frames, 1, 1)), np.tile(HUMANOID.offsets[0], (frames, 1)))


def gesture(frames, **more):
    left = {"leftUpperArm": (-30, -20, -45), "leftLowerArm": (0, -80, 0), "leftHand": (20, 0, 15)}
    right = {"rightUpperArm": (10, 35, 60), "rightLowerArm": (0, 35, 0), "rightHand": (0, 15, 10)}
    return held(frames, chest=(0, 12, 0), **left, **right, **more)


def flailing(seconds, seed):
    """Arms that swing fast through the body and each other."""
    rng, joints = np.random.default_rng(seed), joints_named("Arm", "Hand", "chest")
    phases = rng.uniform(1, 4, (len(joints), 3)) * np.arange(30 * seconds)[:, None, None] / 30
    turns = Rotation.from_rotvec(0.8 * np.sin(phases + rng.uniform(0, 7, (len(joints), 3))))
    motion = held(30 * seconds, leftUpperArm=(0, -70, -70), rightUpperArm=(0, 70, 70))
    motion.rotations[:, joints] = (
        Rotation.from_quat(motion.rotations[:, joints]) * turns
    ).as_quat()
    return motion


def drive(controller, poses):
    """One frame's steps for each pose; None is a frame that does not come."""
    steps = []
    for frame, pose in enumerate(poses):
        if pose is not None:
            controller.offer(pose)
        while len(steps) < (frame + 1) * controller.rate / 30:
            steps.append(list(controller.step().values()))
    return np.array(steps)


def contacts(robot, angles):
    """The pairs of bodies that MuJoCo's own collision detection finds touching."""
    data = robot.place(mujoco.MjData(robot.model), angles)
    mujoco.mj_collision(robot.model, data)
    pairs = robot.model.geom_bodyid[data.contact.geom].tolist()
    return {tuple(pair) for pair in pairs if 0 not in pair}  # 0 holds the floor


def assert_safe(robot, angles, rate=RATE):
    """`angles` starts from standing still."""
    velocities = np.diff(angles, axis=0, prepend=angles[:1]) * rate
    assert ((robot.lower - 1e-9 <= angles) & (angles <= robot.upper + 1e-9)).all()
    assert (np.abs(velocities) <= robot.velocity + 1e-6).all()
    assert (np.abs(np.diff(velocities, axis=0)) * rate <= robot.acceleration + 1e-6).all()
    by_design = contacts(robot, robot.rest)
    assert not any(contacts(robot, step) - by_design for step in angles)
