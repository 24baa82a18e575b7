"""A model that knows only whole windows, as the paper's does, and takes its time over them."""

import json
import shutil
import threading

import numpy as np
import pytest

from cospeech import WINDOW, Engine, GestureStream, Model, UserError
from cospeech.model.bundle import MANIFEST, STARTER
from service.harness import PATIENCE, RATE, assert_unbroken, config, rotations, take
from service.simulation import Simulation


@pytest.fixture
def bundle(tmp_path):
    folder = shutil.copytree(STARTER, tmp_path / "bundle")
    manifest = json.loads((folder / MANIFEST).read_text("utf-8"))
    (folder / MANIFEST).write_text(json.dumps(manifest | {"modes": ["window"]}))
    return folder


def test_live_mode_is_refused(bundle):
    with pytest.raises(UserError, match="choose window"):
        Engine(config(model=bundle, mode="live"))


def test_frames_and_requests_go_on_during_a_step(bundle, model, speech, monkeypatch):
    offline = GestureStream(model, WINDOW, seed=5)
    offline.push_audio(speech[: 8 * RATE] / 32768)
    offline.finish()
    expected = offline.pull().rotations
    sample, entered, release = Model.sample, threading.Event(), threading.Event()

    def held(*arguments):
        entered.set()
        assert release.wait(PATIENCE)
        return sample(*arguments)

    with (
        Engine(config(model=bundle, seed=5), source="none") as engine,
        engine.client() as client,
        engine.subscriber() as subscriber,
    ):
        client.request("say", rate=RATE, pcm=speech[: 8 * RATE].tobytes())
        poses = take(subscriber, 1)
        monkeypatch.setattr(Model, "sample", held)
        assert entered.wait(PATIENCE)
        poses += take(subscriber, 119 - poses[0].frame)
        assert client.say(speech[:RATE], RATE).time == 8
        with engine.client("other") as other:
            other.create()
            other.remove()
        assert client.interrupt() == 240, "answered while the model is still held"
        release.set()
        poses += take(subscriber, 10)
    assert_unbroken(poses)
    np.testing.assert_allclose(rotations(poses), expected[poses[0].frame : 130], atol=1e-4)


def test_a_gesture_does_not_wait_for_the_next_window(bundle):
    events = []
    with (
        Engine(config(model=bundle)) as engine,
        engine.client() as client,
        engine.subscriber(on_event=events.append) as subscriber,
    ):
        take(subscriber, 1)
        client.gesture("nod")
        frame = client.status()["agents"]["default"]["frame"]
        take(subscriber, 60)
    [stroke] = [event for event in events if event.type == "gesture"]
    assert stroke.frame < frame + 20


def test_gestures_keep_their_promised_times_after_a_stall(bundle, speech):
    simulation = Simulation(Model(bundle))
    cue = simulation.send("say", speech[: 7 * RATE // 2], words=[("[wave] bye", 3.2, 3.4)])
    simulation.run(0.5)
    simulation.now += 2
    simulation.run(2)
    [stroke] = simulation.happenings("gesture")
    promised = cue["at"] + cue["delay"] + 3.2
    assert simulation.published_at(stroke) == pytest.approx(promised, abs=0.1)


def test_a_name_may_be_used_again_while_its_interrupted_window_plays_out(bundle, speech):
    simulation = Simulation(Model(bundle))
    simulation.send("say", speech[: 2 * RATE], utterance="a")
    simulation.run(0.5)
    simulation.send("interrupt")
    simulation.send("say", speech[:RATE], utterance="a", last=False)
    simulation.run(2)
    simulation.send("say", speech[: 8 * RATE], utterance="a", index=1)
    simulation.run(3)
    simulation.send("interrupt")
    simulation.run(4)
    assert [event.reason for event in simulation.happenings("ended")] == ["finished", "interrupted"]


def test_an_utterance_with_audio_left_is_not_abandoned(bundle, speech):
    simulation = Simulation(Model(bundle))
    simulation.send("say", speech[: 23 * RATE // 2], utterance="a", last=False)
    simulation.run(8.5)
    assert simulation.send("say", speech[:RATE], utterance="a", index=1)["time"] == 12
