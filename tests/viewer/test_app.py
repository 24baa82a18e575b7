import io
import shutil
import socket
import threading
import time
import urllib.request

import numpy as np
import pytest
import zmq
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.spatial.transform import Rotation

from cospeech.cli import main
from cospeech.pose.face import FACE_NAMES
from cospeech.pose.humanoid import HUMANOID, JOINT
from cospeech.pose.rig import at_rest
from cospeech.viewer.app import Viewer
from cospeech_client import Pose, wire

AGENT = "<b>ann<b>"


@pytest.fixture
def engine():
    with zmq.Context.instance().socket(zmq.PUB) as publisher:
        publisher.bind("tcp://127.0.0.1:*")
        yield publisher


@pytest.fixture
def page():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium; see .ci/install-files.sh")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 440, "height": 480})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


def raise_arm(engine, side):
    pose = at_rest(HUMANOID)
    for name, sign in (("left", 1), ("right", -1)):
        angle = sign * (0.9 if name == side else -1.3)
        pose.rotations[0, JOINT[name + "UpperArm"]] = Rotation.from_euler("z", angle).as_quat()
    engine.send_multipart(wire.encode_skeleton(AGENT, HUMANOID))
    face = np.array([name == "jawOpen" for name in FACE_NAMES], np.float32)
    sent = Pose(0, 0, pose.root[0], pose.rotations[0], face if side == "right" else None)
    engine.send_multipart(wire.encode_pose(AGENT, sent))


def highest_hand(page):
    """The side of the character on which skin shows highest."""
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot()))).astype(int)
    red, blue = pixels[..., 0], pixels[..., 2]
    _, columns = np.nonzero((red > blue + 15) & (red < blue + 110))
    across = columns[0] / pixels.shape[1] if len(columns) else 0.5
    return "left" if across > 0.6 else "right" if across < 0.4 else None


def test_a_browser_shows_the_stream_and_asks_no_other_host(engine, page):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    with Viewer(engine.last_endpoint.decode(), 0, AGENT) as viewer:
        page.goto(viewer.url)
        page.add_style_tag(content=".mantine-Notifications-root { display: none }")
        for side in ("left", "right"):
            deadline = time.monotonic() + 120
            while highest_hand(page) != side:
                assert time.monotonic() < deadline, f"the {side} arm never rose"
                raise_arm(engine, side)
                time.sleep(0.2)
            mouth_height = np.ptp(viewer._parts["mouth"].vertices[:, 1])
            assert (mouth_height > 0.025) == (side == "right")
        page.wait_for_function(
            "texts => texts.every(t => [...document.querySelectorAll('input')]"
            ".some(input => input.value === t))",
            arg=[AGENT, "Waiting for the engine"],
        )
        assert page.reload().ok
    assert [url for url in requests if not url.startswith((viewer.url, "blob:", "data:"))] == []
    assert errors == []


def test_a_link_cannot_make_the_page_obey_another_server(engine, page):
    """viser's page takes a server from its address, and that server could run scripts in it."""
    with (
        Viewer(engine.last_endpoint.decode(), 0) as viewer,
        socket.create_server(("127.0.0.1", 0)) as other,
    ):
        address = f"ws://127.0.0.1:{other.getsockname()[1]}"
        response = page.goto(f"{viewer.url}/?websocket={address}")
        assert response.status == 403


def test_it_serves_on_loopback_quietly_and_frees_its_port(engine, capsys, caplog):
    with Viewer(engine.last_endpoint.decode(), 0) as viewer:
        assert viewer.server.get_host() == "127.0.0.1"
        socket.create_connection(("127.0.0.1", viewer.server.get_port())).close()  # left unused
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(viewer.url, timeout=60) as response:
            assert b"<html" in response.read()
    socket.create_server(("127.0.0.1", viewer.server.get_port())).close()
    assert "viewer" not in [thread.name for thread in threading.enumerate()]
    assert capsys.readouterr() == ("", "")
    assert caplog.text == ""


def test_a_port_in_use_is_one_line(engine, capsys):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = str(holder.getsockname()[1])
        assert main(["view", "--address", engine.last_endpoint.decode(), "--port", port]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"port {port} is in use" in line
