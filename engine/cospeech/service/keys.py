"""CURVE keys: a folder for the engine, and one for each client that it lets in."""

import shutil
from pathlib import Path

import zmq.auth

from cospeech.errors import UserError
from cospeech_client.sockets import ENGINE_KEY, OWN_KEYS

ENGINE = "engine"
_CLIENTS = "clients"


def make_keys(folder: Path, client: str) -> None:
    """Add a client's folder, and the engine's if it is not there. No key is ever replaced."""
    if not client.replace("-", "").replace("_", "").isalnum() or client.lower() == ENGINE:
        raise UserError(f"a client cannot be named {client!r}; choose other letters and digits")
    if (folder / client).exists():
        raise UserError(f"{folder / client} exists; choose another name with --client")
    engine = folder / ENGINE
    if not engine.exists():
        _new_identity(engine).rename(engine / ENGINE_KEY)
        (engine / _CLIENTS).mkdir()
    _new_identity(folder / client).replace(engine / _CLIENTS / f"{client}.key")
    shutil.copy(engine / ENGINE_KEY, folder / client)


def _new_identity(folder: Path) -> Path:
    """Make a folder with a new key pair, and return the public key's file."""
    folder.mkdir(0o700, parents=True)
    (folder / OWN_KEYS).touch(0o600)  # pyzmq writes into this file, which keeps its mode.
    return Path(zmq.auth.create_certificates(folder, Path(OWN_KEYS).stem)[0])


def read_keys(folder: Path) -> tuple[bytes, set[bytes]]:
    """The engine's secret key, and the public keys that it lets in, its own among them."""
    try:
        public, secret = zmq.auth.load_certificate(folder / OWN_KEYS)
        allowed = {public, *zmq.auth.load_certificates(folder / _CLIENTS)}
        if secret is None or zmq.curve_public(secret) != public:
            raise ValueError("the two keys are no pair")
    except (OSError, ValueError) as error:
        raise UserError(
            f"{folder} does not hold an engine's keys ({error}); make them with `cospeech keys`"
        ) from error
    return secret, allowed
