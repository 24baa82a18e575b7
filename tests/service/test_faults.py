"""Over real sockets. In each test the witness, another agent, must lose no frame."""

from concurrent.futures import ThreadPoolExecutor

import msgpack
import numpy as np
import pytest
import zmq

from cospeech import Engine
from cospeech_client import Client, Refused, Subscriber
from cospeech_client.sockets import open_socket
from service.harness import PATIENCE, RATE, assert_unbroken, config, free_address, take, until


def ask(address, *parts, kind=zmq.REQ):
    with open_socket(kind) as socket:
        socket.rcvtimeo = 1000 * PATIENCE
        socket.connect(address)
        socket.send_multipart(parts)
        return msgpack.unpackb(socket.recv_multipart()[-1])


@pytest.mark.parametrize("kind", [zmq.REQ, zmq.DEALER])
def test_the_wire_contract(engine, kind):
    audio = {"op": "audio", "agent": "Zoë <b>", "rate": 16000, "pcm": bytes(640)}
    assert ask(engine.listen, msgpack.packb(audio), kind=kind) == {"ok": True}
    bodies = {}
    with open_socket(zmq.SUB) as socket:
        socket.rcvtimeo = 1000 * PATIENCE
        socket.subscribe("")
        socket.connect(engine.publish)
        while len(bodies) < 4:
            topic, payload = socket.recv_multipart()
            bodies[topic.decode()] = msgpack.unpackb(payload)
    skeleton, pose = bodies["skeleton/Zoë <b>/"], bodies["pose/default/"]
    assert set(skeleton) == {"v", "joints", "parents", "offsets", "fps", "face_names", "face_rules"}
    assert set(pose) == {"v", "frame", "time", "root", "rotations", "face"}
    assert len(pose["rotations"]) == len(skeleton["joints"]) * 4 * 4


def test_a_subscriber_that_stalls(engine, witness):
    with open_socket(zmq.SUB) as stalled:
        stalled.rcvhwm, stalled.rcvbuf = 1, 1024
        stalled.connect(engine.publish)
        for _ in range(6000):  # each is answered with skeletons, which fills every queue on the way
            stalled.subscribe("skeleton/default/")
        stalled.subscribe("")
        witness.sees_more(45)
        assert stalled.poll(0)


def test_a_subscriber_that_joins_late(engine, witness):
    witness.sees_more()
    with engine.subscriber("witness") as late:
        poses = take(late, 5)
        assert poses[0].frame >= 10
        assert len(late.skeleton.joints) == len(poses[0].rotations)


def test_a_subscriber_that_dies(engine, witness, command):
    code = f"import cospeech_client as c\nfor p in c.Subscriber({engine.publish!r}): print('pose')"
    subscriber = command(script=("-uc", code))
    subscriber.says("pose")
    subscriber.kill()


def test_a_sender_that_vanishes_mid_utterance(engine, witness, speech):
    events = []
    with engine.subscriber(on_event=events.append) as poses:
        take(poses, 1)
        with engine.client() as vanishing:
            vanishing.utterance(RATE).push(speech[: RATE // 2])
        with engine.client() as client:
            assert client.say(speech[: RATE // 10], RATE) is None
        until(lambda: take(poses, 1) and len(events) == 4)
    assert [event.reason for event in events] == ["", "abandoned", "", "finished"]


def test_malformed_oversized_and_out_of_order_messages(engine, witness, speech):
    for parts in ([b""], [b"\xc1"], [b"two", b"parts"], [msgpack.packb([1])], [b"\x80"]):
        assert "bad request" in ask(engine.listen, *parts)["error"]
    assert "over 1 MB" in ask(engine.listen, bytes(2**20 + 1))["error"]
    with engine.client() as client:
        chunk = {"utterance": "a", "rate": RATE, "pcm": speech[:RATE].tobytes(), "last": False}
        with pytest.raises(Refused, match="start at index 0"):
            client.request("say", index=1, **chunk)
        client.request("say", index=0, **chunk)
        for index in (0, 2):
            with pytest.raises(Refused, match="send chunk 1"):
                client.request("say", index=index, **chunk)
        client.request("say", index=1, **chunk)
        with pytest.raises(Refused, match="saying an utterance"):
            client.audio(speech[:320], RATE)


def test_a_message_too_large_to_read_costs_its_sender_the_connection(engine, witness):
    with (
        open_socket(zmq.DEALER) as socket,
        socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as losses,
    ):
        socket.connect(engine.listen)
        socket.send(bytes(3 * 2**20))
        assert losses.poll(1000 * PATIENCE)
        socket.disable_monitor()
    assert ask(engine.listen, msgpack.packb({"op": "status"}))["ok"]


def test_the_client_splits_long_speech(engine, speech):
    with engine.client() as client:
        client.say(np.tile(speech, 3), RATE)
        assert client.status()["agents"]["default"]["queued_seconds"] > 2 * len(speech) / RATE


def test_nan_and_clipped_audio(engine, witness, speech):
    wild = speech[: RATE // 2].astype("<f4") * 1e30
    wild[::7], wild[1::11] = np.nan, np.inf
    with engine.subscriber() as poses, engine.client() as client:
        client.request("audio", rate=44100, pcm=wild.tobytes(), format="float32")
        client.audio(np.sign(speech[: RATE // 4]) * np.int16(32767), RATE)
        cue = client.say(wild, RATE)
        received = take(poses, 1)
        while received[-1].time < cue.time + 0.7:
            received += take(poses, 1)
    assert_unbroken(received)


def test_clients_recover_from_a_restart(command, speech):
    publish, listen = free_address(), free_address()
    arguments = ("run", "--source", "none", "--publish", publish, "--listen", listen)
    first = command(*arguments)
    with Client(listen, "ann", timeout=PATIENCE) as client, Subscriber(publish, "ann") as poses:
        client.set_style(intensity=0.5)
        client.posture("seated")
        take(poses, 5)
        first.kill()
        while poses.receive(0.3):
            pass
        command(*arguments)
        assert client.say(speech, RATE).time == 0
        assert_unbroken(take(poses, 5))
        ann = client.status()["agents"]["ann"]
        assert (ann["intensity"], ann["posture"]) == (0.5, "seated")


def test_a_request_that_an_engine_dies_with_is_sent_again():
    address = free_address()
    with Client(address, timeout=PATIENCE) as client, ThreadPoolExecutor() as pool:
        with zmq.Context() as context, context.socket(zmq.ROUTER) as doomed:
            doomed.bind(address)
            status = pool.submit(client.status)
            assert doomed.poll(1000 * PATIENCE)
        with Engine(config(listen=address)):
            assert "default" in status.result()["agents"]


def test_no_engine_is_a_timeout_that_names_the_address():
    address = free_address()
    with Client(address, timeout=0.1) as client, pytest.raises(TimeoutError, match=address):
        client.status()
