"""A video of a simulation: the mannequin's motion, and beside it the robot that follows."""

from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import trimesh

from cospeech.errors import UserError
from cospeech.formats.video import PANEL, write_frames
from cospeech.pose.motion import Motion
from cospeech.viewer.figure import Figure, Part, plain_paint
from cospeech.viewer.mesh import Mesh
from cospeech.viewer.render import render_frames
from cospeech.viewer.tiles import tiled
from cospeech_client.wire import FPS
from cospeech_robot.robot import Robot
from cospeech_robot.shapes import shape_mesh
from cospeech_robot.simulation import Report

ANGLES = "robot"  # the channel of a motion that holds the driven joints' angles
_TO_HUMANOID = np.eye(3)[:, [1, 2, 0]]  # takes rows in the robot's axes to the humanoid's
_DETAIL = 1 / 200  # of the robot's size: the smallest feature that is drawn
_DARKEST = 0.42  # Many robots are black, which would hide their shading.
_YAW = -20  # degrees, so that a reach forwards can be seen
_HEADROOM = 0.2  # metres, for raised arms
_SPAN = 2.2  # metres of headroom that would double the height of the view


def write_video(
    path: Path, robot: Robot, motion: Motion, report: Report, audio: Path | None = None
) -> None:
    """Both panels show the same instant, so the robot's lag is seen as it is."""
    steps = np.round(np.arange(len(motion)) * report.rate / FPS).astype(int)
    followed = replace(motion, channels={ANGLES: report.angles[steps]})
    figure = robot_figure(robot)
    # The camera frames a figure by its height. A robot with no legs needs more room for its arms.
    in_t_pose = replace(followed[:1], channels={ANGLES: robot.t_pose[None]})
    width, height, _ = np.ptp(next(figure.poses(in_t_pose))[0], axis=1)
    headroom = _HEADROOM + _SPAN * max(0, width / height - 1)
    panels = zip(
        render_frames(motion, PANEL, _YAW, headroom=_HEADROOM),
        render_frames(followed, PANEL, _YAW, headroom=headroom, figure=figure),
        strict=True,
    )
    frames = (tiled(pair, 2) for pair in panels)
    write_frames(path, frames, len(motion), (2 * PANEL[0], PANEL[1]), audio)


def robot_figure(robot: Robot) -> Figure:
    """A figure with a joint for each link, which a motion's `ANGLES` channel moves."""
    model = robot.model
    rest = robot.place(mujoco.MjData(model), robot.rest)
    shapes = robot.shapes()
    if not shapes:
        raise UserError("the robot's file has no shapes to draw; leave out the video")
    # Where a link has a mesh, its boxes and cylinders only stand in for that mesh.
    is_mesh = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value
    meshed = set(model.geom_bodyid[is_mesh].tolist())
    shapes = [geom for geom in shapes if is_mesh[geom] or model.geom_bodyid[geom] not in meshed]
    size = np.ptp(rest.geom_xpos[shapes], axis=0).max() + model.geom_rbound[shapes].max()
    parts = []
    for geom in shapes:
        coarse = _coarse(shape_mesh(model, geom), _DETAIL * size)
        if not len(coarse.faces):
            continue
        turn = rest.geom_xmat[geom].reshape(3, 3).T @ _TO_HUMANOID
        # Each triangle gets corners of its own, so that machined edges stay sharp.
        corners = coarse.triangles.reshape(-1, 3) @ turn + rest.geom_xpos[geom] @ _TO_HUMANOID
        mesh = Mesh(
            corners,
            np.repeat(coarse.face_normals, 3, 0) @ turn,
            np.full((len(corners), 1), model.geom_bodyid[geom]),
            np.ones((len(corners), 1)),
            np.arange(len(corners)).reshape(-1, 3),
        )
        material = model.geom_matid[geom]
        colour = (model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom])[:3]
        parts.append(Part(mesh, plain_paint(255 * (_DARKEST + (1 - _DARKEST) * colour))))

    data, from_rest = mujoco.MjData(model), np.linalg.inv(_link_frames(rest))

    def moves(motion: Motion) -> np.ndarray:
        placed = [_link_frames(robot.place(data, angles)) for angles in motion.channels[ANGLES]]
        return (from_rest @ placed)[..., :3].astype(np.float32)

    root = int(model.body_rootid[robot.links["leftUpperArm"]])
    return Figure(parts, rest.xpos @ _TO_HUMANOID, hips=root, head=root, moves=moves)


def _link_frames(data: mujoco.MjData) -> np.ndarray:
    """(links, 4, 4), each of which takes a row `x y z 1` from a link to the humanoid's axes."""
    frames = np.tile(np.eye(4), (len(data.xpos), 1, 1))
    frames[:, :3, :3] = data.xmat.reshape(-1, 3, 3).swapaxes(1, 2) @ _TO_HUMANOID
    frames[:, 3, :3] = data.xpos @ _TO_HUMANOID
    return frames


def _coarse(mesh: trimesh.Trimesh, cell: float) -> trimesh.Trimesh:
    """Merge the vertices in each cell of a grid. CAD meshes have far more triangles than pixels."""
    _, merged = trimesh.grouping.unique_rows(np.round(mesh.vertices / cell).astype(int))
    vertices = np.column_stack([np.bincount(merged, axis) for axis in mesh.vertices.T])
    faces = merged[mesh.faces]
    whole = (faces != np.roll(faces, 1, 1)).all(1)
    return trimesh.Trimesh(vertices / np.bincount(merged)[:, None], faces[whole], process=False)
