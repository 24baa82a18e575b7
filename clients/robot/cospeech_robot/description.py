"""Read a robot's URDF or MJCF file into MuJoCo, with every shape that it has."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

import mujoco
import numpy as np
import trimesh

from cospeech.errors import UserError

_THINNEST = 0.001  # of a mesh's size
_JOINT_KINDS = {
    mujoco.mjtJoint.mjJNT_HINGE.value: "hinge",
    mujoco.mjtJoint.mjJNT_SLIDE.value: "sliding",
    mujoco.mjtJoint.mjJNT_BALL.value: "ball",
    mujoco.mjtJoint.mjJNT_FREE.value: "floating",
}


@dataclass(frozen=True)
class Description:
    name: str  # the file's
    model: mujoco.MjModel
    links: list[str]  # in the order of MuJoCo's bodies
    joints: dict[str, str]  # each joint's kind: hinge, fixed, sliding, ball or floating


def read_description(path: Path) -> Description:
    kind, joints = path.suffix.lower(), {}
    if kind not in (".urdf", ".xml"):
        raise UserError(
            f"{path} is not a robot; give a .urdf file (expand xacro first), or MJCF as .xml"
        )
    try:
        root = _read_xml(path)
        if root.tag == "robot":
            spec = _urdf_spec(root, path.absolute().parent)
            # MuJoCo makes no joint for a fixed one, so only the file knows of these.
            fixed = root.iterfind("joint[@type='fixed']")
            joints = {joint.get("name", ""): "fixed" for joint in fixed}
        else:
            spec = mujoco.MjSpec.from_file(str(path))
        spec.compiler.discardvisual = spec.compiler.fusestatic = False
        for geom in spec.geoms:
            geom.contype = geom.conaffinity = 1  # This gives visual meshes a convex hull too.
        model = spec.compile()
    except (ValueError, expat.ExpatError) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"cannot load {path} ({cause}); mend that file") from error
    joints |= {model.joint(i).name: _JOINT_KINDS[kind] for i, kind in enumerate(model.jnt_type)}
    return Description(path.name, model, [model.body(i).name for i in range(model.nbody)], joints)


def _read_xml(path: Path) -> ElementTree.Element:
    """As loosely as ROS and MuJoCo do, which mind no comment and no undeclared prefix."""
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    # Line breaks are kept, so that an error names the right line.
    notes = re.compile(rb"<!--.*?-->|<\?.*?\?>", re.DOTALL)
    parser.Parse(notes.sub(lambda note: b"\n" * note[0].count(b"\n"), path.read_bytes()), True)
    return builder.close()


def _urdf_spec(robot: ElementTree.Element, folder: Path) -> mujoco.MjSpec:
    """MuJoCo alone would drop the visual shapes, and reads neither package:// nor COLLADA."""
    compiler = _child(_child(robot, "mujoco"), "compiler")
    if compiler.attrib.setdefault("discardvisual", "false") == "true":
        for link in robot.iterfind("link"):
            link[:] = [part for part in link if part.tag != "visual"]
    numbers: dict[Path, int] = {}
    for mesh in robot.iterfind("link/*/geometry/mesh"):
        file = _find_mesh(mesh.get("filename", ""), folder, compiler.get("meshdir"))
        # MuJoCo names a mesh by its file's stem, which two folders may share.
        mesh.set("filename", f"{numbers.setdefault(file, len(numbers))}.stl")
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"))
    shapes = [_read_mesh(file) for file in numbers]
    for asset in spec.meshes:
        shape = shapes[int(Path(asset.file).stem)]
        asset.file, asset.inertia = "", mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        asset.uservert, asset.userface = shape.vertices.ravel(), shape.faces.ravel()
    # Masses play no part here, so those that MuJoCo would refuse to simulate are let through.
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-6
    spec.compiler.balanceinertia = True
    return spec


def _child(parent: ElementTree.Element, tag: str) -> ElementTree.Element:
    found = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if found is None else found


def _find_mesh(address: str, folder: Path, meshdir: str | None) -> Path:
    """`folder` holds the URDF, and `meshdir` is what its <mujoco> element says, if anything."""
    places = [folder / meshdir / Path(address).name] if meshdir else []
    if address.startswith("package://"):
        package, _, inside = address.removeprefix("package://").partition("/")
        above = [folder, *folder.parents]
        installed = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
        places += [parent / package / inside for parent in above]
        places += [Path(prefix, "share", package, inside) for prefix in installed]
        places += [parent / inside for parent in above[:2]]  # The package's folder was renamed.
    else:
        places.append(folder / address.removeprefix("file://"))
    if found := next((place for place in places if place.is_file()), None):
        return found
    raise UserError(
        f"cannot find the mesh {address} from {folder}; keep the URDF in its package, or name the "
        'meshes\' folder inside <robot>: <mujoco><compiler meshdir="FOLDER"/></mujoco>'
    )


def _read_mesh(path: Path) -> trimesh.Trimesh:
    try:
        scene = trimesh.load_scene(path, skip_materials=True)
        mesh = (scene.convert_units("meters") if scene.units else scene).to_mesh()
        if not len(mesh.faces):
            raise ValueError("it has no triangles")
    except Exception as error:  # Each format's parser has errors of its own.
        raise UserError(f"cannot read the mesh {path} ({error}); export it again") from error
    offsets = mesh.vertices - mesh.vertices.mean(0)
    _, axes = np.linalg.eigh(offsets.T @ offsets)
    if np.ptp(offsets @ axes[:, 0]) < (thickness := _THINNEST * mesh.scale):
        # A flat mesh, such as a logo, has no convex hull. A second layer gives it one.
        return mesh + mesh.copy().apply_translation(thickness * axes[:, 0])
    return mesh
