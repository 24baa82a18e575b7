"""The commands and examples, each in a process of its own."""

import os
import shutil
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from cospeech import LIVE, WINDOW, GestureStream
from cospeech.bench import service as bench
from cospeech.bench import streaming
from cospeech.bench.soak import soak
from cospeech.model.bundle import STARTER
from cospeech.service.status_line import describe
from cospeech_client import Client, Subscriber
from service.harness import (
    PATIENCE,
    RATE,
    Witness,
    arm_speed,
    assert_unbroken,
    free_address,
    rotations,
    take,
    until,
    write_wav,
)
from service.simulation import Simulation

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def no_sound(tmp_path):
    """An environment in which PortAudio finds no device."""
    pytest.importorskip("sounddevice", exc_type=OSError)
    if sys.platform != "linux":
        pytest.skip("hides the sound devices through ALSA")
    (tmp_path / "alsa.conf").write_text("pcm.none { type hw card 31 }")
    return {"ALSA_CONFIG_PATH": str(tmp_path / "alsa.conf"), "PULSE_SERVER": f"unix:{os.devnull}"}


@pytest.mark.parametrize(("flags", "schedule"), [([], WINDOW), (["--mode", "live"], LIVE)])
def test_a_file_plays_at_real_speed_with_the_offline_poses(
    command, model, speech, tmp_path, flags, schedule
):
    audio, publish = speech[: (4 if schedule is WINDOW else 1) * RATE + 5000], free_address()
    offline = GestureStream(model, schedule, seed=7)
    offline.push_audio(audio / 32768)
    offline.finish()
    expected = offline.pull().rotations
    (tmp_path / "steady.toml").write_text("max_hop = 1\nrecognition = false")
    source = write_wav(tmp_path / "a b é.wav", audio)
    with Subscriber(publish) as subscriber:
        start = time.monotonic()
        flags = [*flags, "--seed", 7, "--config", "steady.toml", "--publish", publish]
        assert command("run", "--source", source, *flags).wait() == 0
        assert time.monotonic() - start > len(audio) / RATE
        poses = list(iter(lambda: subscriber.receive(0.5), None))
    assert_unbroken(poses)
    assert poses[-1].frame == len(expected) - 1
    np.testing.assert_allclose(rotations(poses), expected[poses[0].frame :], atol=1e-4)


def test_an_empty_file_ends_at_once(command, speech, tmp_path):
    assert command("run", "--source", write_wav(tmp_path / "0.wav", speech[:0])).wait() == 0


def hears_speech(sound_server, path, client, subscriber, poses):
    """Adds to `poses`. Returns those from when the engine first hears the file until its end."""
    with sound_server.start("paplay", path) as player:
        until(lambda: client.status()["agents"]["default"]["voice"])
        frame = client.status()["agents"]["default"]["frame"]
        player.wait()
    last = client.status()["agents"]["default"]["frame"]
    poses += take(subscriber, last - poses[-1].frame)
    return [pose for pose in poses if pose.frame >= frame]


def test_a_microphone_moves_the_character_and_survives_unplugging(
    command, sound_server, speech, tmp_path
):
    path = write_wav(tmp_path / "speech.wav", speech[int(1.5 * RATE) : 5 * RATE])
    engine = command("run", **sound_server.environment)
    with (
        Client(engine.listen, timeout=PATIENCE) as client,
        Subscriber(engine.publish) as subscriber,
        Witness(engine, speech) as witness,
    ):
        poses = take(subscriber, 30)
        start, idle = time.monotonic(), arm_speed(poses)
        assert arm_speed(hears_speech(sound_server, path, client, subscriber, poses)) > 2 * idle
        assert len(poses) - 30 == pytest.approx(30 * (time.monotonic() - start), rel=0.3)
        sound_server.unplug()
        engine.says("microphone is gone")
        witness.sees_more(20)
        sound_server.plug_in()
        engine.says("microphone is back")
        assert hears_speech(sound_server, path, client, subscriber, poses)
    assert_unbroken(poses)
    assert engine.press_ctrl_c() == 0


def fails_with(command, cause):
    assert command.wait() == 1
    [line] = command.lines
    assert cause in line


def test_no_microphone(command, no_sound):
    fails_with(command("run", **no_sound), "there is no microphone")


def test_an_unknown_microphone_lists_the_others(command, sound_server):
    fails_with(command("run", "--microphone", "nope", **sound_server.environment), "from: pulse")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, sounddevice brings PortAudio")
def test_no_portaudio(command):
    code = (
        "import ctypes.util, sys; ctypes.util.find_library = lambda name: None; "
        "from cospeech.cli import main; sys.exit(main(['run']))"
    )
    fails_with(command(script=("-c", code)), "PortAudio is missing")


def test_other_mistakes_are_one_line(command, engine, tmp_path):
    (tmp_path / "damaged.wav").write_text("no sound")
    damaged = shutil.copytree(STARTER, tmp_path / "bundle")
    (damaged / "student.onnx").write_text("damaged")
    for flags, cause in [
        (["--publish", engine.publish], "is in use"),
        (["--listen", engine.listen], "is in use"),
        (["--publish", "5556"], "an address such as"),
        (["--source", "missing.wav"], "missing.wav"),
        (["--source", "damaged.wav"], "cannot read damaged.wav"),
        (["--model", "missing"], "manifest.json"),
        (["--model", damaged], "student.onnx is damaged"),
        (["--style", "nobody"], "choose from"),
        (["--voice", "voice.onnx"], "add --view"),
    ]:
        fails_with(command("run", "--source", "socket", *flags), cause)


def test_view_serves_the_page_and_nothing_is_stored(command, speech, tmp_path):
    engine = command("run", "--source", "socket", "--view")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(engine.says(r"Viewer: (http://127\.0\.0\.1:\d+)")[1]) as page:
        assert page.status == 200
    with Client(engine.listen, timeout=PATIENCE) as client:
        client.say(speech, RATE, [("secret", 0, 1)])
        until(lambda: client.status()["agents"]["default"]["words"])
    assert engine.press_ctrl_c() == 0
    assert "secret" not in "".join(engine.lines)
    assert [path.name for path in tmp_path.iterdir()] == ["config.toml"]


def test_the_status_line(model, speech):
    simulation = Simulation(model)
    assert "no agents" in describe(simulation.send("status"))
    simulation.send("words", text="hi\x1b[2J")
    simulation.speak_live(speech[: RATE // 3])
    line = describe(simulation.send("status"))
    for part in ("[#####", "voice", " ms", "0 late", model.backend, "hi[2J"):
        assert part in line


def test_the_demo_needs_no_sound_device(command, no_sound):
    publish, events = free_address(), []
    with Subscriber(publish, on_event=events.append) as poses:
        demo = command("demo", "--no-browser", "--publish", publish, "--port", 0, **no_sound)
        demo.says(r"Open http://127\.0\.0\.1")
        demo.says("The demo is silent")
        taken = []
        until(lambda: taken.extend(take(poses, 3)) or any(event.text for event in events))
    assert_unbroken(taken)
    assert [(event.type, event.text) for event in events][-2:] == [
        ("started", ""),
        ("gesture", "wave"),
    ]
    assert demo.press_ctrl_c() == 0


def is_heard(sound_server):
    with sound_server.start("parec", "--latency-msec=50") as recorder:
        try:
            return until(lambda: np.frombuffer(recorder.stdout.read(9600), "<i2").max() > 1000)
        finally:
            recorder.kill()


def test_the_demo_plays_its_sound(command, sound_server):
    demo = command(
        "demo", "--no-browser", "--publish", free_address(), "--port", 0, **sound_server.environment
    )
    demo.says("Open")
    assert is_heard(sound_server)
    assert demo.press_ctrl_c() == 0


def test_the_microphone_example(command, sound_server):
    example = command(script=[EXAMPLES / "microphone.py"], **sound_server.environment)
    example.says(r"1\.00 s  right elbow +\d")
    assert example.press_ctrl_c() == 0


def test_the_tts_example(command, sound_server):
    pytest.importorskip("piper")
    hub = pytest.importorskip("huggingface_hub")
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    try:
        voice, _ = (
            hub.hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json")
        )
    except OSError as error:
        pytest.skip(f"needs Piper's voice from huggingface.co ({error})")
    example = command(voice, script=[EXAMPLES / "tts_agent.py"], **sound_server.environment)
    events = []
    with Subscriber(example.publish, on_event=events.append) as poses:
        take(poses, 1)
        print(
            "Well, it is a fine [bow] morning for a walk.", file=example.process.stdin, flush=True
        )
        assert is_heard(sound_server)
        until(lambda: take(poses, 3) and "gesture" in [event.type for event in events])
        until(lambda: take(poses, 3) and events[-1].reason == "finished")
    started = [event for event in events if event.type == "started"][-1]
    assert events[-1].frame - started.frame > 30
    assert [event.text for event in events if event.type == "gesture"] == ["bow"]
    example.process.stdin.close()
    assert example.wait() == 0


def test_the_benchmarks_measure_something():
    assert bench.start_up(1).p50 > 0
    assert bench.turns(1).interrupt.count == 1
    for result in (streaming.live(1, web=True), streaming.utterances(1, agents=2)):
        assert (result.missing_frames, result.refused_requests) == (0, 0)
        assert result.latency.count > 10 and result.memory_mb > 50 and result.cores > 0
    soaked = soak(3, 3, streaming.Voice())
    assert (soaked.missing_frames, soaked.refused_requests) == (0, 0)
    assert soaked.poses > 100 and soaked.pages == 1
