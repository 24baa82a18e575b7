"""The `body` request."""

import numpy as np
import pytest

from cospeech import UserError
from cospeech.pose.body import Body
from cospeech.pose.humanoid import JOINT
from cospeech.pose.motion import Motion
from cospeech.pose.rig import T_POSE
from service.simulation import Simulation

WIDE = Body.of(dict(zip(JOINT, T_POSE, strict=True))).fields() | {"width": 2}


@pytest.fixture
def engine(model):
    return Simulation(model)


def is_fitted(engine, agent="default"):
    engine.run(0.3)
    wrist = Motion.of(engine.poses[agent][-1:]).positions()[0, JOINT["leftHand"]]
    hips = engine.poses[agent][-1].root
    assert (wrist[0] - hips[0] > 0.36) == engine.status(agent)["body"]
    return engine.status(agent)["body"]


def test_a_body_holds_for_its_own_agent_until_it_is_taken_away(engine):
    engine.send("create", agent="ann")
    engine.send("body", measures=WIDE)
    assert is_fitted(engine) and not is_fitted(engine, "ann")
    engine.send("body", measures=None)
    assert not is_fitted(engine)


def test_a_refused_body_changes_nothing(engine):
    engine.send("body", measures=WIDE)
    for wrong in ({"joints": {}}, WIDE | {"width": 0}, WIDE | {"skin": b"1"}, WIDE | {"tail": 1}):
        with pytest.raises(UserError):
            engine.send("body", measures=wrong)
        with pytest.raises(UserError):
            engine.send("think", agent="ann", restore={"body": wrong})
    assert is_fitted(engine)
    assert list(engine.send("status")["agents"]) == ["default"]


def test_a_body_is_restored_only_if_no_client_has_chosen_one(engine):
    engine.send("hear", np.zeros(320, np.int16), restore={"body": WIDE})
    assert is_fitted(engine)
    engine.send("body")
    engine.send("think", restore={"body": WIDE})
    assert not is_fitted(engine)


def test_a_watcher_can_give_a_body_without_making_the_agent(engine):
    engine.send("body", measures=WIDE, create=False)
    assert not engine.send("status")["agents"]
    engine.send("create", seed=3)
    engine.send("body", measures=WIDE, create=False)
    assert is_fitted(engine)
