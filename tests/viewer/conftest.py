import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from cospeech.web.responses import BUILD_COMMAND, BUILT
from cospeech_client.wire import to_int16
from service.harness import write_wav

_PACKAGE = Path(__file__).parents[2] / "clients" / "web"


@pytest.fixture(scope="session")
def built_page():
    """It is built again where that is possible, so that the tests see the present source."""
    if shutil.which("node") and (_PACKAGE / "node_modules").is_dir():
        subprocess.run(["node", "build.js", "page"], cwd=_PACKAGE, check=True)
    if not BUILT.is_dir():
        pytest.skip(f"needs the page; run: {BUILD_COMMAND}")


@pytest.fixture(scope="module")
def browser(built_page, voice, tmp_path_factory):
    """Its microphone says the sample over and over."""
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium; see .ci/install-files.sh")
    speech = write_wav(tmp_path_factory.mktemp("microphone") / "speech.wav", to_int16(voice))
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={speech}"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack
