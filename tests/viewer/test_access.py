"""Only the viewer's own page, and programs on this machine, may watch. Nobody may publish it."""

import http.client
import threading
from unittest.mock import Mock

import msgpack
import pytest
import viser
from websockets.sync.client import connect

from cospeech.viewer.app import Viewer

PROTOCOL = f"viser-v{viser.__version__}"
HANDSHAKE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
    "Sec-WebSocket-Protocol": PROTOCOL,
}


@pytest.fixture(scope="module")
def tunnel():
    """Takes the place of viser's tunnel, so that none opens even if a test fails."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("viser._viser.ViserTunnel", tunnel := Mock(side_effect=RuntimeError))
        yield tunnel


@pytest.fixture(scope="module")
def viewer(tunnel):
    with Viewer("inproc://unused", 0) as viewer:
        yield viewer


def status(viewer, headers):
    """The connection always goes to the viewer. Only the names in its headers differ."""
    port = viewer.server.get_port()
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    filled = {name: value.format(port=port) for name, value in headers.items() if value}
    connection.request("GET", "/", headers=filled)
    with connection.getresponse() as response:
        connection.close()
        return response.status


@pytest.mark.parametrize(
    ("host", "origin", "expected"),
    [
        ("127.0.0.1:{port}", "http://127.0.0.1:{port}", 101),
        ("localhost:{port}", "http://localhost:{port}", 101),
        ("localhost:9", "http://localhost:9", 101),  # a port that SSH forwards
        ("127.0.0.1:{port}", None, 101),  # not a browser
        ("127.0.0.1:{port}", "https://site.example", 403),
        ("127.0.0.1:{port}", "http://127.0.0.1:9", 403),
        ("127.0.0.1:{port}", "null", 403),
        ("site.example:{port}", "http://site.example:{port}", 403),  # DNS rebinding
        ("localhost.site.example", "http://localhost.site.example", 403),
        ("site.example:{port}", None, 403),
    ],
)
def test_the_socket_refuses_other_origins_and_host_names(viewer, host, origin, expected):
    assert status(viewer, HANDSHAKE | {"Host": host, "Origin": origin}) == expected


def test_the_page_is_not_served_under_another_host_name(viewer):
    assert status(viewer, {"Host": "localhost:{port}"}) == 200
    assert status(viewer, {"Host": "site.example:{port}"}) == 403


def test_no_client_can_open_a_public_tunnel(viewer, tunnel, monkeypatch):
    handled, share = threading.Event(), viewer.server.request_share_url

    def share_and_tell():
        try:
            share()
        finally:
            handled.set()

    monkeypatch.setattr(viewer.server, "request_share_url", share_and_tell)
    address = viewer.url.replace("http", "ws")
    with connect(address, subprotocols=[PROTOCOL], proxy=None, max_size=None) as client:
        client.send(msgpack.packb({"type": "ShareUrlRequest"}))
        assert handled.wait(60)
    tunnel.assert_not_called()
