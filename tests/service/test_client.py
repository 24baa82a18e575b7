"""The Python client against a real engine."""

import asyncio
import signal
import sys
import time

import numpy as np
import pytest

from cospeech import Engine
from cospeech.pose.body import Body
from cospeech.pose.humanoid import JOINT
from cospeech.pose.rig import T_POSE
from cospeech_client import (
    AsyncClient,
    AsyncSubscriber,
    AsyncUtterance,
    Client,
    Refused,
    Subscriber,
    Utterance,
)
from service.harness import PATIENCE, RATE, assert_unbroken, config, free_address, until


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


def test_a_body_outlives_the_engines_restart():
    measures = Body.of(dict(zip(JOINT, T_POSE, strict=True))).fields()
    with Client(address := free_address(), timeout=PATIENCE) as client:
        with Engine(config(listen=address)):
            client.body(measures)
        with Engine(config(listen=address)):
            client.think()
            assert queued(client)["body"] and client.connections_lost == 1
            client.body(None)
        with Engine(config(listen=address)):
            client.think()
            assert not queued(client)["body"]


def test_the_asyncio_classes_have_all_that_the_blocking_ones_do():
    pairs = (Client, AsyncClient), (Subscriber, AsyncSubscriber), (Utterance, AsyncUtterance)
    for blocking, awaited in pairs:
        assert {name for name in vars(blocking) if name[0] != "_"} <= set(vars(awaited))


def test_tasks_share_an_async_client_and_keep_their_order(engine, speech):
    async def main():
        events = []
        async with (
            AsyncClient(engine.listen, timeout=PATIENCE) as client,
            AsyncSubscriber(engine.publish, on_event=events.append) as poses,
        ):
            assert await poses.receive(PATIENCE) and "head" in poses.skeleton.joints
            async with client.utterance(RATE) as utterance:
                pushes = [utterance.push(speech[: RATE // 10], []) for _ in range(5)]
                *cues, status, refusal = await asyncio.gather(
                    *pushes, client.status(), client.gesture("nonsense"), return_exceptions=True
                )
            assert min(np.diff([cue.time for cue in cues])) > 0.099
            assert status["agents"]["default"]["utterances"] == [utterance.name]
            assert isinstance(refusal, Refused)
            await cues[0].wait_async()
            async for _ in poses:
                if events[-1:] and events[-1].type == "ended":
                    return events[-1]

    assert asyncio.run(asyncio.wait_for(main(), PATIENCE)).reason == "finished"


def test_cancelled_pushes_leave_an_utterance_in_order(engine, speech):
    async def main():
        async with AsyncClient(engine.listen, timeout=PATIENCE) as client:
            async with client.utterance(RATE) as utterance:
                for wait in np.linspace(0, 0.002, 60):  # before, during and after the request
                    push = asyncio.create_task(utterance.push(speech[: RATE // 4], []))
                    await asyncio.sleep(0)
                    time.sleep(wait)
                    push.cancel()
                assert await utterance.push(b"", [])
            assert await client.say(speech[:RATE], RATE, [])  # It has a cue, so the first ended.

    asyncio.run(main())


def test_a_task_that_is_cancelled_ends_its_utterance(engine, speech):
    async def speak(client, begun):
        async with client.utterance(RATE) as utterance:
            await utterance.push(speech[:RATE], [])
            begun.set()
            await asyncio.sleep(PATIENCE)

    async def main():
        async with AsyncClient(engine.listen, timeout=PATIENCE) as client:
            task = asyncio.create_task(speak(client, begun := asyncio.Event()))
            await begun.wait()
            task.cancel()
            await asyncio.wait([task])
            assert await client.say(speech[:RATE], RATE, [])

    asyncio.run(main())


def test_calls_that_were_cancelled_or_timed_out_never_reach_a_later_engine(speech):
    async def main():
        async with AsyncClient(address := free_address(), timeout=0.3) as client:
            # The second's time runs out while it waits behind the first.
            failures = await asyncio.gather(client.think(), client.think(), return_exceptions=True)
            assert [type(failure) for failure in failures] == [TimeoutError] * 2
            client.timeout = PATIENCE
            calls = [asyncio.create_task(client.say(speech, RATE, [])) for _ in range(2)]
            await asyncio.sleep(0.1)
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)
            with Engine(config(listen=address)):
                agent = (await client.status())["agents"]["default"]
            assert (agent["utterances"], agent["thinking"]) == ([], False)
        with pytest.raises(RuntimeError, match="closed"):
            await client.status()

    asyncio.run(main())


def test_a_cancelled_receive_loses_no_pose_and_closing_ends_the_loop(engine):
    async def main():
        poses, subscriber = [], AsyncSubscriber(engine.publish)

        async def read():
            async for pose in subscriber:
                poses.append(pose)

        while len(poses) < 20:
            readers = [asyncio.create_task(read()) for _ in range(2)]
            await asyncio.sleep(0.007)
            for reader in readers:
                reader.cancel()
        last = asyncio.create_task(read())
        await asyncio.sleep(0.05)
        await subscriber.close()
        await last
        return poses

    assert_unbroken(asyncio.run(asyncio.wait_for(main(), PATIENCE)))
