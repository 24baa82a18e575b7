"""Programs that share no code with ours read the files."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cospeech.formats.avatar import read_avatar
from cospeech.formats.glb_animation import animation_to_humanoid
from cospeech.formats.output import motion_writer
from files import rigs

HERE = Path(__file__).parent
MOTION = rigs.wild_motion()
Z_UP = Rotation.from_euler("x", 90, degrees=True)
AVATARS = ["human-male.glb", "human-female.glb"]


def written(path, rig=None):
    motion_writer(path.suffix, rig)(path, MOTION, None)
    return path


def run(*command, env=None):
    command = list(map(str, command))
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def node(*arguments):
    if not shutil.which("node") or not (HERE / "node/node_modules").is_dir():
        pytest.skip("needs Node.js and its packages; see .ci/install-files.sh")
    return json.loads(run(shutil.which("node"), HERE / "node/check.js", *arguments))


def blender(script, *arguments):
    if not shutil.which("blender"):
        pytest.skip("needs Blender; see .ci/install-files.sh")
    script = ["--python-exit-code", 1, "--python", HERE / script]
    # Debian's Blender takes the libraries of the first Python on the PATH.
    env = os.environ | {"PATH": os.pathsep.join(["/usr/bin", os.environ["PATH"]])}
    run(shutil.which("blender"), "-b", "-noaudio", *script, "--", *arguments, env=env)


def assert_blender_agrees(names_by_path):
    blender("blender_positions.py", len(MOTION), *names_by_path)
    for path, name in names_by_path.items():
        found = json.loads(Path(f"{path}.json").read_text())
        assert rigs.worst_degrees(found, MOTION, name, Z_UP) < 0.1, path


def test_blender_imports_bvh_and_glb(tmp_path):
    (rig := tmp_path / "rig.bvh").write_text(
        rigs.bvh_text(rigs.character(True), rigs.mixamo, "YZX")
    )
    assert_blender_agrees(
        {
            written(tmp_path / "a.bvh"): str,
            written(tmp_path / "a.glb"): str,
            written(tmp_path / "b.bvh", rig): rigs.mixamo,
        }
    )


def test_blender_imports_real_avatars(tmp_path, shared):
    paths = [written(tmp_path / name, shared / "data/avatars" / name) for name in AVATARS]
    assert_blender_agrees(dict.fromkeys(paths, rigs.unreal))


@pytest.mark.parametrize("real", [False, True])
def test_animations_that_blender_exports_are_read_as_it_plays_them(tmp_path, request, real):
    rig, name = written(tmp_path / "rig.glb"), str
    if real:
        rig, name = request.getfixturevalue("shared") / "data/avatars" / AVATARS[0], rigs.unreal
    moved = ["hips", "chest", "leftUpperArm", "leftLowerArm", "rightHand", "rightIndexProximal"]
    blender("blender_animations.py", rig, tmp_path, *map(name, moved))
    # The linear file is Blender's curves sampled at 24 fps, which meets only every fifth frame.
    for method, every in {"STEP": 1, "CUBICSPLINE": 1, "LINEAR": 5}.items():
        avatar = read_avatar(path := tmp_path / f"{method}.glb")
        (animation,) = avatar.glb.document["animations"]
        assert method in {sampler["interpolation"] for sampler in animation["samplers"]}
        motion = animation_to_humanoid(path, avatar)
        found = json.loads(path.with_suffix(".json").read_text())
        assert len(motion) == 31 and np.ptp(motion.positions(), axis=0).max() > 0.2
        found = {bone: places[::every] for bone, places in found.items()}
        assert rigs.worst_degrees(found, motion[::every], name, Z_UP) < 0.1, method


def test_the_validator_has_no_complaint(tmp_path):
    (rig := tmp_path / "rig.glb").write_bytes(rigs.glb_bytes(rigs.character(), matrices=True))
    paths = [written(tmp_path / "a.glb"), written(tmp_path / "a.vrma")]
    paths += [written(tmp_path / "b.glb", rig), written(tmp_path / "c.glb", tmp_path / "a.glb")]
    assert node("validate", *paths) == [[]] * 4


def test_the_validator_finds_nothing_new_in_real_avatars(tmp_path, shared):
    originals = [shared / "data/avatars" / name for name in AVATARS]
    issues = node("validate", *originals, *(written(tmp_path / o.name, o) for o in originals))
    assert issues[2:] == issues[:2]
    assert [issue for found in issues for issue in found if issue["severity"] == 0] == []


def test_three_vrm_plays_the_animation_on_an_avatar(tmp_path):
    (avatar := tmp_path / "a.vrm").write_bytes(rigs.glb_bytes(rigs.vrm_t_pose(), rigs.opaque, 1))
    found = node("play", written(tmp_path / "a.vrma"), avatar, len(MOTION))
    assert rigs.worst_degrees(found, MOTION) < 0.1
    assert np.array(found["hips"]) == pytest.approx(0.8 * MOTION.root, abs=1e-3)
