"""A robot's description, and the mapping file that ties it to the humanoid."""

import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from cospeech.errors import UserError
from cospeech.pose.humanoid import JOINT, SIDES

UNITREE_G1 = Path(__file__).with_name("unitree_g1.toml")
_REQUIRED_BONES = [side + bone for side in SIDES for bone in ("UpperArm", "LowerArm")]
_SETTINGS = ("velocity", "acceleration", "clearance", "links", "joints")
_JOINT_SETTINGS = ("rest", "t_pose", "range", "velocity", "acceleration")


@dataclass(frozen=True, eq=False)
class Robot:
    """It stands along +Z and faces +X. Arrays hold a value for each driven joint, in radians."""

    model: mujoco.MjModel
    links: dict[str, int]  # the body that follows each humanoid bone
    joints: tuple[str, ...]
    addresses: np.ndarray  # in MuJoCo's qpos
    dofs: np.ndarray  # in MuJoCo's qvel
    standing: np.ndarray  # a whole qpos, which places the joints that are not driven
    rest: np.ndarray
    t_pose: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    velocity: np.ndarray  # a second
    acceleration: np.ndarray  # a second squared
    clearance: float  # metres

    def place(self, data: mujoco.MjData, angles: np.ndarray) -> mujoco.MjData:
        """Move every body and geom in `data` to where `angles` put them."""
        data.qpos = self.standing
        data.qpos[self.addresses] = angles
        mujoco.mj_kinematics(self.model, data)
        return data

    def shapes(self) -> list[int]:
        """Geoms, visual ones included: the G1's hands, for one, have no collision shape."""
        model, distinct = self.model, {}
        for geom in np.flatnonzero(model.geom_type > mujoco.mjtGeom.mjGEOM_HFIELD.value):
            form = [model.geom_bodyid[geom], model.geom_type[geom], *model.geom_size[geom]]
            distinct[(*form, *model.geom_pos[geom], *model.geom_quat[geom])] = int(geom)
        return list(distinct.values())


def load_robot(description: Path, mapping: Path = UNITREE_G1) -> Robot:
    """`description` is a URDF or MJCF file."""
    model = _compile(description)
    try:
        return _apply(tomllib.loads(mapping.read_text("utf-8")), model)
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(
            f"{mapping.name} does not fit {description.name}: {error}; see docs/robot.md"
        ) from error


def _compile(description: Path) -> mujoco.MjModel:
    if description.suffix not in (".urdf", ".xml"):
        raise UserError(f"{description} is not a robot; give a .urdf file, or MJCF as .xml")
    try:
        spec = mujoco.MjSpec.from_file(str(description))
        spec.compiler.discardvisual = spec.compiler.fusestatic = False
        if description.suffix == ".urdf":
            spec.strippath = bool(spec.meshdir)  # a URDF's own paths repeat the folder
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 1  # gives visual meshes a convex hull too
        return spec.compile()
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise UserError(f"cannot load {description} ({cause}); mend that file") from error


def _apply(mapping: dict, model: mujoco.MjModel) -> Robot:
    _require(_SETTINGS, mapping, "it lacks these settings")
    _require(mapping, (*_SETTINGS, "held"), "these settings are unknown")
    links, joints, held = mapping["links"], mapping["joints"], mapping.get("held", {})
    _require(_REQUIRED_BONES, links, "[links] lacks these bones")
    _require(links, JOINT, "the humanoid has no such bones")
    bodies = [model.body(index).name for index in range(model.nbody)]
    hinges = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value)
    _require(links.values(), bodies, "the robot lacks these links")
    _require(joints | held, [model.joint(i).name for i in hinges], "the robot lacks these hinges")
    for name, settings in joints.items():
        _require(settings, _JOINT_SETTINGS, f"these settings of {name} are unknown")

    def column(setting: str, default: object) -> np.ndarray:
        return np.array([joint.get(setting, default) for joint in joints.values()], float)

    ids = [model.joint(name).id for name in joints]
    unlimited = (-np.inf, np.inf)
    built = np.where(model.jnt_limited[ids, None], model.jnt_range[ids], unlimited)
    lower, upper = np.clip(column("range", unlimited).T, *built.T)
    standing = model.qpos0.copy()
    for name, angle in held.items():
        standing[model.joint(name).qposadr] = angle
    robot = Robot(
        model=model,
        links={bone: bodies.index(body) for bone, body in links.items()},
        joints=tuple(joints),
        addresses=model.jnt_qposadr[ids],
        dofs=model.jnt_dofadr[ids],
        standing=standing,
        rest=column("rest", 0),
        t_pose=column("t_pose", 0),
        lower=lower,
        upper=upper,
        velocity=column("velocity", mapping["velocity"]),
        acceleration=column("acceleration", mapping["acceleration"]),
        clearance=float(mapping["clearance"]),
    )
    limits = np.r_[robot.velocity, robot.acceleration, robot.clearance]
    if not (np.isfinite(limits) & (limits > 0)).all():
        raise ValueError("velocity, acceleration and clearance must be numbers above zero")
    in_range = np.array(robot.joints)[(lower <= robot.rest) & (robot.rest <= upper)]
    _require(joints, in_range.tolist(), "these joints rest outside their range")
    return robot


def _require(names: Iterable[str], among: Collection[str], complaint: str) -> None:
    if missing := [name for name in names if name not in among]:
        raise ValueError(f"{complaint}: {', '.join(missing)}")
