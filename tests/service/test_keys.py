import os
import shutil
import sys
from pathlib import Path

import pytest
import zmq.auth.certs

from cospeech import Engine, UserError
from cospeech.cli import main
from cospeech_client import Client, Subscriber
from service.harness import PATIENCE, config, take


@pytest.fixture
def keys(tmp_path):
    for name in ("ann", "bob"):
        assert main(["keys", str(tmp_path), "--client", name]) == 0
    return tmp_path


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_a_secret_key_is_private_from_its_creation(tmp_path, monkeypatch):
    modes, write = [], zmq.auth.certs._write_key_file

    def write_and_look(path, *arguments, **options):
        write(path, *arguments, **options)
        if options.get("secret_key"):
            modes.append(Path(path).stat().st_mode & 0o777)

    monkeypatch.setattr(zmq.auth.certs, "_write_key_file", write_and_look)
    umask = os.umask(0)
    try:
        assert main(["keys", str(tmp_path), "--client", "ann"]) == 0
    finally:
        os.umask(umask)
    modes += [path.stat().st_mode & 0o777 for path in tmp_path.rglob("*.key_secret")]
    assert modes == [0o600] * 4


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "eth0", "127.0.0.1.example"])
def test_speech_from_other_hosts_needs_keys(host):
    with pytest.raises(UserError, match="cospeech keys"):
        Engine(config(listen=f"tcp://{host}:*"))


def test_only_clients_with_known_keys_get_in(keys):
    (keys / "engine" / "clients" / "bob.key").unlink()
    with Engine(config(keys=keys / "engine", encrypt_poses=True)) as engine:
        with (
            Client(engine.listen, keys=keys / "ann", timeout=PATIENCE) as client,
            Subscriber(engine.publish, keys=keys / "ann") as poses,
            engine.client() as own,
        ):
            assert client.status()["backend"] == own.status()["backend"]
            take(poses, 3)
        for folder in (None, keys / "bob"):
            with (
                Client(engine.listen, keys=folder, timeout=0.7) as client,
                Subscriber(engine.publish, keys=folder) as poses,
            ):
                with pytest.raises(TimeoutError):
                    client.status()
                assert poses.receive(0) is None
                assert poses.skeleton is None


def test_poses_are_open_unless_asked(keys):
    with Engine(config(keys=keys / "engine")) as engine, Subscriber(engine.publish) as poses:
        assert take(poses, 1)


@pytest.mark.parametrize("name", ["ann", "engine", "../elsewhere"])
def test_no_key_is_replaced_or_written_elsewhere(keys, name):
    before = {path: path.read_bytes() for path in keys.rglob("*.key*")}
    assert main(["keys", str(keys), "--client", name]) == 1
    assert {path: path.read_bytes() for path in keys.rglob("*.key*")} == before
    assert not (keys.parent / "elsewhere").exists()


def test_a_folder_without_the_engines_keys_is_named(keys):
    shutil.copy(keys / "engine" / "engine.key", keys / "engine" / "own.key_secret")
    for folder in (keys / "missing", keys / "ann", keys / "engine"):
        with pytest.raises(UserError, match="does not hold an engine's keys"):
            Engine(config(keys=folder))
