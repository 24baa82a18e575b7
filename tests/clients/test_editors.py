"""What the Unity and Unreal clients both promise."""

import socket
import time

import msgpack
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clients import peers
from clients.editors import UNITY, UNREAL, Puppet
from cospeech.formats.avatar import read_avatar
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.motion import Motion
from cospeech_client import Client, Subscriber
from files import rigs
from files.sounds import voice

pytestmark = pytest.mark.parametrize("editor", [UNITY, UNREAL], ids=["unity", "unreal"])
WILD = rigs.wild_motion(8, spread=0.4)


def between_frames(motion, frames):
    """The looping motion at fractional frames."""
    before = np.floor(frames).astype(int)
    a, b = motion[before % len(motion)], motion[(before + 1) % len(motion)]
    share = (frames - before)[:, None]
    first, second = (Rotation.from_quat(end.rotations.reshape(-1, 4)) for end in (a, b))
    turns = (first.inv() * second).as_rotvec() * np.repeat(share, len(JOINT), 0)
    rotations = (first * Rotation.from_rotvec(turns)).as_quat().reshape(a.rotations.shape)
    return Motion(rotations, a.root + share * (b.root - a.root))


def follow_wild(puppet, count=20):
    with peers.publishing(peers.looping(WILD)) as address, puppet.following(address) as probe:
        times, found = puppet.shown(probe, count)
    return found, between_frames(WILD, times * 30), times * 30


def degrees_between(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1)))


def palm(points, side):
    length = points[side + "MiddleProximal"] - points[side + "Hand"]
    return np.cross(length, points[side + "IndexProximal"] - points[side + "LittleProximal"])


@pytest.mark.parametrize("a_pose", [False, True], ids=["T", "A"])
def test_limbs_point_as_the_streams_do_between_frames(editor, a_pose, tmp_path):
    found, motion, frames = follow_wild(Puppet(editor, rigs.character(a_pose), tmp_path), 40)
    wanted = rigs.motion_positions(motion)
    assert rigs.worst_degrees(found, motion) < 2
    for side in ("left", "right"):
        assert degrees_between(palm(found, side), palm(wanted, side)).max() < 2
    assert (np.abs(frames - frames.round()) > 0.1).any()
    shift = motion.root - HUMANOID.offsets[0]
    assert found["hips"] == pytest.approx((0, 0.72, 0) + 0.8 * shift, abs=0.03)


def test_optional_bones_may_be_missing(editor, tmp_path):
    figure = rigs.character(True, without="upperChest|Shoulder|neck|Toes|Ring|Little")
    found, motion, _ = follow_wild(Puppet(editor, figure, tmp_path))
    limbs = [
        limb for limb in rigs.LIMBS if set(limb) <= set(figure.joints) and "Hand" not in limb[0]
    ]
    assert rigs.worst_degrees(found, motion, limbs=limbs) < 2


@pytest.mark.parametrize("name", ["human-male", "human-female"])
def test_real_avatars_follow_to_their_fingertips(editor, name, shared, tmp_path):
    rig = read_avatar(shared / f"data/avatars/{name}.glb").rig
    joint_of = {bone: joint for joint, bone in rig.bones.items()}
    bones = [rig.bones["hips"]]
    for bone, parent in enumerate(rig.skeleton.parents):
        if parent in bones:
            bones.append(bone)
            joint_of.setdefault(bone, f"after_{joint_of[parent]}")
    parents = [-1] + [bones.index(rig.skeleton.parents[bone]) for bone in bones[1:]]
    figure = rigs.Character([joint_of[b] for b in bones], parents, rig.rest.positions()[0, bones])
    turns = Rotation.from_quat(rig.rest.world_rotations()[0, bones]).as_matrix()
    turns = Rotation.from_matrix(editor.axes @ turns @ np.linalg.inv(editor.axes))
    found, motion, _ = follow_wild(Puppet(editor, figure, tmp_path, turns))
    assert rigs.worst_degrees(found, motion) < 2
    for joint in (joint for joint in JOINT if joint.endswith("Distal")):
        turned = Rotation.from_quat(motion.world_rotations()[:, JOINT[joint]])
        wanted = turned.apply(HUMANOID.offsets[JOINT[joint]])
        assert degrees_between(found[f"after_{joint}"] - found[joint], wanted).max() < 2


def test_a_rig_that_lacks_bones_is_refused_with_their_names(editor, tmp_path):
    puppet = Puppet(editor, rigs.character(without="leftLowerArm|rightFoot"), tmp_path)
    with peers.publishing(peers.looping(WILD)) as address, puppet.following(address) as probe:
        error = next(probe.lines("error "))
    assert editor.name("leftLowerArm") in error
    assert editor.name("rightFoot") in error
    assert editor.name("leftFoot") not in error


def test_bad_messages_are_dropped_and_the_rest_are_shown(editor, tmp_path):
    good = peers.looping(WILD[:1])
    topic, payload = good(0)
    body, rng = msgpack.unpackb(payload), np.random.default_rng(0)
    wrong = [{"rotations": np.full((len(JOINT), 4), v, "<f4").tobytes()} for v in (np.nan, 0)]
    wrong += [{"rotations": bytes(12)}, {"root": [np.inf, 0, 0]}, {"root": "x"}, {"time": None}]
    wrong += [{"v": 2, "rotations": WILD.rotations[1].tobytes()}]
    broken = [payload[:100], b"", b"\x91" * 5000, b"\xdd\xff\xff\xff\xff", rng.bytes(300)]
    bad = [[topic, part] for part in broken + [msgpack.packb(body | change) for change in wrong]]
    cyclic = {"v": 1, "joints": ["a"], "parents": [5], "offsets": [[0, 0, 0]]}
    bad.append([b"skeleton/default/", msgpack.packb(cyclic)])
    puppet = Puppet(editor, rigs.character(), tmp_path)
    mixed = peers.publishing(lambda frame: good(frame) if frame % 2 else bad[frame // 2 % len(bad)])
    with mixed as address, puppet.following(address) as probe:
        _, found = puppet.shown(probe, 100)
    assert rigs.worst_degrees(found, WILD[:1]) < 2
    assert np.ptp(found["hips"], axis=0).max() < 1e-4


def test_a_wrong_address_is_explained(editor, tmp_path):
    with Puppet(editor, rigs.character(), tmp_path).following("127.0.0.1") as probe:
        assert "write it like tcp://" in next(probe.lines())


@pytest.mark.parametrize("peer", ["engine", "silent", "absent"])
def test_repeated_play_and_stop_leaves_no_thread_or_socket(editor, peer, running_engine):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        addresses = {
            "engine": running_engine,
            "silent": [f"tcp://127.0.0.1:{silent.getsockname()[1]}"] * 2,
            "absent": [peers.free_address()] * 2,
        }
        with peers.Program(*editor.probe(), "cycle", *addresses[peer], 6) as p:
            assert next(p.lines("left ")) == "0 0"
            assert p.wait(peers.TIMEOUT) == 0


def test_it_follows_the_engine_and_finds_it_again_after_a_restart(editor, tmp_path):
    puppet = Puppet(editor, rigs.character(a_pose=True), tmp_path)
    publish, listen = peers.free_address(), peers.free_address()
    with puppet.following(publish) as probe:
        for _ in range(2):
            next(probe.lines("stale "))
            with (
                peers.engine(publish, listen),
                Client(listen, timeout=peers.TIMEOUT) as client,
                Subscriber(publish) as subscriber,
            ):
                client.say(voice(20), 16000)
                poses = [subscriber.receive(peers.TIMEOUT)]
                deadline = time.monotonic() + peers.TIMEOUT
                while puppet.shown(probe, 1)[0][0] < poses[0].time:
                    assert time.monotonic() < deadline
                times, found = puppet.shown(probe, 40)
                while poses[-1].time <= times.max():
                    poses.append(subscriber.receive(peers.TIMEOUT))
            sent = Motion(np.array([p.rotations for p in poses]), np.array([p.root for p in poses]))
            frames = np.interp(times, [pose.time for pose in poses], range(len(poses)))
            assert rigs.worst_degrees(found, between_frames(sent, frames)) < 2
