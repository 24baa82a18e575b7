"""The README's example, with the package as npm packs it, on another origin in real Chromium."""

import re
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import msgpack
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from cospeech_client.wire import to_int16
from files import faces
from service.harness import RATE, write_wav
from web import node

# These show the test the example's variables, and the loudest sample that has been played.
PROBES = """
Object.assign(globalThis, { avatar, speech });
"""
LISTEN = """
const connect = AudioNode.prototype.connect;
globalThis.loudest = 0;
AudioNode.prototype.connect = function (to) {
  if (to instanceof AudioDestinationNode) {
    const meter = connect.call(this, new AnalyserNode(to.context, { fftSize: 32768 }));
    const samples = new Float32Array(meter.fftSize);
    setInterval(() => {
      meter.getFloatTimeDomainData(samples);
      loudest = samples.reduce((a, b) => Math.max(a, b), loudest);
    }, 200);
  }
  return connect.call(this, to);
};
// Drawing in software is slow, and ten frames a second show as much as sixty.
globalThis.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 100);
"""


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path):
    """The origin of a developer's own server, for a project with the packed package in it."""
    node.run("npm", "pack", "--pack-destination", tmp_path)
    (modules := tmp_path / "node_modules").mkdir()
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as archive:
        archive.extractall(modules, filter="data")
    (modules / "package").rename(modules / "cospeech")
    for name in ("three", "@pixiv", "@msgpack", "@types"):
        (modules / name).symlink_to(node.PACKAGE / "node_modules" / name, target_is_directory=True)
    (tmp_path / "index.html").write_text(
        '<link rel="icon" href="data:,"><body><script type="module" src="main.js"></script>'
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


def test_the_example_moves_speaks_and_listens(site, tmp_path, engine, serve, voice):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium; see .ci/install-files.sh")
    gateway = serve(engine, origins=[site])
    example = re.search(r"```ts\n(.*?)```", (node.PACKAGE / "README.md").read_text(), re.S)[1]
    example = example.replace("127.0.0.1:8080", urlsplit(gateway.url).netloc)
    (tmp_path / "main.ts").write_text(example + PROBES)
    tool = partial(node.run, "npx", "--no", "--prefix", node.PACKAGE, "--", cwd=tmp_path)
    tool("tsc", "main.ts", "--noEmit", "--skipLibCheck", "--module", "preserve")
    tool("esbuild", "main.ts", "--bundle", "--format=esm", "--outfile=main.js")
    faces.vrm_avatar(tmp_path / "avatar.vrm", 0)
    write_wav(tmp_path / "hello.wav", to_int16(voice[: 2 * RATE]))

    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    flags += [f"--use-file-for-fake-audio-capture={tmp_path / 'hello.wav'}"]
    flags += ["--autoplay-policy=no-user-gesture-required"]
    requests, stream, errors = [], [], []

    def watch(socket):
        socket.on("framesent", lambda frame: requests.append(msgpack.unpackb(frame)))
        socket.on("framereceived", lambda frame: stream.append(msgpack.unpackb(frame)))

    def heard():
        return [request for request in requests if request["op"] == "hear" and request["pcm"]]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 320, "height": 170})
        page.on("websocket", watch)
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script(LISTEN)
        page.goto(site)
        for _ in range(1200):
            page.wait_for_timeout(100)
            if errors or len(heard()) > 200:
                break
        assert not errors
        ending, loudest = page.evaluate("async () => [await speech.ended, loudest]")
        arm = page.evaluate("avatar.bone('leftUpperArm').quaternion.w")
        browser.close()

    assert ending == "finished" and loudest == pytest.approx(voice[: 2 * RATE].max(), rel=0.2)
    assert arm < 0.95  # It has left the T pose.
    assert [each["text"] for each in requests if each["op"] == "say"] == ["[wave] Hello there!"]
    assert all(message["ok"] for message in stream if "topic" not in message)
    assert any(request["op"] == "body" for request in requests)
    assert {len(each["pcm"]) / 2 / each["rate"] for each in heard()} == {0.01}
    assert np.frombuffer(b"".join(each["pcm"] for each in heard()), "<i2").max() > 3000
