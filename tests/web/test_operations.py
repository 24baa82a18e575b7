"""Health, metrics, and the shipped configuration in a real nginx."""

import shutil
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import msgpack
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from cospeech_client import Refused
from service.harness import ANY_PORT, PATIENCE, Command, until

TOKEN = "a-token-for-this-test-alone"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
CONFIGURATION = Path(__file__).parents[2] / "deploy" / "nginx.conf"


def get(url, headers=None, context=None):
    """The status and the text."""
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    request = urllib.request.Request(url, headers=headers or {})
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=PATIENCE) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def metrics(url):
    status, text = get(f"{url}/metrics", BEARER)
    assert status == 200
    families = text_string_to_metric_families(text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_health_and_metrics_follow_the_engine(engine, serve):
    gateway = serve(engine, token=TOKEN)
    until(lambda: get(f"{gateway.url}/health", {"Host": "a-probe"}) == (200, "ok\n"))
    assert get(f"{gateway.url}/metrics")[0] == 401
    with engine.client("a private name") as client:
        client.create()
        with pytest.raises(Refused):
            client.gesture("jig")
    until(lambda: metrics(gateway.url)["cospeech_poses_total"] > 10)
    found = metrics(gateway.url)
    assert (found["cospeech_up"], found["cospeech_agents"]) == (1, 2)
    assert (found["cospeech_requests_total"], found["cospeech_refusals_total"]) == (2, 1)
    assert "private" not in get(f"{gateway.url}/metrics", BEARER)[1]
    engine.close()
    until(lambda: get(f"{gateway.url}/health")[0] == 503)
    assert metrics(gateway.url) == {"cospeech_up": 0, "cospeech_connections": 0}


def start_engine(folder, port, origin):
    folder.mkdir()
    (folder / "config.toml").write_text(
        f"publish = '{ANY_PORT}'\nlisten = '{ANY_PORT}'\nrecognition = false\nprocesses = 1\n"
        f"source = 'none'\nview = true\nview_port = {port}\nview_origins = ['{origin}']\n"
    )
    return Command(["-m", "cospeech", "run"], folder, {"COSPEECH_VIEW_TOKEN": TOKEN})


def start_nginx(folder, port, engine_ports):
    """With the shipped file, in which only the addresses and the certificate are changed."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    command += (
        " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out fullchain.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    site = CONFIGURATION.read_text().replace("/etc/ssl/cospeech", str(folder))
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    site = site.replace(":8081 ", f":{engine_ports[0]} ").replace(":8082 ", f":{engine_ports[1]} ")
    scratch = "".join(
        f"{kind}_temp_path {folder};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    main = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {scratch}\n{site} }}")
    return subprocess.Popen(["nginx", "-e", folder / "log", "-c", folder / "nginx.conf"])


def next_pose(link):
    while not (message := msgpack.unpackb(link.recv(PATIENCE))).get("topic", "").startswith("pose"):
        assert message.get("ok", True), message
    return message["frame"]


def test_nginx_keeps_each_agent_on_one_engine_and_moves_those_of_one_that_dies(tmp_path, stack):
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl; .ci/install-service.sh installs them")
    port, *ports = (free_port() for _ in range(3))
    origin, urls = f"https://127.0.0.1:{port}", [f"http://127.0.0.1:{each}" for each in ports]
    engines = [start_engine(tmp_path / str(each), each, origin) for each in ports]
    stack.enter_context(nginx := start_nginx(tmp_path, port, ports))
    for process in (nginx, *engines):
        stack.callback(process.kill)
    until(lambda: all(get(f"{url}/health")[0] == 200 for url in urls))
    tls = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    # The client reads and writes on two threads, which can race with TLS 1.3's late tickets.
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    until(lambda: get(f"{origin}/health", context=tls)[0] == 200)
    assert get(f"{origin}/metrics", BEARER, tls)[0] == 404

    def join(agent, headers=BEARER, origin=origin):
        address = f"wss://127.0.0.1:{port}/socket?agent={agent}"
        options = {"additional_headers": headers, "origin": origin, "max_queue": None}
        options["open_timeout"] = PATIENCE
        link = stack.enter_context(connect(address, ssl=tls, proxy=None, **options))
        link.send(msgpack.packb({"op": "create"}))
        return link

    for wrong in ({"headers": {}}, {"origin": "https://other.example"}):
        with pytest.raises(InvalidStatus):
            join("ann", **wrong)
    links = {}
    while min(metrics(url)["cospeech_agents"] for url in urls) < 2:
        name = f"agent{len(links)}"
        assert len(links) < 40, "one engine gets nearly every agent"
        next_pose(links.setdefault(name, join(name)))
        next_pose(join(name))  # If this reached the other engine, the agent would be in both.
    held = [metrics(url)["cospeech_agents"] for url in urls]
    assert sum(held) == len(links)

    engines[0].kill()
    moved = 0
    for name, link in links.items():
        frames, end = [], time.monotonic() + 0.3
        with suppress(ConnectionClosed):
            while time.monotonic() < end:
                frames.append(next_pose(link))
            assert frames == sorted(set(frames))
            continue
        moved += 1
        next_pose(join(name))
    assert moved == held[0]
    assert metrics(urls[1])["cospeech_agents"] == len(links)
