"""The loop runs on a clock that charges for the model, and the tests watch what comes out."""

import logging

import numpy as np
import pytest

from cospeech import UserError
from cospeech.perform.schedule import LONG_SILENCE
from cospeech.perform.stream import GestureStream
from cospeech.pose.face import FACE, SHAPE
from cospeech.pose.humanoid import JOINT
from cospeech.pose.measures import largest_arm_step
from cospeech.pose.motion import Motion
from service.harness import RATE, assert_unbroken
from service.simulation import Simulation


def latencies(simulation, agent, start):
    """Seconds from when each frame's audio was spoken until its pose, if none was skipped."""
    times = np.array(simulation.times[agent])
    return times - start - np.arange(len(times)) / 30


def test_the_hop_grows_until_every_agent_is_on_time_and_shrinks_again(model, speech, caplog):
    caplog.set_level(logging.INFO)
    # At a hop of 1, six agents would need 1.8 cores.
    simulation, agents = Simulation(model, None, run_cost=0.002, row_cost=0.008), list("abcdef")
    simulation.speak_live(speech[: 5 * RATE], agents=agents)
    assert simulation.send("status")["hop"] == 3
    assert "3 frame(s) a step for 6 agent(s)" in caplog.text
    for agent in agents:
        assert_unbroken(simulation.poses[agent])
        assert latencies(simulation, agent, 0)[-60:].max() < 0.2
    for agent in agents[1:]:
        simulation.send("remove", agent=agent)
    simulation.speak_live(speech[: 2 * RATE], agents="a")
    assert simulation.send("status")["hop"] == 1
    assert simulation.status("a")["latency_ms"] < 60


def test_beyond_the_longest_hop_new_agents_are_refused_and_the_rest_go_on(model, speech):
    simulation, admitted = Simulation(model, None, run_cost=0, row_cost=0.04), []
    with pytest.raises(UserError, match="overloaded"):
        for agent in "abcdefgh":
            simulation.send("audio", speech[: 15 * RATE], agent=agent)
            admitted.append(agent)
            simulation.run(1)
    assert len(admitted) == 4, "each takes a fifth of a core at the longest hop"
    assert not simulation.send("status")["accepting"]
    before = [len(simulation.poses[agent]) for agent in admitted]
    simulation.run(3)
    for agent, count in zip(admitted, before, strict=True):
        assert len(simulation.poses[agent]) - count == pytest.approx(90, abs=6)


def test_latency_stays_bounded_when_the_machine_cannot_keep_up(model, speech):
    simulation, worst = Simulation(model, None), []
    simulation.run_cost = 0.3  # for the 0.2 s of motion in the longest hop
    for _ in range(8):
        simulation.speak_live(speech[: 4 * RATE])
        worst.append(simulation.status()["latency_ms"])
    assert max(worst) < 2500
    assert simulation.happenings("stalled")


def test_an_utterance_runs_the_model_once_for_each_input(model, speech):
    simulation = Simulation(model)
    simulation.send("say", speech[: 2 * RATE])
    simulation.run(1.95)
    assert len(simulation.rows) == len(set(simulation.rows)) == 20


def test_an_idle_agent_runs_the_model_once_a_token(model):
    simulation = Simulation(model)
    simulation.send("create")
    simulation.run(2)
    assert len(simulation.poses["default"]) == 60
    assert len(simulation.rows) <= 21


def test_a_busy_engine_plans_utterances_in_long_runs_and_can_still_interrupt(model, speech):
    simulation = Simulation(model, hop=6)
    simulation.send("say", speech[: 8 * RATE], words=[["[wave]", 1.0, 1.0], ["[bow]", 6.0, 6.0]])
    simulation.run(3)
    assert len(simulation.rows) <= 5
    frame = simulation.send("interrupt")["frame"]
    assert frame <= 90 + 8
    simulation.run(4)
    assert_unbroken(simulation.poses["default"])
    assert [event.text for event in simulation.happenings("gesture")] == ["wave"]
    jaws = [pose.face[SHAPE["jawOpen"]] for pose in simulation.poses["default"]]
    assert max(jaws[:frame]) > 0.2 and max(jaws[frame + 3 :]) < 0.05
    assert largest_arm_step(Motion.of(simulation.poses["default"])) < 25


def test_a_long_idle_agent_runs_the_model_seldom(model):
    simulation = Simulation(model)
    simulation.send("create")
    simulation.run(5)
    simulation.rows.clear()
    simulation.run(16)
    assert len(simulation.rows) <= 11
    assert_unbroken(simulation.poses["default"])
    assert np.abs(np.diff(simulation.times["default"][10:]) - 1 / 30).max() < 0.005


@pytest.mark.parametrize("idle_seconds", [5.0, 5.55, 6.37])
def test_a_long_idle_agent_answers_at_once_and_without_a_jump(model, speech, idle_seconds):
    simulation = Simulation(model)
    simulation.send("create")
    simulation.run(idle_seconds)
    poses, asked_at = simulation.poses["default"], len(simulation.poses["default"])
    simulation.send("look", target=[3, 1.6, 1])
    simulation.run(0.5)
    turns = Motion.of(poses).world_rotations()[:, JOINT["head"], 1]
    assert turns[asked_at + 8] - turns[asked_at] > 0.2
    simulation.run(idle_seconds)
    assert simulation.send("say", speech[:RATE])["delay"] < 0.06
    simulation.run(1.2)
    assert simulation.happenings("ended")
    assert_unbroken(poses)
    assert largest_arm_step(Motion.of(poses[asked_at - 20 : asked_at + 20])) < 1


def test_frames_that_are_taken_back_come_out_the_same_again(model):
    streams = [GestureStream(model, LONG_SILENCE) for _ in range(2)]
    for stream in streams:
        stream.push_audio(np.zeros(10 * RATE, np.float32))
        stream.pull(193)
    plain, rewound = streams
    rewound.remember()
    rewound.pull(240)
    assert rewound.rewind(210) == 210
    wanted, again = plain.pull(280)[17:], rewound.pull(280)
    assert np.abs(wanted.rotations - again.rotations).max() < 1e-5
    assert np.abs(wanted.channels[FACE] - again.channels[FACE]).max() < 1e-5
    assert wanted.channels[FACE].std(0).max() > 0.01


@pytest.mark.parametrize("idle_seconds", [5.0, 6.38, 6.41])
def test_a_long_idle_agent_carries_on_after_a_stall(model, idle_seconds):
    simulation = Simulation(model)
    simulation.send("create")
    simulation.run(idle_seconds)
    simulation.now += 2.5
    count = len(simulation.poses["default"])
    simulation.run(1)
    assert len(simulation.happenings("stalled")) == 1
    assert len(simulation.poses["default"]) - count == pytest.approx(30, abs=2)
    assert_unbroken(simulation.poses["default"])
