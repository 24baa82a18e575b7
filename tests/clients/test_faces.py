"""The face in the Unity and Unreal clients."""

import itertools
import time
from dataclasses import replace

import msgpack
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clients import peers
from clients.editors import UNITY, UNREAL, Puppet
from cospeech.formats.face_fit import controls_of, fit_face
from cospeech.formats.face_rules import packed_face_rules
from cospeech.pose.face import FACE, FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion
from cospeech_client import Client
from files import faces, rigs

both_editors = pytest.mark.parametrize("editor", [UNITY, UNREAL], ids=["unity", "unreal"])
SKELETON = replace(HUMANOID, face_names=FACE_NAMES, face_rules=packed_face_rules())


def showing(values):
    """A stream that repeats these faces on a still body."""
    body = faces.MOTION[np.zeros(len(values), int)]
    return peers.looping(Motion(body.rotations, body.root, channels={FACE: np.array(values)}))


def following(puppet, address, meshes=(FACE_NAMES,)):
    """Unreal has a curve for each shape, whatever the meshes."""
    options = [",".join([*names, ""]) for names in meshes] if puppet.editor is UNITY else []
    return puppet.following(address, *options)


def shown(probe, count):
    """The next faces' frames, and the weights of each "mesh/shape" in them."""
    rows = [line.split() for line in itertools.islice(probe.lines("face "), count)]
    weights = {}
    for name, value in (word.split("=") for row in rows for word in row[1:]):
        weights.setdefault(name, []).append(float(value))
    return np.array([30 * float(row[0]) for row in rows]), weights


def between_frames(values, frames):
    places = np.arange(len(values))
    return np.transpose([np.interp(frames, places, v, period=len(values)) for v in values.T])


@both_editors
def test_arkit_values_are_interpolated_and_bad_ones_are_dropped(editor, tmp_path):
    values = np.random.default_rng(0).random((8, len(FACE_NAMES)), "f")
    good = showing(values)
    wrong = [np.full(52, np.nan, "<f4").tobytes(), np.full(52, 9, "<f4").tobytes(), bytes(8)]
    puppet = Puppet(editor, rigs.character(), tmp_path)
    with peers.publishing(good, SKELETON) as address, following(puppet, address) as probe:
        frames, weights = shown(probe, 30)
    found = np.transpose([weights[f"0/{name}"] for name in FACE_NAMES])
    assert found == pytest.approx(between_frames(values, frames), abs=1e-3)
    assert (np.abs(frames - frames.round()) > 0.1).any()

    def mixed(frame):
        topic, payload = showing(values[:1])(frame)
        change = {"face": wrong[frame // 2 % 3]} if frame % 2 else {}
        return [topic, msgpack.packb(msgpack.unpackb(payload) | change)]

    with peers.publishing(mixed, SKELETON) as address, following(puppet, address) as probe:
        found = np.transpose([shown(probe, 30)[1]["0/" + FACE_NAMES[0]]])
    assert found == pytest.approx(values[0, 0], abs=1e-4)


@both_editors
def test_a_stream_without_a_face_moves_only_the_body(editor, tmp_path):
    puppet, body = Puppet(editor, rigs.character(), tmp_path), rigs.wild_motion(1)
    with peers.publishing(peers.looping(body)) as address, following(puppet, address) as probe:
        assert shown(probe, 3)[1] == {}
        assert rigs.worst_degrees(puppet.shown(probe, 1)[1], body) < 2


@both_editors
def test_the_real_engines_laugh_shows(editor, running_engine, tmp_path):
    puppet, deadline = Puppet(editor, rigs.character(), tmp_path), time.monotonic() + peers.TIMEOUT
    with following(puppet, running_engine[0]) as probe:
        shown(probe, 1)
        with Client(running_engine[1], timeout=peers.TIMEOUT) as client:
            client.gesture("laugh")
        while shown(probe, 1)[1]["0/mouthSmileLeft"][0] < 0.4:
            assert time.monotonic() < deadline


@pytest.mark.parametrize(
    "meshes",
    [
        [["fix_jawOpen", *faces.OCULUS, *FACE_NAMES], ["blendShape1.AK_25_JawOpen"], ["mouthOpen"]],
        [["jawOpen!", "mouthFunnel", "mouthPucker", *faces.OCULUS, "eyeBlink.L", "eyeBlink.R"]],
        [[f"Face.M_F00_Fcl_{end}" for end in ("MTH_A", "MTH_I", "MTH_U", "MTH_E", "MTH_O")]],
        [["A", "Blink", "Joy", "LookLeft", "LookRight"]],
    ],
    ids=["arkit", "visemes", "vroid", "few"],
)
def test_unity_moves_the_shapes_that_a_file_would(meshes, tmp_path):
    puppet = Puppet(UNITY, rigs.character(), tmp_path)
    stream = peers.publishing(showing(faces.FACE_VALUES), SKELETON)
    with stream as address, following(puppet, address, meshes) as probe:
        frames, weights = shown(probe, 70)
    meshes = [sorted(names, key=len) for names in meshes]
    fit = fit_face(meshes, [], lambda mesh, shape: "!" not in meshes[mesh][shape])
    controls = controls_of(between_frames(faces.FACE_VALUES, frames))
    wanted = {
        f"{mesh}/{meshes[mesh][shape]}": controls[control]
        for mesh, shapes in enumerate(fit.shapes)
        for control, shape in shapes.items()
    }
    assert fit.talks and weights.keys() == wanted.keys()
    assert all(weights[name] == pytest.approx(wanted[name], abs=2e-3) for name in wanted)


def test_unity_turns_a_jaw_and_eyes(tmp_path):
    puppet = Puppet(UNITY, faces.with_face_bones(rigs.character()), tmp_path)
    face = faces.FACES["aa"] + faces.FACES["left"]
    with peers.publishing(showing([face]), SKELETON) as address, puppet.following(address) as probe:
        puppet.shown(probe, 1)
    head = puppet.turns[puppet.figure.joints.index("head")]
    turns = head * Rotation.from_quat(puppet.rotations[0, -3:]) * puppet.turns[-3:].inv()
    x, y, z = turns.apply((0, 0, 1)).T  # Unity's -X is the character's left.
    assert np.degrees(np.arctan2(-x, z)) == pytest.approx((15, 15, 0), abs=0.1)
    assert np.degrees(-np.arcsin(y)) == pytest.approx((0, 0, 11), abs=1)
