"""Use the installed package as a new user would. Run by check-installs.sh."""

import re
import signal
import subprocess
import sys
import urllib.request
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from cospeech.assets import SAMPLE
from cospeech_client import Subscriber

signal.signal(signal.SIGINT, signal.default_int_handler)  # or a background job's child ignores it
cospeech = Path(sys.executable).with_name("cospeech")
assert SAMPLE.is_relative_to(sys.prefix), "this is the checkout, not the installed package"
assert not find_spec("torch")

words = ["--words", SAMPLE.with_suffix(".tsv")]
for output in ("out.npz", "out.bvh", "out.glb", "out.vrma"):
    subprocess.run([cospeech, "generate", SAMPLE, *words, "-o", output], check=True)
assert np.load("out.npz")["rotations"].std(0).max() > 0.1

address = f"ipc://{Path.cwd()}/poses"
command = [cospeech, "demo", "--publish", address, "--port", "0"]
with Subscriber(address) as poses, subprocess.Popen(command, stderr=subprocess.PIPE) as demo:
    try:
        url = re.search(r"http://\S+", demo.stderr.readline().decode())[0]
        assert b"<html" in urllib.request.urlopen(url, timeout=60).read().lower()
        assert np.std([poses.receive(60).rotations for _ in range(90)], 0).max() > 0.1
    finally:
        demo.send_signal(signal.SIGINT)
assert demo.returncode == 0
