"""Run inside Blender: import each file, and save its bones' positions beside it as JSON."""

import builtins
import json
import sys
from pathlib import Path

import bpy
import numpy

# Debian's Blender 3.4 has importers that are older than its Python and NumPy.
numpy.bool = bool
plain_open = open
builtins.open = lambda file, mode="r", *a, **k: plain_open(file, mode.replace("U", ""), *a, **k)

frames, *paths = sys.argv[sys.argv.index("--") + 1 :]
for path in paths:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.fps = 30
    first = int(path.endswith(".bvh"))  # its BVH importer counts frames from 1
    if first:
        bpy.ops.import_anim.bvh(filepath=path)
    else:
        bpy.ops.import_scene.gltf(filepath=path)
    (rig,) = (item for item in scene.objects if item.type == "ARMATURE")
    positions = {bone.name: [] for bone in rig.pose.bones}
    for frame in range(int(frames)):
        scene.frame_set(first + frame)
        for bone in rig.pose.bones:
            positions[bone.name].append(list(rig.matrix_world @ bone.head))
    Path(path + ".json").write_text(json.dumps(positions))
