import os
import signal
from pathlib import Path

import pytest

import cospeech  # This turns off the libraries' telemetry before any test module loads one.

# As in the command. On a busy machine, threads make small products ten times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
if "PYTEST_XDIST_WORKER" in os.environ:  # The other cores have tests of their own.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """Real data that is not ours to ship, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture(scope="session")
def model():
    from cospeech.model.runtime import Model

    return Model()


@pytest.fixture(scope="session")
def voice():
    """The demo's speech, 16 kHz."""
    return cospeech.read_audio(Path(cospeech.__file__).parent / "assets" / "demo.ogg")
