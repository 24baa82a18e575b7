"""The Python client against a real engine."""

import signal
import sys
import time

import numpy as np
import pytest

from cospeech import Engine
from cospeech_client import Client, Refused
from service.harness import PATIENCE, RATE, config, until


def queued(client):
    return client.status()["agents"][client.agent]


def test_a_refused_say_queues_nothing(speech):
    with Engine(config(max_queued_seconds=40)) as engine, engine.client() as client:
        with pytest.raises(Refused, match="over 40 s"):
            client.say(np.resize(speech, 60 * RATE), RATE)
        assert (queued(client)["utterances"], queued(client)["queued_seconds"]) == ([], 0)
        assert client.say(np.resize(speech, 39 * RATE), RATE)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("op", ["say", "audio"])
def test_chunks_may_split_a_sample(speech, kind, op, monkeypatch):
    pcm, received = speech[:RATE].tobytes(), []
    with Engine(config()) as engine, engine.client() as client, client.utterance(RATE) as utterance:
        request = client.request

        def noted(op, **fields):
            received.append(bytes(fields["pcm"]))
            return request(op, **fields)

        monkeypatch.setattr(client, "request", noted)
        for at in range(0, len(pcm), 4001):
            chunk = kind(pcm[at : at + 4001])
            utterance.push(chunk) if op == "say" else client.audio(chunk, RATE)
    assert b"".join(received) == pcm


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
@pytest.mark.parametrize("proxied", [False, True])
def test_a_request_that_timed_out_on_a_hung_engine_never_plays(command, speech, proxied):
    engine = front = command("run", "--source", "socket")
    if proxied:
        front = command("proxy", "--engine", engine.publish, engine.listen)
    with Client(front.listen, timeout=PATIENCE) as client:
        until(lambda: _answers(client))
        engine.process.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        client.timeout = 1
        with pytest.raises((TimeoutError, Refused), match="answer"):
            client.say(speech, RATE)
        time.sleep(0.2)
        engine.process.send_signal(signal.SIGCONT)
        client.timeout = 1.1  # Shorter than the hang, so this request may have to be sent again.
        until(lambda: _answers(client))
        assert queued(client)["utterances"] == []


def _answers(client):
    try:
        return client.status()
    except (Refused, TimeoutError):
        return False
