"""A robot, and the mapping file that ties it to the humanoid."""

import logging
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import mujoco
import numpy as np

from cospeech.errors import UserError
from cospeech.pose.humanoid import JOINT, SIDES
from cospeech_robot.description import Description, read_description
from cospeech_robot.t_pose import TPoseCheck

log = logging.getLogger("cospeech.robot")

MAPPINGS = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}
_REQUIRED_BONES = [side + bone for side in SIDES for bone in ("UpperArm", "LowerArm")]
_SETTINGS = ("velocity", "acceleration", "clearance", "links", "joints")
_JOINT_SETTINGS = ("rest", "t_pose", "range", "velocity", "acceleration", "optional")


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
    t_pose_qpos: np.ndarray  # a whole qpos, in which a waist that is held turned faces forwards
    lower: np.ndarray
    upper: np.ndarray
    velocity: np.ndarray  # a second
    acceleration: np.ndarray  # a second squared
    clearance: float  # metres

    def qpos(self, angles: np.ndarray) -> np.ndarray:
        """MuJoCo's positions of all joints, with the driven ones at `angles`."""
        qpos = self.standing.copy()
        qpos[self.addresses] = angles
        return qpos

    def place(self, data: mujoco.MjData, angles: np.ndarray) -> mujoco.MjData:
        """Move every body and geom in `data` to where `angles` put them."""
        data.qpos = self.qpos(angles)
        mujoco.mj_kinematics(self.model, data)
        return data

    def shapes(self) -> list[int]:
        """Geoms, visual ones included: the G1's hands, for one, have no collision shape."""
        model, distinct = self.model, {}
        for geom in np.flatnonzero(model.geom_type > mujoco.mjtGeom.mjGEOM_HFIELD.value):
            form = [model.geom_bodyid[geom], model.geom_type[geom], *model.geom_size[geom]]
            distinct[(*form, *model.geom_pos[geom], *model.geom_quat[geom])] = int(geom)
        return list(distinct.values())


def load_robot(description: str | Path, mapping: str | Path | None = None) -> Robot:
    """`description` is a URDF or MJCF file.

    `mapping` is a TOML file or the name of a built-in mapping. By default it is the built-in
    mapping that fits the robot.
    """
    parts = read_description(Path(description))
    file = _nearest_mapping(parts) if mapping is None else _mapping_file(mapping)
    try:
        robot = _apply(_read(file), parts)
    except (ValueError, TypeError, AttributeError) as error:
        cure = "see" if mapping else "it is the nearest built-in mapping; for your own, see"
        raise UserError(
            f"{file.name} does not fit {parts.name}: {error}; {cure} docs/robot.md"
        ) from error
    if mapping is None:
        log.info("robot: using the mapping %s", file.stem)
    return robot


def _mapping_file(mapping: str | Path) -> Path:
    if Path(mapping).is_file():
        return Path(mapping)
    if str(mapping) not in MAPPINGS:
        raise UserError(
            f"there is no mapping {mapping}; give a TOML file, or one of {', '.join(MAPPINGS)}"
        )
    return MAPPINGS[str(mapping)]


def _nearest_mapping(parts: Description) -> Path:
    """The built-in mapping with the most names that the robot has, less those that it lacks."""

    def fit(file: Path) -> int:
        mapping = _read(file)
        found = [link in parts.links for link in mapping["links"].values()]
        found += [joint in parts.joints for joint in mapping["joints"]]
        return found.count(True) - found.count(False)

    return max(MAPPINGS.values(), key=fit)


def _read(file: Path) -> dict:
    return tomllib.loads(file.read_text("utf-8-sig"))


def _apply(mapping: dict, parts: Description) -> Robot:
    _require(_SETTINGS, mapping, "it lacks these settings")
    _require(mapping, (*_SETTINGS, "held"), "these settings are unknown")
    model, links, held = parts.model, mapping["links"], mapping.get("held", {})
    _require(_REQUIRED_BONES, links, "[links] lacks these bones")
    _require(links, JOINT, "the humanoid has no such bones")
    _require(links.values(), parts.links, "the robot lacks these links")
    joints = {}
    for name, settings in mapping["joints"].items():
        _require(settings, _JOINT_SETTINGS, f"these settings of {name} are unknown")
        kind = parts.joints.get(name, "absent")
        if settings.get("optional") and kind in ("fixed", "absent"):
            log.warning("robot: %s is %s in %s, so it is not driven", name, kind, parts.name)
        else:
            joints[name] = settings
    _require_hinges(joints | held, parts)
    if not joints:
        raise ValueError("[joints] names nothing to drive")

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
        links={bone: parts.links.index(body) for bone, body in links.items()},
        joints=tuple(joints),
        addresses=model.jnt_qposadr[ids],
        dofs=model.jnt_dofadr[ids],
        standing=standing,
        rest=column("rest", 0),
        t_pose=column("t_pose", 0),
        t_pose_qpos=standing,  # until the T pose is checked below
        lower=lower,
        upper=upper,
        velocity=column("velocity", mapping["velocity"]),
        acceleration=column("acceleration", mapping["acceleration"]),
        clearance=float(mapping["clearance"]),
    )
    limits = np.r_[robot.velocity, robot.acceleration, robot.clearance]
    if not (np.isfinite(limits) & (limits > 0)).all():
        raise ValueError("velocity, acceleration and clearance must be numbers above zero")
    if not (np.abs([*robot.t_pose, *held.values()]) < 7).all():  # a little over a whole turn
        raise ValueError("t_pose and [held] must be angles in radians, not degrees")
    in_range = np.array(robot.joints)[(lower <= robot.rest) & (robot.rest <= upper)]
    _require(joints, in_range.tolist(), "these joints rest outside their range")
    check = TPoseCheck(model, robot.links, ids, robot.qpos(robot.t_pose))
    return replace(robot, t_pose_qpos=check.run(robot.rest))


def _require_hinges(names: Collection[str], parts: Description) -> None:
    by_kind: dict[str, list[str]] = {}
    for name in names:
        by_kind.setdefault(parts.joints.get(name, "absent"), []).append(name)
    complaints = {
        "absent": "the robot lacks these hinges",
        "fixed": "these joints are fixed in the URDF, so take them out of the mapping",
    }
    if faults := [
        f"{complaints.get(kind, f'these are {kind} joints, not hinges')}: {', '.join(joints)}"
        for kind, joints in by_kind.items()
        if kind != "hinge"
    ]:
        raise ValueError("; ".join(faults))


def _require(names: Iterable[str], among: Collection[str], complaint: str) -> None:
    if missing := [name for name in names if name not in among]:
        raise ValueError(f"{complaint}: {', '.join(missing)}")
