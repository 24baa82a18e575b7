"""The robot beside the character, in the page."""

import time

import mujoco
import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial

from cospeech.pose import rotations as quat
from cospeech.viewer.app import Viewer
from cospeech_client.wire import FPS
from cospeech_robot.robot import Robot
from cospeech_robot.shapes import shape_mesh

_NAME = "robot"
_BESIDE = 0.95  # metres to the character's left
# It turns a robot's axes, +X forward and +Z up, into the page's, +Z forward and +Y up.
_TO_PAGE = np.array([-0.5, -0.5, -0.5, 0.5])


class RobotView:
    """Each of the robot's shapes is a node of one model."""

    def __init__(self, viewer: Viewer, robot: Robot) -> None:
        self._viewer, self._robot, self._due = viewer, robot, 0.0
        self._shapes = robot.shapes()
        model = robot.model
        self._data = data = robot.place(mujoco.MjData(model), robot.rest)
        scene, lowest = trimesh.Scene(), np.inf
        for geom in self._shapes:
            mesh = shape_mesh(model, geom)
            colour = model.geom_rgba[geom].astype(float) ** 2.2  # glTF's colours are linear.
            paint = PBRMaterial(baseColorFactor=colour, metallicFactor=0.2, roughnessFactor=0.6)
            mesh.visual = trimesh.visual.TextureVisuals(material=paint)
            scene.add_geometry(mesh, node_name=f"shape{geom}", geom_name=f"mesh{geom}")
            heights = mesh.vertices @ data.geom_xmat[geom, 6:] + data.geom_xpos[geom, 2]
            lowest = min(lowest, heights.min())
        self._origin = np.array([_BESIDE, -lowest, 0])
        # With no normals, the faces are shaded flat, as a machine's should be.
        viewer.add_model(_NAME, trimesh.exchange.gltf.export_glb(scene, include_normals=False))
        self._move(data)

    def show(self, angles: dict[str, float]) -> None:
        if (now := time.perf_counter()) < self._due:
            return
        self._due = now + 1 / FPS
        self._move(self._robot.place(self._data, np.array(list(angles.values()))))

    def _move(self, data: mujoco.MjData) -> None:
        turns = np.zeros((len(self._shapes), 4))  # w x y z
        for turn, geom in zip(turns, self._shapes, strict=True):
            mujoco.mju_mat2Quat(turn, data.geom_xmat[geom])
        positions = quat.rotate(_TO_PAGE, data.geom_xpos[self._shapes]) + self._origin
        places = np.c_[positions, quat.multiply(_TO_PAGE, np.roll(turns, -1, 1))].tolist()
        names = (f"shape{geom}" for geom in self._shapes)
        self._viewer.move_model(_NAME, dict(zip(names, places, strict=True)))
