"""Run inside Blender: key some bones of a rig for a second at 24 fps, and export it three ways.

Beside each file go the bones' positions as Blender plays them, 30 times a second.
"""

import json
import random
import sys
from pathlib import Path

import bpy
import numpy
from mathutils import Euler

numpy.bool = bool  # Debian's Blender 3.4 has an importer that is older than its NumPy.

source, folder, *moved = sys.argv[sys.argv.index("--") + 1 :]
for method, curve in {"STEP": "CONSTANT", "CUBICSPLINE": "BEZIER", "LINEAR": "BEZIER"}.items():
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=source)
    scene = bpy.context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = 24, 0, 24
    (rig,) = (item for item in scene.objects if item.type == "ARMATURE")
    rig.animation_data_clear()
    for action in list(bpy.data.actions):
        bpy.data.actions.remove(action)
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    random.seed(0)
    for frame in (0, 9, 17, 24):
        for bone in (rig.pose.bones[name] for name in moved):
            angles = [random.uniform(-0.4, 0.4) for _ in range(3)]
            bone.rotation_quaternion = Euler(angles).to_quaternion()
            bone.keyframe_insert("rotation_quaternion", frame=frame)
    for track in rig.animation_data.action.fcurves:
        for key in track.keyframe_points:
            key.interpolation = curve
    positions = {bone.name: [] for bone in rig.pose.bones}
    for frame in (n * 24 / 30 for n in range(31)):
        scene.frame_set(int(frame), subframe=frame % 1)
        for bone in rig.pose.bones:
            positions[bone.name].append(list(rig.matrix_world @ bone.head))
    Path(folder, method + ".json").write_text(json.dumps(positions))
    path = str(Path(folder, method + ".glb"))
    bpy.ops.export_scene.gltf(filepath=path, export_force_sampling=method == "LINEAR")
