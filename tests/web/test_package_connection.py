"""The package's connection, under Node, against a real gateway and engine."""

import json
import shutil
import subprocess
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from cospeech import Engine
from cospeech.formats.avatar_body import measure_rig
from cospeech.pose.vrm_rig import plain_vrm_rig
from cospeech.web import Access, Gateway
from service.harness import config, free_address, until
from web import node
from web.visitors import TOKEN


@pytest.fixture
def js():
    """Awaits an expression in one Node process, and gives its value or its error's text."""
    command = [shutil.which("node"), node.built_tests() / "connection.driver.js"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as page:

        def evaluate(expression):
            print(expression, file=page.stdin, flush=True)
            return json.loads(page.stdout.readline())

        yield evaluate
        page.kill()


def reaches(js, engine):
    assert js(f"until(() => c.state.engine === '{engine}')") is True


def test_it_comes_back_with_its_agent_style_posture_and_body(js):
    addresses = {"publish": free_address(), "listen": free_address()}
    measures = measure_rig(plain_vrm_rig()).fields()
    measures = json.dumps(measures, default=lambda data: {"bytes": list(data)})
    revive = "(_, value) => value?.bytes ? Uint8Array.from(value.bytes) : value"

    def chosen(engine):
        with engine.client() as client:
            ann = client.status()["agents"].get("ann", {})
        return [ann.get(key) for key in ("style", "intensity", "posture", "body")]

    with Engine(config(**addresses)) as engine:
        with Gateway(engine.publish, engine.listen, access=Access(port=0)) as gateway:
            js(f"void (c = new Connection('{gateway.url}/socket'))")
            assert js("c.subscribe('ann')") is None  # It waits for the first connection.
            assert js(f"c.body(JSON.parse({measures!r}, {revive}))") is None
            reaches(js, "no_agent")  # Measures alone do not bring a mistyped agent into being.
            assert js("c.style('no such')").startswith("Refused: ")
            js("Promise.all([c.create(), c.style('calm', 0.5), c.posture('seated')])")
            until(lambda: chosen(engine) == ["calm", 0.5, "seated", True])
            assert js("until(() => c.poses.sample()?.rotations.length)") > 100
        reaches(js, "offline")
        assert "view_origins" in js("c.think()")
        with engine.client("ann") as other:
            other.set_style("lively")
        access = Access(port=urlsplit(gateway.url).port)
        gateway = Gateway(engine.publish, engine.listen, access=access)
        reaches(js, "live")
        assert js("c.status()")["agents"]["ann"]["style"] == "lively"  # Another's choice stands.
    with gateway:
        reaches(js, "gone")
        with Engine(config(**addresses)) as engine:
            until(lambda: chosen(engine) == ["calm", 0.5, "seated", True])


def test_it_sends_the_token_and_says_when_that_is_wrong(js, serve):
    gateway = serve(token=TOKEN, files={"/a": b"private"})
    js(f"void (c = new Connection('{node.socket_of(gateway)}', {{token: 'wrong'}}))")
    assert "token is missing or wrong" in js("c.opened()")
    reaches(js, "token")
    js(f"void (c.close(), c = new Connection('{node.socket_of(gateway)}', {{token: '{TOKEN}'}}))")
    reaches(js, "absent")
    assert js("(await c.fetch('/a')).text()") == "private"


def test_a_watcher_sends_nothing_and_survives_another_version(js, serve, scripted):
    gateway = serve(SimpleNamespace(publish=scripted.publish, listen=""))
    js(f"void (c = new Connection('{node.socket_of(gateway)}'), c.on('message', m => got = m))")
    scripted.wait_for_subscriber()
    scripted.skeleton()
    assert js("until(() => c.state.agents.length && c.body({}).then(() => true))") is True
    js("void c.on('state', s => globalThis.version ||= s.engine === 'version' && s.message)")
    gateway.broadcast("pose/default/", {"v": 2})
    gateway.broadcast("news", {"n": 1})
    assert js("until(() => globalThis.got)") == {"topic": "news", "n": 1}
    assert "protocol 2" in js("version")


def test_the_packages_own_tests_pass():
    assert (files := sorted(node.built_tests().glob("*.test.js")))
    assert "# fail 0" in node.run("node", "--test-reporter=tap", "--test", *files)
