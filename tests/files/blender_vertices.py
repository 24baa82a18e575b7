"""Run inside Blender: import a GLB, and save its morphing mesh's vertices in each frame."""

import sys

import bpy
import numpy

numpy.bool = bool  # Debian's Blender 3.4 has an importer that is older than its NumPy.
frames, path = sys.argv[sys.argv.index("--") + 1 :]
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.context.scene.render.fps = 30
bpy.ops.import_scene.gltf(filepath=path)
(mesh,) = (item for item in bpy.data.objects if item.type == "MESH" and item.data.shape_keys)
rows = []
for frame in range(int(frames)):
    bpy.context.scene.frame_set(frame)
    item = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
    rows.append([item.matrix_world @ vertex.co for vertex in item.data.vertices])
numpy.save(path + ".npy", rows)
