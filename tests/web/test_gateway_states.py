"""The gateway tells each page the truth about the engine."""

from contextlib import closing
from types import SimpleNamespace

import msgpack
import pytest

from cospeech import Engine
from cospeech.service.keys import make_keys
from service.harness import config, free_address
from web.visitors import TOKEN, ScriptedEngine

WITH_TOKEN = {"additional_headers": {"Authorization": f"Bearer {TOKEN}"}}


def test_an_engine_is_absent_then_live_then_gone_then_live(serve, visit):
    addresses = SimpleNamespace(publish=free_address(), listen=free_address())
    visitor = visit(serve(addresses))
    assert addresses.publish in visitor.state("absent")["message"]
    assert addresses.listen in visitor.ask("status")["error"]
    for _ in range(2):
        with Engine(config(**vars(addresses))):
            visitor.state("live", lambda state: not state["watch_only"])
            assert visitor.ask("status")["ok"]
            visitor.next("pose/default/")
        assert visitor.state("gone")["agents"] == []


def test_a_wrong_name_is_told_the_agents_that_exist(engine, serve, visit):
    visitor = visit(serve(engine), "?agent=anne")
    visitor.ask("create", agent="ann")
    state = visitor.state("no_agent", lambda state: len(state["agents"]) == 2)
    assert state["agents"] == ["ann", "default"]
    assert "anne" in state["message"] and "ann, default" in state["message"]
    visitor.ask("create")
    visitor.state("live")
    visitor.ask("remove")
    assert visitor.state("no_agent")["agents"] == ["ann", "default"]


def test_another_version_and_silence_are_reported_and_survived(scripted, serve, visit):
    visitor = visit(serve(scripted))
    scripted.wait_for_subscriber()
    scripted.poses.send_multipart([b"skeleton/default/", msgpack.packb({"v": 2})])
    assert "protocol 2" in visitor.state("version")["message"]
    scripted.poses.send(b"skeleton/\xff")
    visitor.state("version", lambda state: "unknown" in state["message"])
    assert not visitor.all_of("skeleton/default/")
    scripted.skeleton()
    visitor.state("live")
    visitor.state("stalled")
    scripted.pose(0)
    visitor.next("pose/default/")


def test_a_request_in_flight_is_refused_when_the_engine_goes(serve, visit):
    with closing(ScriptedEngine()) as engine:
        visitor = visit(serve(engine))
        visitor.send(op="think")
        engine.speech.recv_multipart()
    assert "went before it answered" in visitor.reply()["error"]


def test_an_engine_that_does_not_listen_can_only_be_watched(serve, visit):
    with Engine(config(listen="")) as engine:
        visitor = visit(serve(engine))
        reason = visitor.state("live")["watch_only"]
        assert "only watch" in reason
        assert visitor.ask("remove") == {"ok": False, "error": reason}
        visitor.next("pose/default/")


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "ours", "laptop")
    make_keys(tmp_path / "theirs", "laptop")
    return tmp_path


def test_keys_are_lent_only_to_pages_with_the_token(keys, serve, visit):
    ours = keys / "ours" / "laptop"
    with Engine(config(keys=keys / "ours" / "engine")) as engine:
        for visitor, cure in [
            (visit(serve(engine)), "--keys"),
            (visit(serve(engine, keys=ours)), "view_token"),
        ]:
            visitor.state("live", lambda state, cure=cure: cure in state["watch_only"])
            assert cure in visitor.ask("status")["error"]
        assert visit(serve(engine, keys=ours, token=TOKEN), **WITH_TOKEN).ask("status")["ok"]


def test_missing_and_wrong_keys_are_named_until_an_engine_needs_none(keys, serve, visit):
    with Engine(config(keys=keys / "ours" / "engine", encrypt_poses=True)) as engine:
        bare = visit(serve(engine))
        assert "needs keys" in bare.state("keys")["message"]
        wrong = visit(serve(engine, pose_keys=keys / "theirs" / "laptop"))
        assert "does not accept" in wrong.state("keys")["message"]
        visit(serve(engine, pose_keys=keys / "ours" / "laptop")).state("live")
        # The state holds steady while ZeroMQ tries again and again.
        assert {each.next("state")["engine"] for each in (bare, wrong, bare, wrong)} == {"keys"}
    wrong.state("absent")
    with Engine(config(publish=engine.publish)):
        bare.state("live")
