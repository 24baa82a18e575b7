"""A full disk, and signals."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from cospeech.errors import UserError
from cospeech_exporter.word_vectors import write_word_vectors
from cospeech_training.data.prepared import Prepared
from cospeech_training.train.checkpoint import load_checkpoint
from paper_speech.stand_ins import tiny_vectors
from training.tiny import cospeech, refusal, snapshot


@pytest.fixture
def disk(tmp_path):
    """A real file system of 4 MB, which lasts as long as the process that mounted it."""
    if not shutil.which("unshare"):
        pytest.skip("needs Linux's unshare")
    (folder := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs leave to mount in a user namespace")
        yield Path(f"/proc/{holder.pid}/root{folder}")


def fill(disk, leaving):
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))


def test_prepare_on_a_full_disk_loses_nothing(disk, takes, capsys):
    prepare = ["prepare", takes, "--workers", 1, "-o", disk / "data"]
    fill(disk, 40_000)  # too little for a take
    assert "is full" in refusal(capsys, *prepare)
    (disk / "filler").unlink()
    cospeech(*prepare)
    before = snapshot(disk / "data")
    fill(disk, 140_000)  # enough for the codec, and not for the arrays
    assert "is full" in refusal(capsys, *prepare)
    assert snapshot(disk / "data") == before
    assert len(Prepared(disk / "data").speakers) == 2


def test_word_vectors_on_a_full_disk(disk, tmp_path):
    fill(disk, 8192)
    with pytest.raises(UserError, match="disk space"):
        write_word_vectors(tiny_vectors(tmp_path / "words.vec", 3000), disk)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("free", [0, 20_000])
def test_train_on_a_full_disk_keeps_its_checkpoint(disk, job, capsys, free):
    train = ["train", *job, "-o", disk / "run"]
    cospeech(*train, "--steps", 1)
    before = snapshot(disk / "run")
    fill(disk, free)
    assert "is full" in refusal(capsys, *train, "--steps", 2)
    assert snapshot(disk / "run") == before
    (disk / "filler").unlink()
    cospeech(*train, "--steps", 2)
    assert load_checkpoint(disk / "run").step == 2


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def preparing(takes, tmp_path):
    """`prepare` and its children, once it has saved the first of many takes."""
    for number in range(200):
        for suffix in (".wav", ".bvh"):
            (tmp_path / "takes").mkdir(exist_ok=True)
            os.link(takes / f"0{suffix}", tmp_path / "takes" / f"{number}{suffix}")
    command = [sys.executable, "-m", "cospeech", "prepare", tmp_path / "takes", "--workers", "1"]
    with (tmp_path / "log").open("w") as log:
        process = psutil.Popen([*command, "-o", tmp_path / "data"], stderr=log)
    while process.poll() is None and not any(tmp_path.glob("data/takes/*.npz")):
        time.sleep(0.02)
    children = process.children()
    yield process, children
    for leftover in [process, *children]:
        with suppress(psutil.NoSuchProcess):
            leftover.kill()


def test_sigterm_stops_the_workers(preparing):
    process, children = preparing
    process.send_signal(signal.SIGTERM)
    process.wait(60)
    deadline = time.monotonic() + 30
    while any(map(is_running, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert children
    assert not any(map(is_running, children))


def test_a_killed_worker_is_explained(preparing, tmp_path):
    process, children = preparing
    max(children, key=lambda child: child.memory_info().rss).kill()
    assert process.wait(60) == 1
    assert "fewer --workers" in (tmp_path / "log").read_text().splitlines()[-1]
