"""Animations in GLB and VRMA files, read onto the humanoid."""

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation, Slerp

from cospeech.errors import UserError
from cospeech.formats.avatar import read_avatar
from cospeech.formats.glb_animation import animation_to_humanoid
from cospeech.formats.humanoid_glb import animated_mannequin
from cospeech.formats.output import motion_writer
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.rig import at_rest
from files import rigs

HEAD = JOINT["head"]
KEYS = np.float32([0.2, 0.5, 0.63, 1.5])
TIMES = np.clip(np.arange(46) / 30, KEYS[0], KEYS[-1])
TURNS = Rotation.random(4, rng=1)


def read(path, which=None):
    return animation_to_humanoid(path, read_avatar(path), which)


def head_turning(values, method="LINEAR", name="turn", glb=None):
    """The mannequin, with a channel for its head alone."""
    if not glb:
        glb = animated_mannequin(at_rest(HUMANOID))
        glb.document["animations"] = []
    output = glb.add_accessor(values)
    glb.document["accessors"][output]["normalized"] = values.dtype.kind != "f"
    sampler = {"input": glb.add_accessor(KEYS), "output": output, "interpolation": method}
    channel = {"sampler": 0, "target": {"node": HEAD, "path": "rotation"}}
    glb.add("animations", {"name": name, "samplers": [sampler], "channels": [channel]})
    return glb


def head_error(tmp_path, glb, wanted):
    """Degrees."""
    glb.write(path := tmp_path / "a.glb")
    rotations = read(path).rotations
    assert np.abs(np.delete(rotations, HEAD, 1)[..., 3]).min() > 0.999999
    return np.degrees((Rotation.from_quat(rotations[:, HEAD]) * wanted.inv()).magnitude().max())


@pytest.mark.parametrize("kind", ["mannequin", "vrma", "scaled rig", "vrm0"])
def test_what_we_write_is_read_back(tmp_path, kind):
    motion, rig = rigs.wild_motion(), None
    if kind == "scaled rig":
        armature = {"scale": [0.01] * 3, "rotation": [0.5**0.5, 0, 0, 0.5**0.5]}
        content = rigs.glb_bytes(rigs.character(True), rigs.mixamo, armature=armature)
        (rig := tmp_path / "rig.glb").write_bytes(content)
    if kind == "vrm0":
        figure = rigs.character(axes=Rotation.from_euler("y", 180, degrees=True))
        (rig := tmp_path / "rig.vrm").write_bytes(rigs.glb_bytes(figure, rigs.opaque, 0))
    path = tmp_path / ("a.vrma" if kind == "vrma" else "a.glb")
    motion_writer(path.suffix, rig)(path, motion, None)
    found = read(path)
    assert rigs.worst_degrees(rigs.motion_positions(found), motion) < 0.2
    np.testing.assert_allclose(found.root, motion.root, atol=0.01)


def test_each_interpolation_agrees_with_scipy(tmp_path):
    values = TURNS.as_quat().astype("f4")
    assert head_error(tmp_path, head_turning(values), Slerp(KEYS, TURNS)(TIMES)) < 0.05
    held = TURNS[np.searchsorted(KEYS, TIMES + 1e-6) - 1]
    assert head_error(tmp_path, head_turning(values, "STEP"), held) < 0.05
    slopes = np.random.default_rng(0).normal(size=(4, 4)).astype("f4")
    spline = head_turning(np.stack([slopes, values, slopes], 1).reshape(-1, 4), "CUBICSPLINE")
    wanted = Rotation.from_quat(CubicHermiteSpline(KEYS, values, slopes)(TIMES))
    assert head_error(tmp_path, spline, wanted) < 0.05


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_normalised_integers(tmp_path, dtype):
    values = np.abs(TURNS.as_quat()) if dtype[0] == "u" else TURNS.as_quat()
    glb = head_turning((values * np.iinfo(dtype).max).round().astype(dtype))
    wanted = Slerp(KEYS, Rotation.from_quat(values))(TIMES)
    assert head_error(tmp_path, glb, wanted) < (1 if "8" in dtype else 0.05)


def test_sparse_values_over_a_view_with_an_offset(tmp_path):
    values = TURNS.as_quat().astype("f4")
    glb = head_turning(np.float32([values[3], values[0], values[1], values[0], values[3]]))
    accessors = glb.document["accessors"]
    output = accessors[glb.document["animations"][0]["samplers"][0]["output"]]
    indices, patch = (accessors[glb.add_accessor(a)] for a in (np.uint32([2]), values[2:3]))
    sparse = {"count": 1, "indices": indices, "values": patch}
    output |= {"byteOffset": 16, "count": 4, "sparse": sparse}
    assert head_error(tmp_path, glb, Slerp(KEYS, TURNS)(TIMES)) < 0.05


def test_one_of_several_animations_must_be_named(tmp_path):
    values = TURNS.as_quat().astype("f4")
    glb = head_turning(values[::-1].copy(), name="back", glb=head_turning(values))
    glb.add("animations", {"name": "Take 001", "samplers": [], "channels": []})
    glb.write(path := tmp_path / "a.glb")
    for which, first in [("turn", 0), (0, 0), ("back", 3), (1, 3)]:
        assert abs(read(path, which).rotations[0, HEAD] @ values[first]) > 0.9999
    for which in (None, "wave", 2):
        with pytest.raises(UserError, match=r"set `animation`.*0 'turn', 1 'back'$"):
            read(path, which)


@pytest.mark.parametrize("fault", ["none", "nan", "zero", "short", "compressed", "past the end"])
def test_a_broken_animation_is_refused(tmp_path, fault):
    values = TURNS.as_quat().astype("f4") * {"nan": np.nan, "zero": 0}.get(fault, 1)
    glb = head_turning(values[:3] if fault == "short" else values)
    if fault == "none":
        del glb.document["animations"]
    if fault == "compressed":
        glb.document["bufferViews"][-1]["extensions"] = {"EXT_meshopt_compression": {"count": 0}}
    if fault == "past the end":
        glb.document["accessors"][-1]["byteOffset"] = 8
    glb.write(path := tmp_path / "a.glb")
    with pytest.raises(UserError, match=r"a\.glb has no .*animation.*; export"):
        read(path)
