"""Run inside Blender, 3.4 or later: convert a character at rest from FBX to GLB, or back.

Blender never sees the motion. Its API for animation differs between versions, and it leaves faces
out of an FBX with several takes.
"""

import sys
from typing import Any

import numpy


def call(operator: Any, **options: Any) -> None:
    """Give an operator those of the options that this version of it has."""
    known = operator.get_rna_type().properties.keys()
    operator(**{name: value for name, value in options.items() if name in known})


def convert(source: str, target: str) -> None:
    import bpy

    vars(numpy).setdefault("bool", bool)  # Debian's Blender 3.4 is older than its NumPy.
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if source.endswith(".fbx"):
        call(bpy.ops.import_scene.fbx, filepath=source, use_anim=False, use_image_search=False)
        for image in list(bpy.data.images):
            if not all(image.size):  # Its file is missing.
                bpy.data.images.remove(image)
        call(
            bpy.ops.export_scene.gltf,
            filepath=target,
            export_format="GLB",
            export_animations=False,
            export_morph_normal=False,
            export_colors=False,  # FBX files often keep masks there, which glTF would show.
        )
    else:
        call(
            bpy.ops.import_scene.gltf,
            filepath=source,
            bone_heuristic="BLENDER",  # which keeps the bones' axes
            guess_original_bind_pose=False,
            disable_bone_shape=True,
        )
        # Some versions add a ball with which to draw the bones.
        rigs = [item for item in bpy.data.objects if item.pose]
        for shape in {bone.custom_shape for rig in rigs for bone in rig.pose.bones} - {None}:
            bpy.data.objects.remove(shape)
        call(
            bpy.ops.export_scene.fbx,
            filepath=target,
            object_types={"ARMATURE", "EMPTY", "MESH"},
            apply_scale_options="FBX_SCALE_ALL",  # Otherwise the root is scaled by 100.
            use_mesh_modifiers=False,  # Applying them would drop the shape keys.
            mesh_smooth_type="FACE",
            add_leaf_bones=False,
            bake_anim=False,
            path_mode="COPY",
            embed_textures=True,
        )


if __name__ == "__main__":
    convert(*sys.argv[sys.argv.index("--") + 1 :])
