"""What both adapters share, against an engine that is late, hangs or restarts."""

import asyncio
import signal
import sys
import time
from contextlib import asynccontextmanager

import numpy as np
import pytest

from cospeech import Engine
from cospeech_client.voice.playback import Speech
from cospeech_client.voice.relay import Relay
from service.harness import PATIENCE, RATE, Command, config, free_address
from voice.watching import Heard, Watcher


@pytest.fixture(scope="module")
def pcm(voice):
    return (voice * 32767).astype("<i2")


@pytest.fixture(scope="module")
def engine():
    with Engine(config(auto_gestures=False), source="none") as engine:
        yield engine


@asynccontextmanager
async def relay_to(*arguments, **settings):
    relay = Relay(*arguments, **settings)
    relay.start()
    try:
        yield relay
    finally:
        await relay.close()


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.05)


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "cospeech_client"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
def test_an_engine_joins_in_step_when_it_starts_late_hangs_and_restarts(
    pcm, model, tmp_path, caplog
):
    listen, publish, engines, connections = free_address(), free_address(), [], []
    run = ["-m", "cospeech", "run", "--source", "socket", "--no-recognition"]
    samples = np.tile(pcm[RATE : 16 * RATE], 8)

    def start_engine():
        engines.append(Command([*run, "--listen", listen, "--publish", publish], tmp_path, {}))

    async def on_connect(client):
        connections.append(await client.set_style("lively"))

    async def main():
        async def watch_it_join(count):
            await until(lambda: len(connections) == count)
            spans.append((time.perf_counter() + 0.5, time.perf_counter() + 3))
            await asyncio.sleep(3.5)

        spans = []
        async with relay_to(listen, "ann", on_connect=on_connect) as relay:
            began = time.perf_counter()
            relay.play(Speech(), samples.tobytes(), RATE)
            await until(lambda: warnings(caplog))
            start_engine()
            await watch_it_join(1)
            engines[0].process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(3)
            engines[0].process.send_signal(signal.SIGCONT)
            await watch_it_join(2)
            engines[0].kill()
            start_engine()
            await watch_it_join(3)
            assert (await relay.client.status())["agents"]["ann"]["style"] == "lively"
        played = samples[: round((time.perf_counter() - began) * RATE)]
        return Heard([(began, played)], RATE, model), spans

    try:
        with Watcher(publish) as watcher:
            heard, spans = asyncio.run(main())
    finally:
        for engine in engines:
            engine.kill()
    for span in spans:
        lag, fit = heard.lag_of(watcher.agents["ann"], *span)
        print(f"lips: {1000 * lag:+.0f} ms, correlation {fit:.2f}")
        assert abs(lag) < 0.2 and fit > 0.5
    assert "no engine answers" in warnings(caplog)[0] and len(warnings(caplog)) <= 3


def test_words_that_the_voice_changes_keep_their_tags_and_gaps_move_them(engine, pcm):
    speech = Speech("It costs [five] $5, on the [left] left.")
    said = ["It", "costs", "five", "dollars", ",", "on", "the", "left"]
    speech.words += [(word, 0.4 * at, 0.4 * at + 0.3) for at, word in enumerate(said)]

    async def main(seen):
        async with relay_to(engine.listen, "words") as relay:
            await until(lambda: seen.poses)
            first = time.perf_counter()
            relay.play(speech, pcm[: 3 * RATE // 2].tobytes(), RATE)
            await asyncio.sleep(2.5)  # The voice is a second late with the rest.
            second = time.perf_counter()
            relay.play(speech, pcm[: 2 * RATE].tobytes(), RATE)
            relay.end(speech)
            await until(lambda: len(seen.gestures) == 2)
        assert seen.times(text="five") == [pytest.approx(first + 0.8, abs=0.35)]
        assert seen.times(text="left") == [pytest.approx(second + 2.8 - 1.5, abs=0.35)]

    with Watcher(engine.publish) as watcher:
        asyncio.run(main(watcher.agents["words"]))


def test_timed_words_may_come_before_their_text_or_stray_far_from_it(engine, pcm):
    said = "Call me on eight hundred oh one two three four five six today."
    written = "Call me [phone] on 800-01234567-or-a-long-extension-that-is-not-said [wave] today."
    speech = Speech("")
    speech.words += [(word, at / 5, at / 5 + 0.1) for at, word in enumerate(said.split())]

    async def main(seen):
        async with relay_to(engine.listen, "late") as relay:
            await until(lambda: seen.poses)
            relay.play(speech, pcm[: 7 * RATE // 2].tobytes(), RATE)
            await asyncio.sleep(0.1)
            speech.text = written
            relay.end(speech)
            await until(lambda: len(seen.times(type="ended")) == 2)
            await asyncio.sleep(0.5)
        assert seen.gestures == ["phone", "wave"]

    with Watcher(engine.publish) as watcher:
        asyncio.run(main(watcher.agents["late"]))


def test_only_an_agent_that_was_made_for_the_conversation_is_removed(engine, pcm):
    async def talk(agent):
        async with relay_to(engine.listen, agent) as relay:
            relay.play(Speech(), pcm.tobytes(), RATE)
            await until(
                lambda: client.status()["agents"].get(agent, {}).get("queued_seconds", 0) > 2
            )

    with engine.client("lasting") as client:
        client.create()
        asyncio.run(talk("lasting"))
        asyncio.run(talk("passing"))
        agents = client.status()["agents"]
        client.remove()
    assert "passing" not in agents and agents["lasting"]["utterances"] == []


def test_a_mistake_in_on_connect_is_logged_and_the_motion_goes_on(engine, caplog):
    async def main(seen):
        async with relay_to(
            engine.listen, "odd", on_connect=lambda c: c.posture("flying")
        ) as relay:
            relay.end(Speech("[nod]"))
            await until(lambda: seen.gestures == ["nod"])

    with Watcher(engine.publish) as watcher:
        asyncio.run(main(watcher.agents["odd"]))
    assert len(warnings(caplog)) == 1 and "flying" in caplog.text


def test_a_delay_in_milliseconds_is_refused():
    with pytest.raises(ValueError, match="give seconds"):
        Relay(delay=150)
