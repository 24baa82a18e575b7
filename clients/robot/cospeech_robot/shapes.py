"""The robot's shapes as triangles, for drawing."""

import mujoco
import trimesh


def shape_mesh(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh:
    """A geom, in its own frame."""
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
