"""The page in `demo`, `view`, `run --view` and the robot's view, and the states that it tells."""

import socket
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest
from playwright.sync_api import expect

from clients.robots import TOY, TOY_MAPPING
from cospeech import WINDOW, Engine, GestureStream, UserError
from cospeech.cli import main
from cospeech.pose.face import SHAPE
from cospeech.service.server import Server
from cospeech.viewer.app import Viewer
from cospeech_client import wire
from cospeech_robot.robot import load_robot
from cospeech_robot.view import RobotView
from service.harness import (
    ANY_PORT,
    RATE,
    Command,
    config,
    free_address,
    rotations,
    until,
    write_wav,
)
from viewer.browsing import Stream, Tab
from viewer.timing import lead_of_motion
from web.visitors import TOKEN, ScriptedEngine, get

ADDRESS = r"http://127\.0\.0\.1:\d+"


@pytest.fixture
def command(stack, tmp_path):
    def start(*arguments, **environment):
        started = Command(["-m", "cospeech", *arguments], tmp_path, environment)
        stack.callback(started.kill)
        return started

    return start


@pytest.fixture
def open_tab(browser, stack):
    return lambda url: stack.enter_context(closing(Tab(browser, url)))


def port_of(viewer):
    return int(viewer.url.rpartition(":")[2])


def test_the_page_tells_each_state_and_recovers_by_itself(open_tab, tmp_path):
    publish, listen = free_address(), free_address()
    settings = config(publish=publish, listen=listen)
    with Viewer(publish, 0, listen=listen) as viewer:
        tab = open_tab(viewer.url)
        tab.shows_state("No engine", f"No engine answers at {publish}")
        expect(tab.button("Microphone")).to_be_disabled()
        with Engine(settings) as engine, engine.client() as client:
            tab.shows_state("Live")
            tab.field("Seated").check()
            until(lambda: client.status()["agents"]["default"]["posture"] == "seated")
            tab.button("Play the tour").click()
            until(tab.is_sounding)
        tab.shows_state("Engine gone", "Start it again")
        until(tab.is_silent)
        expect(tab.button("Replay the tour")).to_be_disabled()
        with Engine(settings) as engine, engine.client() as client:
            tab.shows_state("Live")
            until(lambda: client.status()["agents"]["default"]["posture"] == "seated")
    tab.shows_state("Disconnected", "Check that cospeech is running")

    # From here on, other viewers take the same port, and the page is never loaded again.
    port = port_of(viewer)
    with Engine(settings), Viewer(publish, port, "nobody"):
        tab.shows_state("No such agent", "no agent named nobody. It has default")
        tab.field("Agent").select_option("default")
        tab.shows_state("Watching", "--listen")
        expect(tab.button("Microphone")).to_be_hidden()
        expect(tab.button("wave")).to_be_disabled()

    assert main(["keys", str(tmp_path), "--client", "ann"]) == 0
    with Engine(config(keys=tmp_path / "engine", encrypt_poses=True)) as engine:
        with Viewer(engine.publish, port):
            tab.shows_state("Keys needed", "--keys")
        with Viewer(engine.publish, port, "default", tmp_path / "ann"):
            tab.shows_state("Watching")

    with closing(ScriptedEngine()) as engine, Viewer(engine.publish, port):
        engine.wait_for_subscriber()
        engine.poses.send_multipart([wire.topic("pose", "default"), msgpack.packb({"v": 2})])
        tab.shows_state("Other version", "protocol 2")
        until(lambda: engine.skeleton() or tab.state.inner_text() == "Watching")
        tab.shows_state("Engine stalled", "stopped sending")
    expect(tab.notice).to_be_hidden()


def test_view_takes_the_gateways_flags_and_the_speech_address(command, open_tab):
    with Engine(config()) as engine, closing(Stream(engine.publish)) as stream:
        flags = ["--address", engine.publish, "--listen", engine.listen, "--port", 0]
        view = command(
            "view", *flags, "--view-origins", "http://localhost:5173", COSPEECH_VIEW_TOKEN=TOKEN
        )
        served = SimpleNamespace(url=view.says(ADDRESS)[0])
        assert get(served, "/", Origin="http://localhost:5173").status == 200
        assert get(served, "/", Origin="http://localhost:5174").status == 403
        assert get(served, "/", Host="site.example").status == 403
        assert get(served, "/mannequin.glb").status == 401
        tab = open_tab(served.url)
        tab.shows_state("Token needed", "#token=")
        tab.page.goto(f"{served.url}/#token={TOKEN}")
        tab.button("nod").click()
        until(lambda: stream.gestures() == ["nod"])
        until(tab.frames_the_upper_body)


@pytest.mark.skipif(sys.platform == "win32", reason="its browser is a shell script")
def test_the_demo_opens_the_browser_and_plays_before_and_after_a_click(
    command, open_tab, stack, tmp_path
):
    (opener := tmp_path / "browser").write_text('#!/bin/sh\necho "$1" >> opened\n')
    opener.chmod(0o700)
    stream = stack.enter_context(closing(Stream(publish := free_address())))
    demo = command("demo", "--publish", publish, "--port", 0, BROWSER=str(opener))
    url = demo.says(ADDRESS)[0]
    until(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text())
    until(stream.gestures)  # The tour goes on with no page, for other clients.

    tab = open_tab(url)
    expect(tab.button("Play with sound")).to_be_visible()
    until(lambda: "Welcome to cospeech." in tab.captions())
    assert tab.is_silent()
    expect(tab.field("A line to say")).to_be_disabled()
    expect(tab.page.get_by_text("install a Piper voice")).to_be_visible()
    waves = stream.gestures().count("wave")
    tab.button("Play with sound").click()
    until(tab.is_sounding)
    until(lambda: stream.gestures().count("wave") > waves)  # It has started again.
    expect(tab.button("Play with sound")).to_be_hidden()

    tab.button("Stop").click()
    stream.goes_on(30)
    starts = len(stream.of_type("started"))
    stream.goes_on(30)
    assert len(stream.of_type("started")) == starts
    tab.close()
    until(lambda: len(stream.of_type("started")) > starts)
    assert demo.press_ctrl_c() == 0

    quiet = command("demo", "--no-browser", "--publish", publish, "--port", 0, BROWSER=str(opener))
    quiet.says(ADDRESS)
    stream.goes_on(30)
    assert (tmp_path / "opened").read_text() == url + "\n"


def test_a_file_waits_for_the_page_sounds_in_step_and_replays(
    command, open_tab, stack, model, voice, tmp_path
):
    samples = wire.to_int16(voice[int(1.5 * RATE) : int(6.5 * RATE)])
    audio = samples / np.float32(32768)
    offline = GestureStream(model, WINDOW, seed=7)
    offline.push_audio(audio)
    offline.finish()
    expected = offline.pull().rotations
    source = write_wav(tmp_path / "my talk é.wav", samples)
    (tmp_path / "config.toml").write_text("max_hop = 1\nrecognition = false")
    stream = stack.enter_context(closing(Stream(publish := free_address())))
    flags = ["--source", source, "--seed", 7, "--publish", publish]
    run = command("run", "--view", "--view-port", 0, *flags)
    url = run.says(f"Viewer: ({ADDRESS})")[1]
    stream.goes_on(30)
    assert max(pose.face[SHAPE["jawOpen"]] for pose in stream.poses) < 0.01
    assert not stream.of_type("removed")

    def latest_playing():
        poses = list(stream.poses)
        return poses[max(at for at, pose in enumerate(poses) if pose.frame == 0) :]

    tab = open_tab(url)
    until(lambda: stream.of_type("removed"))  # It plays, though silently, with no click.
    replay = tab.button(f"Replay {source.name}")
    expect(replay).to_be_visible()
    until(lambda: len(latest_playing()) > len(expected))
    np.testing.assert_allclose(rotations(latest_playing()[:120]), expected[:120], atol=1e-4)

    def play():
        stream.events.clear()
        replay.click()
        until(lambda: stream.of_type("removed"))
        stream.goes_on(1)
        return 0

    assert abs(lead_of_motion(tab, stream, audio, play)) < 0.05
    np.testing.assert_allclose(rotations(latest_playing()[:120]), expected[:120], atol=1e-4)

    tab.drop(source)  # The agent is free for other speech.
    until(lambda: stream.of_type("started"))
    source.unlink()
    tab.button("Stop").click()
    replay.click()
    expect(tab.notice).to_contain_text("Cannot read")
    assert run.press_ctrl_c() == 0


def test_the_robot_stands_beside_the_character_and_moves(open_tab):
    robot = load_robot(TOY, TOY_MAPPING)
    with Engine(config()) as engine, Viewer(engine.publish, 0) as viewer:
        view, tab = RobotView(viewer, robot), open_tab(viewer.url)

        def robots_width():
            """Of what is drawn in the right half of the picture, in pixels."""
            solid = tab.picture()[..., 3] > 200
            return solid[:, solid.shape[1] // 2 :].any(0).sum()

        until(lambda: (outline := tab.outline()) and outline[3] < 1)  # The feet are in.
        at_rest = until(robots_width)
        arms_out = dict(zip(robot.joints, robot.t_pose, strict=True))
        until(lambda: view.show(arms_out) or robots_width() > 1.5 * at_rest)
        with pytest.raises(UserError, match="seven numbers"):
            viewer.move_model("robot", {"shape0": [0, 0, 0]})


def test_poses_do_not_wait_for_the_page(monkeypatch):
    may_open, open_page = threading.Event(), Server.open_page
    monkeypatch.setattr(Server, "open_page", lambda self: may_open.wait(60) and open_page(self))
    with (
        Server(config(source="socket", view=True, view_port=0)) as server,
        closing(Stream(server.sockets.pose_address)) as stream,
    ):
        (running := threading.Thread(target=server.run)).start()
        try:
            stream.goes_on(10)
            assert "gateway" not in [thread.name for thread in threading.enumerate()]
        finally:
            may_open.set()
            server.stop()
            running.join()
    assert "gateway" not in [thread.name for thread in threading.enumerate()]


def test_viewer_and_engine_serve_quietly_and_free_their_ports(built_page, capsys, caplog):
    with Engine(config(view=True, view_port=0)) as engine, Viewer(engine.publish, 0) as viewer:
        for served in (engine, viewer):
            socket.create_connection(("127.0.0.1", port_of(served))).close()  # left unused
            assert b"<title>cospeech" in get(served, "/").body
    for served in (engine, viewer):
        socket.create_server(("127.0.0.1", port_of(served))).close()
    assert capsys.readouterr() == ("", "")
    assert [record for record in caplog.records if record.levelname != "INFO"] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["view", "--address", "inproc://unused"],
        ["demo", "--no-browser", "--publish", ANY_PORT],
        ["run", "--view", "--source=none", "--no-recognition", "--publish", ANY_PORT, "--listen="],
    ],
    ids=lambda arguments: arguments[0],
)
def test_mistakes_in_the_pages_flags_are_one_line(arguments, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.freeze", lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = str(holder.getsockname()[1])
        for flags, cause in [
            ([], f"port {port} is in use"),
            (["--voice", "missing.onnx"], "Piper"),
            (["--view-token", "short"], "16 to 256"),
        ]:
            assert main([*arguments, "--view-port", port, *flags]) == 1
            assert cause in capsys.readouterr().err.splitlines()[-1]
