"""The stream and the requests over a WebSocket."""

import socket
import threading
from urllib.parse import urlsplit

import msgpack
import numpy as np
import pytest
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.frames import Opcode
from websockets.uri import parse_uri

from cospeech import UserError
from cospeech.web import Access, Gateway, door
from cospeech.web.page_requests import UNANSWERED_LIMIT
from cospeech.web.page_socket import UNREAD_LIMIT
from cospeech_client import wire
from service.harness import RATE, until
from web.visitors import get

SECOND = {"rate": RATE, "pcm": bytes(2 * RATE)}


def test_a_page_gets_the_very_messages_of_zeromq(engine, serve, visit):
    with engine.subscriber() as subscriber:
        subscriber.receive(60)
        visitor = visit(serve(engine))
        sent = visitor.next("pose/default/")
        while (pose := subscriber.receive(60)).frame < sent["frame"]:
            pass
    assert visitor.seen[0]["topic"] == "state"
    for message, (topic, body) in [
        (sent, wire.encode_pose("default", pose)),
        (
            visitor.all_of("skeleton/default/")[0],
            wire.encode_skeleton("default", subscriber.skeleton),
        ),
    ]:
        expected = msgpack.unpackb(body) | {"topic": topic.decode()}
        np.testing.assert_allclose(message.pop("offsets", 0), expected.pop("offsets", 0), atol=1e-6)
        assert message == expected


def test_every_request_is_passed_on_for_the_connections_agent(engine, serve, visit):
    visitor = visit(serve(engine), "?agent=ann%20lee")
    requests = [
        ("create", {"seed": 1}),
        ("style", {"style": "calm", "intensity": 0.5}),
        ("posture", {"name": "seated"}),
        ("body", {"measures": None}),
        ("look", {"target": [1, 1.5, 2]}),
        ("gesture", {"name": "wave"}),
        ("think", {}),
        ("hear", SECOND),
        ("audio", {"rate": RATE, "pcm": bytes(640)}),
        ("words", {"text": "hello"}),
        ("say", SECOND | {"utterance": "u", "words": []}),
        ("status", {}),
        ("interrupt", {}),
    ]
    for op, fields in requests:  # all at once, and so in order
        visitor.send(op=op, id=[op], **fields)
    replies = {reply.pop("id")[0]: reply for reply in (visitor.reply() for _ in requests)}
    assert [op for op, reply in replies.items() if reply["ok"]] == [op for op, _ in requests]
    assert replies["say"].keys() == {"ok", "utterance", "time", "delay"}
    ann = replies["status"]["agents"]["ann lee"]
    assert (ann["style"], ann["posture"], ann["utterances"]) == ("calm", "seated", ["u"])
    visitor.next("event/ann lee/", type="ended", reason="interrupted")
    assert visitor.ask("remove", agent="default") == {"ok": True}
    assert list(visitor.ask("status")["agents"]) == ["ann lee"]
    assert not visitor.all_of("pose/default/") + visitor.all_of("event/default/")


def test_subscribe_moves_a_page_to_another_agent(engine, serve, visit):
    visitor = visit(serve(engine))
    visitor.ask("create", agent="ann")
    visitor.next("pose/default/")
    assert "slash" in visitor.ask("subscribe", agent="a/b")["error"]
    assert visitor.ask("subscribe", agent="ann")["ok"]
    assert visitor.all_of("state")[-1]["agent"] == "ann"
    moved = len(visitor.seen)
    for _ in range(3):
        visitor.next("pose/ann/")
    assert not any("default" in message["topic"] for message in visitor.seen[moved:])
    topics = [message.get("topic") for message in visitor.seen]
    assert topics.index("skeleton/ann/") < topics.index("pose/ann/")


def test_a_bad_message_gets_a_refusal_and_the_connection_goes_on(engine, serve, visit):
    visitor = visit(serve(engine, max_message_mb=1))
    pack = msgpack.packb
    for message, cause in [
        ('{"op": "status"}', "not text"),
        (b"", "bad request"),
        (pack([1]), "bad request"),
        (pack({1: 2}), "bad request"),
        (b"\x81\xa1\xff\x01", "bad request"),
        (b"\x81\xa2op" + b"\x91" * 100_000, "bad request"),
        (pack({str(key): 0 for key in range(1000)}), "too many fields"),
        (pack({"agent": "ann"}), "no op"),
        (pack({"op": 5}), "op"),
        (pack({"op": "dance"}), "dance"),
        (pack({"op": "think", "hard": True}), "hard"),
        (pack({"op": "subscribe", "name": "ann"}), "name"),
        (pack({"op": "status", "id": "x" * 999}), "id"),
        (pack({"op": "say", "rate": RATE, "pcm": bytes(2**20)}), "over 1 MB"),
    ]:
        visitor.socket.send(message)
        assert cause in visitor.reply()["error"]
    assert visitor.ask("status", id=7)["id"] == 7
    with pytest.raises(ConnectionClosed):
        visitor.ask("say", rate=RATE, pcm=bytes(2**21))


def test_a_slow_page_loses_old_poses_but_no_event_and_holds_up_nobody(scripted, serve, visit):
    gateway = serve(scripted)
    place = urlsplit(gateway.url)
    # Unlike the usual client, this one reads nothing until it is told to.
    slow = ClientProtocol(parse_uri(f"ws://{place.netloc}/socket"))
    slow.send_request(slow.connect())
    with socket.create_connection((place.hostname, place.port), timeout=60) as link:
        link.sendall(b"".join(slow.data_to_send()))
        quick = visit(gateway)
        until(lambda: len(gateway.pages) == 2)
        scripted.wait_for_subscriber()
        scripted.skeleton()
        for frame in range(300):  # The kernel's buffers would hold all of these.
            scripted.event("gesture", frame)
            scripted.pose(frame)
            quick.next("pose/default/", frame=frame)
        read = []
        while not read or (read[-1]["topic"], read[-1].get("frame")) != ("pose/default/", 299):
            slow.receive_data(link.recv(2**20))
            link.sendall(b"".join(slow.data_to_send()))
            frames = [e for e in slow.events_received() if getattr(e, "opcode", 0) == Opcode.BINARY]
            read += [msgpack.unpackb(frame.data) for frame in frames]

    def frames_of(topic):
        return [message["frame"] for message in read if message["topic"] == topic]

    assert frames_of("pose/default/") == [*range(UNREAD_LIMIT), 299]
    assert frames_of("event/default/") == list(range(300))


def test_a_page_has_only_so_many_requests_in_hand(scripted, serve, visit):
    gateway = serve(scripted)
    greedy, other = visit(gateway), visit(gateway, "?agent=other")
    for number in range(2 * UNANSWERED_LIMIT):
        greedy.send(op="think", id=number)
    waiting = [scripted.speech.recv_multipart() for _ in range(UNANSWERED_LIMIT)]
    other.send(op="think")
    waiting.append(scripted.speech.recv_multipart())
    assert msgpack.unpackb(waiting[-1][-1]) == {"op": "think", "agent": "other"}
    for _ in range(2 * UNANSWERED_LIMIT + 1):
        *envelope, _ = waiting.pop(0) if waiting else scripted.speech.recv_multipart()
        scripted.speech.send_multipart([*envelope, msgpack.packb({"ok": True})])
    numbers = [greedy.reply()["id"] for _ in range(2 * UNANSWERED_LIMIT)]
    assert numbers == list(range(2 * UNANSWERED_LIMIT))


def test_the_number_of_pages_is_limited(serve, visit, monkeypatch):
    monkeypatch.setattr(door, "MAX_PAGES", 1)
    gateway = serve()
    visit(gateway).next("state")
    with pytest.raises(InvalidStatus, match="503"):
        visit(gateway)


def test_the_owner_adds_requests_files_and_messages(serve, visit, tmp_path, caplog):
    def refuse(page, fields):
        raise UserError(f"not for {page.agent}")

    release = threading.Event()
    requests = {
        "wait": lambda page, fields: {"got": release.wait(60) and fields},
        "refuse": refuse,
        "fail": lambda page, fields: int("a secret"),
    }
    (tmp_path / "sound").write_bytes(b"b")
    files = {"/a.json": b"a", "/b b.ogg": tmp_path / "sound", "/c.glb": lambda: b"c"}
    gateway = serve(requests=requests, files=files, info={"mode": "demo"}, agent="ann")
    visitor = visit(gateway)
    assert visitor.next("state")["info"] == {"mode": "demo"}
    visitor.send(op="wait", id=1, data=b"x")  # It blocks, and the others are answered meanwhile.
    assert visitor.ask("refuse") == {"ok": False, "error": "not for ann"}
    assert "see its log" in visitor.ask("fail")["error"]
    assert "a secret" in caplog.text
    release.set()
    assert visitor.reply() == {"ok": True, "got": {"data": b"x"}, "id": 1}
    gateway.broadcast("robot", {"angle": 1}, droppable=True)
    assert visitor.next("robot")["angle"] == 1
    responses = [get(gateway, path) for path in ("/a.json?x=1", "/b%20b.ogg", "/c.glb")]
    assert [response.body for response in responses] == [b"a", b"b", b"c"]
    assert responses[1].headers["Content-Type"] == "audio/ogg"


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_closing_frees_the_port_and_the_threads_even_with_idle_connections(serve, visit, capfd):
    gateway = serve()
    port, visitor = urlsplit(gateway.url).port, visit(gateway)
    with pytest.raises(UserError, match="in use"):
        Gateway("tcp://127.0.0.1:1", access=Access(port=port))
    with socket.create_connection(("127.0.0.1", port), timeout=60) as idle:
        get(gateway, "/none")
        gateway.close()
        assert idle.recv(1) == b""
    with pytest.raises(ConnectionClosed):
        visitor.reply()
    assert not any(thread.name == "gateway" for thread in threading.enumerate())
    with pytest.raises(UserError, match="write it like"):
        Gateway("nowhere", access=Access(port=port))
    socket.create_server(("127.0.0.1", port)).close()
    assert not capfd.readouterr().err
