"""Print the bone that each humanoid joint moves in a rig, in the form that --bone-map takes."""

import argparse
import io
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rig", type=Path, help="a GLB, glTF, VRM, FBX or BVH file")
    parser.add_argument(
        "--bone-map", type=Path, metavar="FILE", help="corrections to apply, in JSON or TOML"
    )


def run(arguments: argparse.Namespace) -> None:
    from cospeech.formats.avatar import read_avatar
    from cospeech.formats.bone_map import bone_map_text, read_bone_map
    from cospeech.formats.bvh_reader import read_bvh

    bone_map = read_bone_map(arguments.bone_map) if arguments.bone_map else None
    if arguments.rig.suffix.lower() == ".bvh":
        rig = read_bvh(arguments.rig, bone_map).target_rig
        text = bone_map_text(rig.bones, rig.skeleton.joints)
    else:
        avatar = read_avatar(arguments.rig, bone_map)
        nodes = {name: avatar.nodes[bone] for name, bone in avatar.rig.bones.items()}
        text = bone_map_text(nodes, avatar.node_names)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Bones may be named in any language.
    print(text)
