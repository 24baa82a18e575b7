import logging

import pytest

from cospeech import UserError
from cospeech.service.load import Load
from service.harness import Simulation


def work(load, agents, step_seconds, start, end):
    for tenth in range(10 * start, 10 * end):
        load.stepped(step_seconds, load.hop)
        load.update(agents, tenth / 10)


def test_the_hop_follows_the_load_and_says_so(caplog):
    caplog.set_level(logging.INFO)
    load = Load(0.002, 6, 0)
    load.update(32, 0)
    assert load.hop == 3, "at once, before any backlog"
    work(load, 32, 0.0045, 0, 10)
    assert load.hop == 5
    work(load, 2, 0.002, 10, 20)
    assert load.hop == 1
    assert "5 frame(s) a step for 32 agent(s)" in caplog.text


def test_beyond_the_longest_hop_new_agents_are_refused_and_the_rest_go_on(model):
    simulation = Simulation(model)
    for agent in "ab":
        simulation.send("create", agent=agent)
    work(simulation.load, 2, 0.2, 0, 5)
    with pytest.raises(UserError, match="overloaded"):
        simulation.send("create", agent="c")
    status = simulation.send("status")
    assert (status["hop"], status["accepting"]) == (6, False)
    simulation.wait(1)
    assert [len(poses) for poses in simulation.poses.values()] == [30, 30]


def test_latency_is_bounded_when_the_machine_cannot_keep_up(model, speech):
    simulation, latencies = Simulation(model, hop=6), []
    for tick in range(40 * 50):  # a step every half second, where it needs five a second
        simulation.now = tick / 50
        simulation.send("audio", speech[:320])
        if tick % 25 == 0:
            simulation.stage.step(simulation.now)
        list(simulation.stage.publish(simulation.now))
        latencies.append(simulation.send("status")["agents"]["default"]["latency_ms"] or 0)
    assert 1000 < max(latencies) < 8000
