from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cospeech import UserError
from cospeech.service.messages import Request, parse
from service.harness import assert_unbroken
from service.simulation import Simulation

seeded = settings(derandomize=True, deadline=None, max_examples=250, database=None)
SOUND = {"rate": 16000, "pcm": b"\0\1" * 800, "format": "int16", "restore": {"intensity": 1}}
VALID = [
    {"op": "audio", "agent": "default", **SOUND},
    {"op": "say", "utterance": "a", "index": 0, "last": True, "words": [["hi", 0, 1]], **SOUND},
    {"op": "style", "style": "", "intensity": 1.5},
    {"op": "look", "target": [1.0, 1.6, 2.0]},
    {"op": "gesture", "name": "point", "target": [1.0, 1.6, 2.0]},
    {"op": "hear", **SOUND},
    {"op": "think", "restore": {"posture": "seated"}},
    {"op": "posture", "name": "seated"},
    {"op": "words", "text": "hello"},
    {"op": "create", "agent": "other", "seed": 1},
    *({"op": op} for op in ("interrupt", "status")),
]
SCALARS = st.one_of(
    *[st.none(), st.booleans(), st.integers(-(2**63), 2**64 - 1), st.floats(), st.text()],
    *[st.binary(), st.integers(0, 400_000), st.just("float32")],
)
VALUES = st.one_of(
    SCALARS,
    st.tuples(st.floats(), st.floats(), st.floats()),
    st.lists(st.tuples(st.text(), st.floats(), st.floats())),
    st.dictionaries(st.sampled_from(["style", "intensity", "natural", "posture"]), SCALARS),
)


@seeded
@given(st.sampled_from(VALID), st.integers(0, 120), st.integers(0, 3), st.binary(max_size=4))
def test_damaged_bytes_are_parsed_or_refused(request_, at, cut, junk):
    payload = msgpack.packb(request_)
    try:
        assert isinstance(parse(payload[:at] + junk + payload[at + cut :], 1), Request)
    except UserError as error:
        assert "bad request" in str(error)


@settings(seeded, max_examples=120)
@given(data=st.data())
def test_any_value_in_any_field_is_used_or_refused(model, data):
    request = dict(data.draw(st.sampled_from(VALID)))
    request[data.draw(st.sampled_from(sorted(request)))] = data.draw(VALUES)
    simulation = Simulation(model, hop=6)
    simulation.send("create")
    simulation.run(0.09)
    with suppress(UserError):
        msgpack.packb(simulation.send(**request))
    simulation.run(0.4)
    assert len(simulation.poses["default"]) > 5
    assert_unbroken(simulation.poses["default"])


@pytest.mark.parametrize("request_", VALID)
def test_the_valid_requests_are_valid(model, request_):
    simulation = Simulation(model)
    simulation.send("create")
    assert isinstance(simulation.send(**request_), dict)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"op": "dance"}, "dance"),
        ({"rate": 16}, "rate"),
        ({"pcm": b"odd"}, "whole int16"),
        ({"pcm": "text"}, "pcm"),
        ({"channels": 2}, "channels"),
        ({"agent": "default/x"}, "slash"),
        ({"agent": "a\x1b[2J"}, "control"),
        ({"agent": ""}, "agent"),
    ],
)
def test_a_refusal_names_its_cause(change, cause):
    with pytest.raises(UserError, match=cause):
        parse(msgpack.packb(VALID[0] | change), 1)


def test_deep_nesting_is_refused():
    with pytest.raises(UserError):
        parse(b"\x82\xa1x" + b"\x91" * 100_000 + b"\x00\xa2op\xa6status", 1)


def test_float_audio_is_made_safe():
    pcm = np.array([0.5, np.nan, np.inf, -7], "<f4").tobytes()
    request = parse(msgpack.packb(VALID[0] | {"pcm": pcm, "format": "float32"}), 1)
    assert request.samples().tolist() == [0.5, 0, 0, -1]
