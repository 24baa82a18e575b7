import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
import zmq

from cospeech import Engine
from cospeech.service.keys import make_keys
from cospeech_client import Client, Refused, Subscriber
from cospeech_client.sockets import open_socket
from service.harness import PATIENCE, RATE, assert_unbroken, config, free_address, take, until


def answers(client):
    try:
        return client.status()
    except Refused:
        return False


@pytest.mark.parametrize("secure", [False, True])
def test_two_engines_serve_their_own_agents_behind_one_address(command, speech, tmp_path, secure):
    make_keys(tmp_path, "client")
    keys, client_keys = (tmp_path / "engine", tmp_path / "client") if secure else (None, None)
    publish, listen = free_address(), free_address()
    arguments = ["proxy", "--publish", publish, "--listen", listen]
    with Engine(config(keys=keys), source="none") as first:
        with Engine(config(keys=keys), source="none") as second:
            for engine in (first, second):
                arguments += ["--engine", engine.publish, engine.listen]
            proxy = command(*arguments, *(["--keys", keys] if secure else []))
            clients = [Client(listen, name, keys=client_keys, timeout=PATIENCE) for name in "da"]
            for client, engine in zip(clients, (first, second), strict=True):
                until(lambda client=client: answers(client))
                with client.utterance(RATE) as utterance:  # every chunk must find the same engine
                    for second_ in range(4):
                        utterance.push(speech[second_ * RATE : (second_ + 1) * RATE])
                client.hear(speech[:RATE], RATE)
                client.posture("seated")
                client.think()
                own = client.status()["agents"][client.agent]
                assert (own["posture"], own["thinking"]) == ("seated", True)
                with Subscriber(publish, client.agent) as poses, engine.client() as direct:
                    assert_unbroken(take(poses, 10))
                    assert list(direct.status()["agents"]) == [client.agent]
            with pytest.raises(Refused, match="bad request"):
                client.request("dance")
        clients[1].timeout = 0.5
        with pytest.raises((Refused, TimeoutError)):
            clients[1].status()
        with Subscriber(publish, "d") as poses:
            assert_unbroken(take(poses, 10))
        assert answers(clients[0])
    for client in clients:
        client.close()
    assert proxy.press_ctrl_c() == 0


def test_a_request_that_an_engine_dies_with_is_sent_again(command):
    address = free_address()
    proxy = command("proxy", "--engine", free_address(), address)
    with Client(proxy.listen, timeout=PATIENCE) as client, ThreadPoolExecutor() as pool:
        with zmq.Context() as context, context.socket(zmq.ROUTER) as doomed:
            doomed.bind(address)
            status = pool.submit(until, lambda: answers(client))
            assert doomed.poll(1000 * PATIENCE)
        with Engine(config(listen=address)):
            assert "default" in status.result(PATIENCE / 2)["agents"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_a_burst_waits_out_a_short_hang_and_later_requests_are_served(command):
    engine = command("run", "--source", "none")
    proxy = command("proxy", "--engine", engine.publish, engine.listen)
    with Client(proxy.listen, timeout=PATIENCE) as client, open_socket(zmq.DEALER) as burst:
        until(lambda: answers(client))
        burst.rcvtimeo = 1000 * PATIENCE
        burst.connect(proxy.listen)
        engine.process.send_signal(signal.SIGSTOP)
        for _ in range(300):
            burst.send(msgpack.packb({"op": "status"}))
        time.sleep(3.5)
        engine.process.send_signal(signal.SIGCONT)
        client.timeout = 3  # This is shorter than the hang, so the engine asks for it again.
        assert client.status()["accepting"]
        assert all(msgpack.unpackb(burst.recv())["ok"] for _ in range(300))
