"""Who may reach the gateway."""

import logging

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from cospeech import UserError, load_config
from cospeech.service.keys import make_keys
from cospeech.web import Access, Gateway, responses
from service.harness import config, free_address
from web.visitors import TOKEN, get

BEARER = {"Authorization": f"Bearer {TOKEN}"}


def test_only_the_pages_own_origin_and_named_ones_may_connect(serve, visit, caplog):
    gateway = serve(origins=["HTTP://localhost:5173/", "https://app.example:443"])
    for origin in (None, gateway.url, "http://localhost:5173", "https://app.example"):
        visit(gateway, origin=origin).next("state")
    others = ["http://localhost:3000", "http://app.example", "https://app.example.test", "null"]
    for origin in [*others, *others, "http://127.0.0.1"]:
        with pytest.raises(InvalidStatus, match="403"):
            visit(gateway, origin=origin)
        assert get(gateway, "/", Origin=origin).status == 403
    assert caplog.text.count("view_origins = ['http://localhost:3000']") == 1


@pytest.mark.parametrize("token", ["", TOKEN])
def test_only_known_host_names_are_served(serve, visit, token):
    gateway = serve(origins=["https://app.example"], token=token, files={"/a": b"a"})
    statuses = dict.fromkeys(["localhost", "LOCALHOST:9", "127.0.0.1:9", "[::1]:9"], 200)
    statuses |= dict.fromkeys(["app.example", "192.0.2.1:8080"], 200 if token else 403)
    strangers = ["other.example", "127.0.0.1.example", "localhost.example", "a@localhost", ""]
    statuses |= dict.fromkeys(strangers, 403)
    assert {host: get(gateway, "/a", Host=host, **BEARER).status for host in statuses} == statuses
    with pytest.raises(InvalidStatus, match="403"):  # as after a site has pointed its name here
        visit(
            gateway, host="other.example", origin="http://other.example", additional_headers=BEARER
        )


def test_the_token_guards_the_socket_and_the_owners_files_and_is_never_logged(serve, visit, caplog):
    gateway = serve(token=TOKEN, files={"/speech.wav": b"private"})
    in_hex = TOKEN.encode().hex()
    quiet = {"logger": logging.Logger("client", logging.CRITICAL)}
    caplog.set_level(logging.DEBUG)
    for options in (
        {},
        {"query": f"?token={TOKEN}"},
        {"additional_headers": {"Authorization": f"Bearer {TOKEN}x"}},
        {"subprotocols": [f"token.{in_hex[:-2]}"]},
    ):
        with pytest.raises(InvalidStatus, match="401"):
            visit(gateway, **options, **quiet)
    package = visit(gateway, subprotocols=["cospeech"], **quiet)
    with pytest.raises(ConnectionClosed, match=r"4401.*token"):
        package.ask("status")
    assert not package.seen
    visit(gateway, additional_headers=BEARER, **quiet).next("state")
    browser = visit(gateway, subprotocols=["cospeech", f"token.{in_hex}"], **quiet)
    assert browser.next("state") and browser.socket.subprotocol == "cospeech"
    assert get(gateway, "/speech.wav").status == 401
    assert get(gateway, "/speech.wav", **BEARER).body == b"private"
    shown = caplog.text + gateway.url + repr(Access(token=TOKEN)) + repr(config(view_token=TOKEN))
    assert "token is missing" in shown and TOKEN not in shown and in_hex not in shown


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"host": "0.0.0.0"}, "needs view_token"),
        ({"host": ""}, "needs view_token"),
        ({"host": "::"}, "needs view_token"),
        ({"host": "localhost.example"}, "needs view_token"),
        ({"token": "short"}, "16 to 256"),
        ({"origins": ["*"]}, "in full"),
        ({"origins": ["null"]}, "in full"),
        ({"origins": ["localhost:5173"]}, "in full"),
        ({"origins": ["http://localhost:5173/app"]}, "no path"),
    ],
)
def test_unsafe_settings_are_refused(settings, problem):
    with pytest.raises(UserError, match=problem):
        Access(**settings)


def test_the_settings_come_from_the_file_and_the_environment(tmp_path, monkeypatch):
    (path := tmp_path / "config.toml").write_text('view_origins = ["http://localhost:5173"]')
    monkeypatch.setenv("COSPEECH_VIEW_TOKEN", TOKEN)
    assert Access.of(load_config(path)) == Access(origins=["http://localhost:5173"], token=TOKEN)
    path.write_text("view_token = 1234567890123456")
    with pytest.raises(UserError, match=r"view_token must be text in quotes$"):
        load_config(path)


def test_an_engines_settings_never_open_the_gateway_wider(tmp_path):
    make_keys(tmp_path, "laptop")
    settings = {"view_port": 0, "keys": tmp_path / "engine", "publish": "tcp://0.0.0.0:*"}
    with Gateway.for_engine(config(**settings), free_address(), free_address()) as gateway:
        assert gateway.url.startswith("http://127.0.0.1:") and "view_token" in gateway.watch_only
    with pytest.raises(UserError, match="view_token"):
        Gateway.for_engine(config(**settings, encrypt_poses=True), free_address(), "")


def test_only_the_built_files_are_served_and_each_is_confined(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(responses, "BUILT", tmp_path / "built")
    assert b"npm" in get(serve(), "/").body
    (tmp_path / "built").mkdir()
    for name in ("built/index.html", "built/main.js", "private.txt"):
        (tmp_path / name).write_text(name)
    gateway = serve()
    page = get(gateway, "/?agent=ann")
    assert page.body == b"built/index.html"
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not any(word in policy for word in ("'unsafe", "*", "http"))
    assert page.headers["Referrer-Policy"] == "no-referrer"
    assert page.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert "javascript" in get(gateway, "/main.js").headers["Content-Type"]
    for path in ("/../private.txt", "/%2e%2e/private.txt", f"/{tmp_path}/private.txt", "/%00"):
        assert get(gateway, path).status == 404
    assert get(gateway, "/socket?agent=a/b").status == 400
