"""Subscribe to an address that a user typed."""

from pathlib import Path

import zmq

from cospeech.errors import UserError
from cospeech_client import Subscriber
from cospeech_client.wire import POSE_ADDRESS


def subscribe(address: str, agent: str, keys: Path | None = None) -> Subscriber:
    try:
        return Subscriber(address, agent, keys=keys)
    except zmq.ZMQError as error:
        raise UserError(f"cannot connect to {address!r}; write it like {POSE_ADDRESS}") from error
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot read the keys in {keys}; make them with `cospeech keys`"
        ) from error
