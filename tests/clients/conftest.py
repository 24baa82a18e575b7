import pytest

from clients import peers
from cospeech_client import Client


@pytest.fixture(scope="package")
def running_engine():
    """The addresses of `cospeech run`: for poses, and for speech."""
    publish, listen = peers.free_address(), peers.free_address()
    with peers.engine(publish, listen):
        with Client(listen, timeout=peers.TIMEOUT) as client:
            client.status()
        yield publish, listen
