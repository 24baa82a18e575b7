import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import zmq
from pythonosc.osc_packet import OscPacket
from scipy.spatial.transform import Rotation
from zmq.auth import create_certificates, load_certificate

from cospeech.cli import main
from cospeech.config import Config
from cospeech.formats.avatar import read_avatar
from cospeech.formats.vmc import VmcEncoder
from cospeech.gestures.standing import standing
from cospeech.pose.body import Body
from cospeech.pose.face import FACE_NAMES
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE
from cospeech.service.engine import Engine
from cospeech_client import Pose, wire
from files import faces, rigs

MOTION = rigs.wild_motion(1)
POSE = Pose(0, 0.0, MOTION.root[0], MOTION.rotations[0])


def decoded(datagrams):
    assert max(map(len, datagrams)) <= 1472
    return [timed.message for datagram in datagrams for timed in OscPacket(datagram).messages]


def received_positions(messages, figure, own_offsets=False):
    """Pose the avatar as Unity would, then mirror the result back into the engine's axes."""
    bones = {m.params[0]: m.params[1:] for m in messages if m.address == "/VMC/Ext/Bone/Pos"}
    assert bones.keys() == set(map(rigs.unity, figure.joints))
    matrices = []
    for at, joint in enumerate(figure.joints):
        offset = (figure.points[at] - figure.points[figure.parents[at]]) * (-1, 1, 1)
        values = bones[rigs.unity(joint)]
        matrices.append(rigs.matrix(offset if own_offsets and at else values[:3], values[3:]))
    found = rigs.positions(figure.joints, figure.parents, matrices)
    return {joint: point * (-1, 1, 1) for joint, point in found.items()}


@pytest.mark.parametrize("own_offsets", [False, True])
def test_a_plain_vrm_avatar_points_its_limbs_as_ours(own_offsets):
    messages = decoded(VmcEncoder().encode(POSE, 1.5))
    found = received_positions(messages, rigs.vrm_t_pose(), own_offsets)
    assert rigs.worst_degrees(found, MOTION) < 0.1
    assert found["hips"] == pytest.approx(POSE.root, abs=0.005)
    assert [(m.address, m.params) for m in [messages[0], *messages[-2:]]] == [
        ("/VMC/Ext/Root/Pos", ["root", 0, 0, 0, 0, 0, 0, 1]),
        ("/VMC/Ext/OK", [1]),
        ("/VMC/Ext/T", [1.5]),
    ]
    assert all(b",sfffffff" in message.dgram for message in messages[:-2])


@pytest.mark.parametrize("a_pose", [False, True])
@pytest.mark.parametrize("version", [0, 1])
def test_a_users_avatar_keeps_its_own_offsets_and_axes(tmp_path, version, a_pose):
    facing = Rotation.from_euler("y", 0 if version else 180, degrees=True)
    figure = rigs.character(a_pose, "twist|upperChest", facing)
    path = tmp_path / "avatar.vrm"
    path.write_bytes(rigs.glb_bytes(figure, rigs.opaque, version, turned=bool(version)))
    found = received_positions(decoded(VmcEncoder(read_avatar(path)).encode(POSE, 0)), figure)
    assert rigs.worst_degrees(found, MOTION) < 0.1
    hand = figure.joints.index("leftHand")
    forearm = np.linalg.norm(figure.points[hand] - figure.points[figure.parents[hand]])
    assert np.linalg.norm(found["leftHand"] - found["leftLowerArm"]) == pytest.approx(forearm, 1e-4)


def sent_face(encoder, name):
    """The blend shapes that are on, the names of all, and the rotations of the face's bones."""
    messages = decoded(encoder.encode(replace(POSE, face=faces.FACES[name]), 0))
    assert [m.address[9:] for m in messages[-4:]] == ["Blend/Val", "Blend/Apply", "OK", "T"]
    values = [m.params for m in messages if m.address == "/VMC/Ext/Blend/Val"]
    assert all(isinstance(value, float) for _, value in values)
    bones = {
        m.params[0]: m.params[4:]
        for m in messages
        if m.params[:1] and m.params[0] in faces.EYES_AND_JAW
    }
    return {n: round(v, 1) for n, v in values if v > 0.05}, [n for n, _ in values], bones


@pytest.mark.parametrize(
    ("blend_shapes", "wanted"),
    [
        (None, ["U", "Blink_L", "Blink", "LookLeft"]),
        ("vrm1", ["ou", "blinkLeft", "blink", "lookLeft"]),
    ],
)
def test_an_unknown_avatar_gets_presets_and_no_eye_bones(blend_shapes, wanted):
    encoder = VmcEncoder(None, blend_shapes)
    for face, name in zip(("U", "wink", "blink", "left"), wanted, strict=True):
        on, names, bones = sent_face(encoder, face)
        assert list(on) == [name] and set(wanted) <= set(names) and not bones
    assert sent_face(encoder, "PP")[0] == {}


def test_perfect_sync_can_be_asked_for():
    on, names, _ = sent_face(VmcEncoder(None, "arkit"), "wink")
    assert on == {"EyeBlinkLeft": 1}
    assert [name.lower() for name in names] == [name.lower() for name in FACE_NAMES]


@pytest.mark.parametrize("version", [0, 1])
def test_a_users_avatar_gets_its_own_names_and_turns_its_eyes(tmp_path, version):
    avatar = read_avatar(faces.vrm_avatar(tmp_path / "a.vrm", version))
    encoder = VmcEncoder(avatar)
    assert sent_face(encoder, "U")[0] == {["U", "ou"][version]: 1}
    assert sent_face(encoder, "wink")[0] == {["Blink_L", "blinkLeft"][version]: 1}
    sent = [sent_face(encoder, face) for face in ("sil", "left", "up")]
    assert all(on == {} and bones.keys() == {"LeftEye", "RightEye"} for on, _, bones in sent)
    # In Unity, every avatar faces +Z and has its left at -X.
    head = avatar.rig.rest.world_rotations()[0, avatar.rig.bones["head"]] * (1, -1, -1, 1)
    for eye in ("LeftEye", "RightEye"):
        turns = Rotation.from_quat(head) * Rotation.from_quat([bones[eye] for *_, bones in sent])
        assert faces.yaw_and_pitch(turns).ravel() == pytest.approx((0, 0, -4, 0, 0, -4), abs=0.05)


@pytest.mark.parametrize("version", [0, 1])
def test_a_perfect_sync_avatar_gets_no_vowels(tmp_path, version):
    custom = [name[0].upper() + name[1:] for name in FACE_NAMES]
    encoder = VmcEncoder(read_avatar(faces.vrm_avatar(tmp_path / "a.vrm", version, custom)))
    on, names, bones = sent_face(encoder, "U")
    assert max(on, key=on.get) == "MouthPucker" and not bones
    assert len(names) == len(custom)
    assert set(names) - set(custom) <= {"Blink_L", "Blink_R", "blinkLeft", "blinkRight"}


def test_the_arms_are_fitted_to_a_body_without_changing_the_pose():
    rest = standing(1)
    pose = Pose(0, 0.0, rest.root[0], rest.rotations[0])
    wide = Body(Body.of(dict(zip(HUMANOID.joints, T_POSE, strict=True))).joints, width=2.5)
    plain, fitted = (
        received_positions(decoded(VmcEncoder(body=body).encode(pose, 0)), rigs.vrm_t_pose())
        for body in (None, wide)
    )
    assert fitted["leftHand"][0] > plain["leftHand"][0] + 0.05
    assert np.array_equal(pose.rotations, standing(1).rotations[0])


def first_frame_relayed(options, meanwhile):
    """Run the command until an app has one frame from it."""
    with socket.socket(type=socket.SOCK_DGRAM) as app:
        app.bind(("127.0.0.1", 0))
        app.settimeout(0.02)
        command = [sys.executable, "-m", "cospeech", "vmc", "--port", str(app.getsockname()[1])]
        process = subprocess.Popen([*command, *options])
        datagrams, deadline = [], time.monotonic() + 60
        try:
            while b"/VMC/Ext/T" not in b"".join(datagrams) and time.monotonic() < deadline:
                meanwhile()
                with suppress(TimeoutError):
                    datagrams.append(app.recv(65536))
        finally:
            process.terminate()
            process.wait()
    return received_positions(decoded(datagrams), rigs.vrm_t_pose())


def test_the_command_relays_the_running_engine():
    anywhere = "tcp://127.0.0.1:*"
    config = Config(publish=anywhere, listen=anywhere, recognition=False)
    with Engine(config) as engine, engine.subscriber() as subscriber:
        poses = [subscriber.receive(60)]

        def listen():
            poses.extend(iter(lambda: subscriber.receive(0), None))

        found = first_frame_relayed(["--address", engine.publish], listen)
        listen()
    motions = (Motion(pose.rotations[None], pose.root[None]) for pose in reversed(poses))
    assert any(rigs.worst_degrees(found, motion) < 0.1 for motion in motions)


def test_the_command_relays_one_agent_of_an_encrypted_stream(tmp_path):
    with zmq.Context.instance().socket(zmq.PUB) as engine:
        create_certificates(tmp_path, "own")
        engine.curve_secretkey = load_certificate(create_certificates(tmp_path, "engine")[1])[1]
        engine.curve_server = True
        engine.bind("tcp://127.0.0.1:*")

        def publish():
            engine.send_multipart(wire.encode_skeleton("ann", HUMANOID))
            engine.send_multipart(wire.encode_pose("ann", POSE))

        options = ["--address", engine.last_endpoint.decode(), "--agent", "ann", "--keys", tmp_path]
        assert rigs.worst_degrees(first_frame_relayed(options, publish), MOTION) < 0.1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--address", "5556"], "write it like tcp://"),
        (["--keys", "absent"], "cannot read the keys in absent"),
        (["--port", "70000"], "1 to 65535"),
        (["--bone-map", "bones.json"], "give --vrm too"),
        (["--vrm", "absent.vrm"], "cannot read absent.vrm"),
    ],
)
def test_a_mistake_is_one_line(capsys, options, cause):
    assert main(["vmc", "--address", "inproc://unused", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
