"""Run inside Blender: export a GLB as another tool might write its FBX.

That is Z up, in centimetres, with bones along X, end bones, a take, and a link to each texture.
"""

import sys

import bpy
import numpy

vars(numpy).setdefault("bool", bool)  # Debian's Blender 3.4 is older than its NumPy.

source, target, texture = sys.argv[sys.argv.index("--") + 1 :]
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.import_scene.gltf(filepath=source, bone_heuristic="TEMPERANCE")
(rig,) = (item for item in bpy.data.objects if item.pose)
for shape in {bone.custom_shape for bone in rig.pose.bones} - {None}:
    bpy.data.objects.remove(shape)
for image in bpy.data.images:
    image.filepath_raw = texture
# The file is saved in a pose, which differs from the one that its skin was bound in.
rig.pose.bones["leftUpperArm"].rotation_quaternion = (0.8, 0.6, 0, 0)
bpy.context.scene.name, bpy.context.scene.frame_end = "hello", 2
bpy.ops.export_scene.fbx(
    filepath=target,
    axis_up="Z",
    axis_forward="Y",
    primary_bone_axis="X",
    secondary_bone_axis="-Y",
    use_mesh_modifiers=False,
    bake_anim_use_nla_strips=False,
    bake_anim_use_all_actions=False,
    path_mode="ABSOLUTE",
)
