"""No way into cospeech leaves a library's telemetry on, or leaves files in the home folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from service.harness import RATE, write_wav

SWITCHES = {"onnxruntime": "ORT_DISABLE_TELEMETRY", "huggingface_hub": "HF_HUB_DISABLE_TELEMETRY"}
# This stops the process before a library can load with its telemetry on, so a failing test
# sends nothing.
GUARD = f"""
import os, sys

def guard(event, arguments):
    if event == "import" and (switch := {SWITCHES}.get(arguments[0])):
        if os.environ.get(switch) != "1":
            print(arguments[0], "would load with telemetry on", file=sys.stderr, flush=True)
            os._exit(3)

sys.addaudithook(guard)
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The empty home folder of a new user, who has switched nothing off."""
    folder = tmp_path / "home"
    folder.mkdir()
    # ONNX Runtime also keeps quiet on build servers, which it knows by variables such as CI.
    kept = ("PATH", "PYTHONPATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "LANG")
    for name in os.environ.keys() - kept:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    return folder


def python(code, **environment):
    command = [sys.executable, "-c", GUARD + code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    "package", ["cospeech", "cospeech_training", "cospeech_exporter", "cospeech_robot"]
)
def test_each_package_turns_telemetry_off_for_itself_and_its_children(package):
    child = f"import os; print(*map(os.getenv, {list(SWITCHES.values())}))"
    code = f"import {package}, subprocess; subprocess.run([sys.executable, '-c', {child!r}])"
    assert python(code, ORT_DISABLE_TELEMETRY="") == ["1", "1"]


def test_libraries_that_were_imported_first_are_told_to_stop():
    code = """
import onnxruntime
from huggingface_hub import constants

constants.HF_HUB_DISABLE_TELEMETRY = False
onnxruntime.disable_telemetry_events = lambda: print("stopped")
import cospeech

print(constants.HF_HUB_DISABLE_TELEMETRY)
"""
    assert python(code, **dict.fromkeys(SWITCHES.values(), "1")) == ["stopped", "True"]


def test_the_runtime_is_also_told_directly_because_older_windows_builds_ignore_the_variable():
    code = """
import cospeech, onnxruntime

onnxruntime.disable_telemetry_events = lambda: print("stopped")
cospeech.Model()
"""
    assert "stopped" in python(code)


def test_the_example_imports_its_voice_after_cospeech():
    source = (Path(__file__).parents[2] / "examples" / "tts_agent.py").read_text("utf-8")
    imports = [line for line in source.splitlines() if line.startswith(("import ", "from "))]
    python("\n".join(line for line in imports if "sounddevice" not in line))


@pytest.mark.parametrize("name", ["run", "generate", "demo"])
def test_a_command_leaves_nothing_in_the_home_folder_but_our_cache(
    name, home, command, speech, vosk_model, tmp_path
):
    audio = write_wav(tmp_path / "speech.wav", speech[:RATE])
    (tmp_path / "config.toml").write_text('publish = "tcp://127.0.0.1:*"\nview_port = 0\n')
    options = {
        "run": ["--source", audio, "--view", "--vosk-model", vosk_model],
        "generate": [audio, "-o", "out.npz", "--vosk-model", vosk_model],
        "demo": ["--no-browser", "--publish", "tcp://127.0.0.1:*", "--port", "0"],
    }
    script = ["-c", GUARD + "from cospeech.cli import main; sys.exit(main())"]
    started = command(name, *options[name], script=script)
    if name != "generate":
        started.says("http://")
        started.press_ctrl_c()
    assert started.wait() == 0, started.lines
    left = [path.relative_to(home) for path in home.rglob("*") if not path.is_dir()]
    assert [path for path in left if "cospeech" not in path.parts] == []
