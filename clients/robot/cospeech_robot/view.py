"""The robot beside the mannequin, in the browser viewer."""

import time

import mujoco
import numpy as np
import trimesh
import viser

from cospeech_client.wire import FPS
from cospeech_robot.robot import Robot

_BESIDE = 0.9  # metres to the mannequin's left


class RobotView:
    def __init__(self, server: viser.ViserServer, robot: Robot) -> None:
        self._server, self._robot, self._due = server, robot, 0.0
        model = robot.model
        self._data = data = robot.place(mujoco.MjData(model), robot.rest)
        self._bodies: dict[int, viser.FrameHandle] = {}
        lowest = np.inf
        for geom in robot.shapes():
            body, mesh = int(model.geom_bodyid[geom]), _mesh(model, geom)
            if body not in self._bodies:
                self._bodies[body] = server.scene.add_frame(
                    f"/robot/{body}",
                    show_axes=False,
                    wxyz=data.xquat[body],
                    position=data.xpos[body],
                )
            server.scene.add_mesh_simple(
                f"/robot/{body}/{geom}",
                mesh.vertices,
                mesh.faces,
                color=tuple(model.geom_rgba[geom, :3]),
                flat_shading=True,
                wxyz=model.geom_quat[geom],
                position=model.geom_pos[geom],
            )
            heights = mesh.vertices @ data.geom_xmat[geom, 6:] + data.geom_xpos[geom, 2]
            lowest = min(lowest, heights.min())
        server.scene.add_frame("/robot", show_axes=False, position=(0, _BESIDE, -lowest))

    def show(self, angles: dict[str, float]) -> None:
        if (now := time.perf_counter()) < self._due:
            return
        self._due = now + 1 / FPS
        data = self._robot.place(self._data, np.array(list(angles.values())))
        with self._server.atomic():
            for body, frame in self._bodies.items():
                frame.wxyz, frame.position = data.xquat[body].copy(), data.xpos[body].copy()


def _mesh(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh:
    size, kinds = model.geom_size[geom], mujoco.mjtGeom
    match kinds(model.geom_type[geom]):
        case kinds.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
            return trimesh.Trimesh(vertices, faces, process=False)
        case kinds.mjGEOM_CAPSULE:
            return trimesh.creation.capsule(2 * size[1], size[0])
        case kinds.mjGEOM_CYLINDER:
            return trimesh.creation.cylinder(size[0], 2 * size[1])
        case kinds.mjGEOM_BOX:
            return trimesh.creation.box(2 * size)
        case _:
            return trimesh.creation.icosphere(2).apply_scale(model.geom_aabb[geom, 3:])
