"""Run inside Blender: import each GLB or FBX, play each clip, and save what it shows as JSON.

By clip, that is each bone's position and each shape key's value in every frame.
"""

import json
import sys
from pathlib import Path

import bpy
import numpy

vars(numpy).setdefault("bool", bool)  # Debian's Blender 3.4 is older than its NumPy.


def clips_of_glb(owners):
    """Blender makes a track, named for the clip, on each thing that the clip moves."""
    for owner in owners:
        for track in owner.animation_data.nla_tracks:
            yield track.name, owner, track.strips[0].action


def clips_of_fbx(owners):
    """Blender makes an action, named thing|take|layer, for each thing that the take moves."""
    for action in bpy.data.actions:
        thing, *take, _ = action.name.split("|")
        (owner,) = (owner for owner in owners if owner.name == thing)
        yield "|".join(take), owner, action


for path in sys.argv[sys.argv.index("--") + 1 :]:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.fps = 30
    if is_fbx := path.endswith(".fbx"):
        bpy.ops.import_scene.fbx(filepath=path, anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=path)
    owners = [item for item in (*scene.objects, *bpy.data.shape_keys) if item.animation_data]
    actions = {}
    for name, owner, action in (clips_of_fbx if is_fbx else clips_of_glb)(owners):
        actions.setdefault(name, []).append((owner, action))
    clips = {}
    for name, pairs in actions.items():
        for owner, action in pairs:
            owner.animation_data.use_nla, owner.animation_data.action = False, action
            if slots := getattr(owner.animation_data, "action_suitable_slots", None):
                own = [slot for slot in slots if slot.name_display == owner.name]
                owner.animation_data.action_slot = (own or slots)[0]
        bones, shapes = {}, {}
        for frame in range(1 + round(max(action.frame_range[1] for _, action in pairs))):
            scene.frame_set(frame)
            for item in scene.objects:
                for bone in item.pose.bones if item.pose else ():
                    bones.setdefault(bone.name, []).append(list(item.matrix_world @ bone.head))
                keys = item.type == "MESH" and item.data.shape_keys
                for key in keys.key_blocks[1:] if keys else ():
                    shapes.setdefault(item.name, {}).setdefault(key.name, []).append(key.value)
        clips[name] = {"bones": bones, "shapes": shapes}
    Path(path + ".json").write_text(json.dumps(clips))
