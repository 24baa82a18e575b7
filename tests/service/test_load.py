"""The loop runs on a clock that charges for the model, and the tests watch what comes out."""

import logging

import numpy as np
import pytest

from cospeech import UserError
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


def test_beyond_the_longest_hop_new_agents_are_refused_and_the_rest_go_on(model):
    simulation, admitted = Simulation(model, None, run_cost=0, row_cost=0.04), []
    with pytest.raises(UserError, match="overloaded"):
        for agent in "abcdefgh":
            simulation.send("create", agent=agent)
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
