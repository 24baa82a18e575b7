import json
import re
import time

import msgpack
import numpy as np
import pytest
import zmq
from scipy.spatial.transform import Rotation

from clients import peers
from clients.editors import UNITY, UNITY_PACKAGE, Puppet
from cospeech_client import Subscriber
from files import rigs
from files.sounds import voice

HELD = rigs.wild_motion(1)


def saying(address, folder, samples, rate):
    """`samples` is (samples, channels)."""
    samples.astype("<f4").tofile(folder / "clip")
    return peers.Program(*UNITY.probe(), "say", address, folder / "clip", samples.shape[1], rate)


def test_every_asset_has_a_meta_file_with_its_own_guid():
    """Unity ignores the rest in a package from a git URL."""
    metas = set(UNITY_PACKAGE.rglob("*.meta"))
    assets = set(UNITY_PACKAGE.rglob("*")) - metas
    assert {path.with_name(path.name + ".meta") for path in assets} == metas
    guids = {re.search("^guid: ([0-9a-f]{32})$", meta.read_text(), re.M)[1] for meta in metas}
    assert len(guids) == len(assets)
    assert all(
        json.loads(p.read_text())["name"] for p in assets if p.suffix in (".json", ".asmdef")
    )


def test_weight_and_mask_blend_with_the_avatars_own_pose(tmp_path):
    puppet = Puppet(UNITY, rigs.character(a_pose=True), tmp_path)
    found, turns = {}, {}
    with peers.publishing(peers.looping(HELD)) as address:
        for option in ("whole", "half", "upper"):
            with puppet.following(address, option) as probe:
                found[option] = puppet.shown(probe, 1)[1]
                turns[option] = Rotation.from_quat(puppet.rotations[0, 1:])
    rest = (puppet.turns[puppet.figure.parents].inv() * puppet.turns)[1:]
    whole, half = ((rest.inv() * turns[option]).as_rotvec() for option in ("whole", "half"))
    assert half == pytest.approx(whole / 2, abs=1e-3)
    assert np.abs(whole).max() > 1
    for at, joint in enumerate(puppet.figure.joints):
        if re.search("hips|Leg|Foot|Toes", joint):
            assert found["upper"][joint][0] == pytest.approx(puppet.figure.points[at], abs=1e-4)
        else:
            assert turns["upper"][at - 1].approx_equal(turns["whole"][at - 1], 1e-4)


def test_clips_queue_in_the_engine_and_can_be_interrupted(running_engine, tmp_path):
    publish, listen = running_engine
    events, heard = [], []

    def wait_for(count):
        deadline = time.monotonic() + peers.TIMEOUT
        while len(events) < count and time.monotonic() < deadline:
            subscriber.receive(0.1)

    def note(event):
        events.append((event.type, event.reason))
        heard.append(time.time())

    with Subscriber(publish, on_event=note) as subscriber:
        assert subscriber.receive(peers.TIMEOUT)
        with saying(listen, tmp_path, np.tile(voice(30)[:, None], 2), 16000) as probe:
            first, second = map(float, next(probe.lines("starts ")).split())
            wait_for(1)
            print(file=probe.stdin, flush=True)
            assert probe.wait(peers.TIMEOUT) == 0
            wait_for(2)
    assert events[:2] == [("started", ""), ("ended", "interrupted")]
    assert first == pytest.approx(heard[0], abs=5)
    assert second - first == pytest.approx(30, abs=5)


def test_a_clip_arrives_as_mono_int16_in_numbered_chunks(tmp_path):
    mono = voice(7, 44100)
    with zmq.Context.instance().socket(zmq.ROUTER) as router:
        router.rcvtimeo = 1000 * peers.TIMEOUT
        address = f"tcp://127.0.0.1:{router.bind_to_random_port('tcp://127.0.0.1')}"
        with saying(address, tmp_path, mono[:, None] * (1.5, 0.5), 44100):
            chunks = []
            while not (chunks and chunks[-1]["last"]):
                sender, payload = router.recv_multipart()
                chunks.append(msgpack.unpackb(payload))
                router.send_multipart([sender, msgpack.packb({"ok": True, "delay": 0.1})])
    assert [(chunk["index"], chunk["rate"]) for chunk in chunks] == [(0, 44100), (1, 44100)]
    pcm = np.frombuffer(b"".join(chunk["pcm"] for chunk in chunks), "<i2")
    assert np.abs(pcm / 32767 - mono).max() < 1e-4


def test_the_engines_refusal_reaches_the_caller(running_engine, tmp_path):
    with saying(running_engine[1], tmp_path, np.zeros((100, 1)), rate=3) as probe:
        assert "rate" in next(probe.lines("error "))
