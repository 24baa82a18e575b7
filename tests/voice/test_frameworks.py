"""Pipecat and LiveKit hold whole conversations against a real engine. `-rP` shows the figures."""

import io
import os
import pickle
import re
import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from cospeech import Engine
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech_client.wire import to_int16
from service.harness import arm_speed, config, free_address
from voice import dialogue
from voice.dialogue import EAR_RATE, GREETING, REPLIES, VOICE_RATE, words_of
from voice.watching import Heard, Watcher

HERE = Path(__file__).parent
PYTHON = HERE / ".venv" / "bin" / "python"
ENVIRONMENT = {"PYTHONPATH": str(HERE.parents[1] / "clients" / "python"), "OMP_NUM_THREADS": "1"}
# The TTS gives no word times; it does, and its sound takes a while; there is only audio.
WITH_TEXT, WITH_ENGINE = ["script", "words"], ["script", "words", "audio"]
KINDS = [*WITH_ENGINE, "side", "absent"]
DELAY = 0.4


class Talk(SimpleNamespace):
    """A bot's `Record`, with what the engine did meanwhile."""

    __repr__ = object.__repr__  # Or pytest would print every sample when a test fails.


def seconds_without_a_core(pid):
    """How long a process has been ready to run and could not. Only Linux tells."""
    figures = Path(f"/proc/{pid}/schedstat")
    return int(figures.read_text().split()[1]) / 1e9 if figures.exists() else 0.0


def record_word(word):
    wav = subprocess.run(["espeak-ng", "--stdout", word], capture_output=True, check=True).stdout
    samples, rate = soundfile.read(io.BytesIO(wav), dtype="int16")
    assert rate == VOICE_RATE
    loud = np.flatnonzero(abs(samples) > 200)
    return samples[loud[0] : loud[-1]]


@pytest.fixture(scope="module")
def sounds(voice):
    if not PYTHON.exists() or not shutil.which("espeak-ng"):
        pytest.skip("needs Pipecat, LiveKit and espeak-ng; .ci/install-voice.sh installs them")
    words = set(words_of(" ".join([*REPLIES, GREETING])))
    return {"user": to_int16(voice)} | {word: record_word(word) for word in words}


@pytest.fixture(scope="module", params=["pipecat", "livekit"])
def bot(request):
    return request.param


@pytest.fixture(scope="module")
def talks(bot, sounds, model, tmp_path_factory):
    """The bot's conversations by their kind. They are held at the same time."""
    folder, thinking = tmp_path_factory.mktemp(bot), defaultdict(list)
    engine = Engine(config(auto_gestures=False), source="none")
    with engine, engine.client() as client, Watcher(engine.publish) as watcher:
        changes = {"words": {"delay": DELAY}, "absent": {"address": free_address()}}
        plans = {k: {"address": engine.listen, "agent": k, **changes.get(k, {})} for k in KINDS}
        (folder / "plans").write_bytes(pickle.dumps((sounds, plans)))
        with (folder / "log").open("w") as log:
            command = [PYTHON, HERE / f"{bot}_bot.py", folder]
            process = subprocess.Popen(
                command,
                env=os.environ | ENVIRONMENT,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            began, starved = time.perf_counter(), 0.0
            while process.poll() is None:
                starved = seconds_without_a_core(process.pid)
                for name, agent in client.status()["agents"].items():
                    thinking[name].append((time.perf_counter(), agent["thinking"]))
                time.sleep(0.1)
        finally:
            process.kill()
        left_over = set(client.status()["agents"])
    if (share := starved / (time.perf_counter() - began)) > 0.25:
        pytest.skip(f"too busy a machine to talk in real time: no core for {share:.0%} of it")
    log = (folder / "log").read_text()
    assert process.returncode == 0 and not re.search("Traceback|ERROR|OUTSIDE", log), log[-3000:]
    return {
        kind: Talk(
            **record,
            heard=Heard(record["sound"], EAR_RATE, model),
            seen=watcher.agents[kind],
            thinking=thinking[kind],
            left_over=kind in left_over,
        )
        for kind, record in pickle.loads((folder / "records").read_bytes()).items()
    }


def stroke_error(talk, sounds, gesture, word):
    """Seconds from the start of the word in the ear to the gesture's stroke on the screen."""
    [stroke, *_], [said, *_] = (
        talk.seen.times(type="gesture", text=gesture),
        talk.heard.time_of(sounds[word], VOICE_RATE),
    )
    print(f"{gesture}: {1000 * (stroke - said):+.0f} ms")
    return stroke - said


@pytest.mark.parametrize("kind", [*WITH_TEXT, "absent"])
def test_no_tag_is_spoken_or_shown(talks, kind):
    talk = talks[kind]
    assert " ".join(" ".join(talk.spoken).split()) == (
        "Good morning to you, friend. The lifts are over on your left. "
        "The hall upstairs is really enormous. It has paintings, statues, maps and coins from "
        "every land, and people applaud. Of course, that is your choice. Have a pleasant visit."
    )
    read = "".join(talk.read)
    assert "friend" in read and "choice" in read
    assert not any(part in read for part in ("[", "]", "wave", "thumbs", "bow"))


@pytest.mark.parametrize("kind", WITH_TEXT)
def test_tagged_gestures_land_on_their_words(talks, sounds, kind):
    talk = talks[kind]
    assert talk.seen.gestures == ["wave", "left", "big", "thumbs_up", "bow"]
    tagged = {"wave": "friend", "left": "left", "big": "enormous", "thumbs_up": "choice"}
    for gesture, word in tagged.items():
        assert abs(stroke_error(talk, sounds, gesture, word)) < 0.4
    assert talk.seen.times(text="bow")[0] == pytest.approx(talk.heard.speeches[-1][1], abs=0.4)


@pytest.mark.parametrize("kind", WITH_ENGINE)
def test_the_lips_keep_step_with_the_sound(talks, kind):
    talk = talks[kind]
    assert len(talk.heard.speeches) == 3
    for start, end in talk.heard.speeches:
        lag, fit = talk.heard.lag_of(talk.seen, start, end)
        print(f"lips: {1000 * lag:+.0f} ms, correlation {fit:.2f}")
        assert abs(lag) < 0.25 and fit > 0.5
    assert not talk.warnings and not talk.left_over


@pytest.mark.parametrize("kind", WITH_ENGINE)
def test_the_character_nods_in_the_users_pause(talks, kind):
    talk = talks[kind]
    start, pause = talk.phrases[0]
    poses = talk.seen.between(pause, pause + 1.2)
    turns = [quat.multiply(*pose.rotations[[JOINT["neck"], JOINT["head"]]]) for pose in poses]
    pitch = np.degrees(2 * np.arcsin([turn[0] for turn in turns]))
    # In a quarter of a second. A head that is not nodding moves less than a degree.
    dip = max(pitch[at : at + 8].max() - pitch[at] for at in range(len(pitch)))
    print(f"nod: {dip:.1f} degrees")
    assert dip > 2.5
    assert talk.seen.jaw(start, pause).max() < 0.05


@pytest.mark.parametrize("kind", WITH_ENGINE)
def test_the_character_thinks_until_it_speaks(talks, kind):
    talk = talks[kind]
    for asked, (start, end) in zip(talk.asked, talk.heard.speeches, strict=True):
        assert any(thinks for at, thinks in talk.thinking if asked < at < start)
        assert not any(thinks for at, thinks in talk.thinking if start + 0.7 < at < end)
    assert not any(thinks for at, thinks in talk.thinking if not talk.asked[0] - 0.5 < at < end)


@pytest.mark.parametrize("kind", WITH_ENGINE)
def test_a_barge_in_stops_the_lips_and_the_arms(talks, sounds, kind):
    talk = talks[kind]
    (began, silent), (next_reply, _) = talk.heard.speeches[1:]
    assert not len(talk.heard.time_of(sounds["applaud"], VOICE_RATE))
    [stopped] = talk.seen.times(type="ended", reason="interrupted")
    print(f"barge-in: {1000 * (stopped - silent):+.0f} ms")
    assert abs(stopped - silent) < 0.5
    assert talk.seen.jaw(began, silent).max() > 0.2
    assert talk.seen.jaw(silent + 0.6, next_reply - 0.3).max() < 0.05
    talking = arm_speed(talk.seen.between(began, silent))
    assert arm_speed(talk.seen.between(next_reply - 0.6, next_reply - 0.3)) < talking / 2


def test_with_no_engine_the_conversation_goes_on(talks):
    alone, usual = talks["absent"], talks["script"]
    [warning] = alone.warnings
    assert "no engine answers" in warning
    for turn in range(3):
        start, end = alone.heard.speeches[turn]
        assert start - alone.asked[turn] < dialogue.THINKING + 1  # less than one request's timeout
        assert end - start == pytest.approx(np.ptp(usual.heard.speeches[turn]), abs=0.7)


def test_the_side_paths(talks, sounds, bot):
    """Each bot's `side_paths` says which they are."""
    talk = talks["side"]
    assert talk.seen.gestures == ["wave", "big", "nod", "wave", "left"]
    assert "[" not in "".join(talk.spoken + talk.read) and not talk.warnings
    for gesture, word in ("wave", "friend"), ("big", "enormous"), ("left", "left"):
        assert abs(stroke_error(talk, sounds, gesture, word)) < 0.4
    for start, end in talk.heard.speeches:
        lag, fit = talk.heard.lag_of(talk.seen, start, end)
        print(f"lips: {1000 * lag:+.0f} ms, correlation {fit:.2f}")
        assert abs(lag) < 0.2 and fit > 0.5
    interruptions = talk.seen.times(type="ended", reason="interrupted")
    assert (len(interruptions), len(talk.heard.speeches)) == (
        (1, 3) if bot == "livekit" else (0, 2)
    )
    assert talk.spoken[-1].isupper() == (bot == "livekit")
