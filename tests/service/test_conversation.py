"""`hear`, `think`, `posture` and the face, on a simulated clock and through real sockets."""

import msgpack
import numpy as np
import pytest
import zmq

from cospeech import Engine, UserError
from cospeech.audio.resampler import Resampler
from cospeech.pose.face import FACE_NAMES, SHAPE
from cospeech_client import Refused
from cospeech_client.sockets import open_socket
from service.harness import PATIENCE, RATE, assert_unbroken, config, rotations, take, until
from service.simulation import Simulation


def hear_live(simulation, samples, speed=1, chunk=640):
    start = simulation.now
    for at in range(0, len(samples), chunk):
        simulation.run_until(start + (at + chunk) / RATE / speed)
        simulation.send("hear", samples[at : at + chunk])


def waiting(simulation):
    return simulation.stage.agents["default"].partner.queued_seconds


def hips(simulation):
    return [pose.root[1] for pose in simulation.poses["default"]]


@pytest.mark.parametrize("own", ["say", "audio"])
def test_the_partners_audio_neither_delays_nor_shifts_the_agents_own(model, speech, own):
    def run(hears):
        simulation = Simulation(model)
        simulation.send("create")
        if own == "say":
            simulation.send("say", speech[: 2 * RATE], words=[])
        for step in range(100):
            simulation.run_until(0.02 * (step + 1))
            if own == "audio":
                simulation.post("audio", speech[320 * step : 320 * (step + 1)])
            if hears and step % 37 < 20:  # It comes too fast, and then stalls.
                simulation.post("hear", speech[: RATE // 4], rate=44100)
        return simulation

    deaf, hearing = run(False), run(True)
    assert hearing.stage.agents["default"].stream.role.partner.frame > 50
    np.testing.assert_allclose(hearing.times["default"], deaf.times["default"], atol=1e-6)
    assert hearing.rows == deaf.rows


def test_audio_sent_at_once_is_heard_as_if_it_had_come_in_time(model, speech):
    def run(hop, chunk):
        simulation = Simulation(model, hop=hop)
        for at in range(0, 8 * RATE, chunk):
            simulation.send("hear", speech[at : at + chunk])
        simulation.run(4)
        assert waiting(simulation) == pytest.approx(4, abs=0.2)
        return rotations(simulation.poses["default"][:110])

    np.testing.assert_allclose(run(3, 8 * RATE), run(1, RATE // 2), atol=1e-4)


def test_a_sender_that_is_too_fast_or_that_stalled_is_soon_heard_live_again(model, speech):
    simulation = Simulation(model, hop=6)
    hear_live(simulation, speech[: 12 * RATE], speed=4)
    assert waiting(simulation) < 4
    simulation.run(2)
    simulation.send("hear", speech[: 20 * RATE])
    hear_live(simulation, speech[: 2 * RATE])
    assert waiting(simulation) < 0.35
    assert_unbroken(simulation.poses["default"])


@pytest.mark.parametrize("chunk", [4096, RATE])
def test_a_stalled_sender_of_long_chunks_is_heard_live_again_too(model, speech, chunk):
    simulation = Simulation(model, hop=9, max_hop=9)
    simulation.send("hear", speech[: 5 * RATE])
    hear_live(simulation, speech[: 3 * RATE], chunk=chunk)
    assert waiting(simulation) < chunk / RATE + 0.35


def test_whole_sentences_that_come_early_are_all_heard(model, speech):
    simulation = Simulation(model, hop=9, max_hop=9)
    simulation.send("hear", speech[: 4 * RATE])
    hear_live(simulation, speech[: 4 * RATE], chunk=2 * RATE)
    assert waiting(simulation) == pytest.approx(4, abs=0.35)


def test_tiny_chunks_do_not_pile_up_for_one_step(model, speech, monkeypatch):
    simulation, frames, convert = Simulation(model, hop=3), [], Resampler.convert
    simulation.send("hear", speech[:RATE])
    for number in range(100):
        simulation.send("hear", speech[:2], rate=(44100, 48000)[number % 2])

    def noting_the_frame(*arguments):
        frames.append(len(simulation.poses["default"]))
        return convert(*arguments)

    monkeypatch.setattr(Resampler, "convert", noting_the_frame)
    simulation.run(1.5)
    assert max(map(frames.count, frames), default=0) < 20
    assert waiting(simulation) < 1 / 30


def test_a_sender_that_keeps_time_loses_nothing_at_the_longest_hop(model, speech):
    simulation = Simulation(model, hop=9, max_hop=9)
    hear_live(simulation, speech[: 4 * RATE])
    simulation.run(1)
    assert simulation.stage.agents["default"].stream.role.partner.frame == 120


def test_the_queue_has_a_limit_and_only_its_start_is_converted(model, speech):
    simulation = Simulation(model, max_queued_seconds=20)
    simulation.send("hear", speech[: 19 * RATE])
    with pytest.raises(UserError, match="over 20 s of its partner's audio"):
        simulation.send("hear", speech[: 2 * RATE])
    assert simulation.stage.agents["default"].stream.role.partner.waiting <= 4 * RATE
    assert simulation.send("say", speech[: 19 * RATE])["time"] < 0.1


def test_an_agent_that_only_hears_is_kept(model, speech, monkeypatch):
    monkeypatch.setattr("cospeech.service.stage._FORGOTTEN_SECONDS", -9)  # which leaves 1 s
    simulation = Simulation(model, hop=6, max_queued_seconds=10)
    hear_live(simulation, speech[: 3 * RATE])
    assert not simulation.happenings("removed")
    simulation.run(2)
    assert simulation.happenings("removed")


def test_thinking_outlasts_queued_speech_and_ends_with_the_next_or_an_interrupt(model, speech):
    simulation = Simulation(model, hop=3)
    simulation.send("say", speech[:RATE], words=[])
    simulation.send("think")
    simulation.run(1.5)
    assert simulation.status()["thinking"]
    simulation.send("say", speech[: 2 * RATE], words=[])
    simulation.run(0.7)
    assert not simulation.status()["thinking"]
    simulation.send("think")
    simulation.send("interrupt")
    assert not simulation.status()["thinking"]
    simulation.send("think")
    simulation.send("say", np.zeros(RATE // 2, "<i2"), words=[])  # No voice is found in this one.
    simulation.run(0.8)
    assert not simulation.status()["thinking"]


def test_a_posture_is_eased_into_but_a_new_agent_starts_in_it(model):
    sitting_down, restored = Simulation(model, hop=3), Simulation(model, hop=3, intensity=0.3)
    by_setting = Simulation(model, hop=3, posture="seated")
    restored.send("think", restore={"posture": "seated"})
    for simulation in (sitting_down, restored, by_setting):
        simulation.send("create")
        simulation.run(0.2)
    with pytest.raises(UserError, match="choose from standing, seated"):
        sitting_down.send("posture", name="lying")
    sitting_down.send("posture", name="seated")
    sitting_down.send("think", restore={"posture": "standing"})  # The client's choice wins.
    sitting_down.run(3)
    heights = hips(sitting_down)
    assert heights[0] > 0.8 and np.abs(np.diff(heights)).max() < 0.04
    assert max(heights[-1], hips(restored)[0], hips(by_setting)[0]) < 0.65
    assert restored.stage.agents["default"].stream.role.direction.intensity == 0.3


def test_the_client_directs_a_conversation_and_gets_the_face(engine, speech):
    with engine.client() as client, engine.subscriber() as poses:
        client.think()
        client.hear(speech[:RATE].tobytes()[:4001], RATE)
        client.hear(speech[:RATE].tobytes()[4001:], RATE)
        with pytest.raises(Refused, match="no posture"):
            client.posture("lying")
        assert client.status()["agents"]["default"]["thinking"]
        client.say(speech, RATE, [])
        until(lambda: take(poses, 5)[-1].face[SHAPE["jawOpen"]] > 0.1)
        assert poses.skeleton.face_names == FACE_NAMES
        assert not client.status()["agents"]["default"]["thinking"]


@pytest.mark.parametrize("face", [True, False])
def test_the_messages_follow_the_contract(face):
    with Engine(config(face=face)) as engine, open_socket(zmq.SUB) as socket:
        socket.rcvtimeo = 1000 * PATIENCE
        socket.subscribe(b"")
        socket.connect(engine.publish)
        bodies = {}
        while len(bodies) < 2:
            topic, payload = socket.recv_multipart()
            bodies[topic] = msgpack.unpackb(payload)
    skeleton, pose = bodies[b"skeleton/default/"], bodies[b"pose/default/"]
    assert (skeleton["v"], pose["v"]) == (1, 1)
    assert ("face_names" in skeleton) == ("face" in pose) == face
    if face:
        assert len(pose["face"]) == 4 * len(skeleton["face_names"]) == 4 * 52
