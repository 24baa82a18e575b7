"""Subscribe to an address that a user typed."""

import zmq

from cospeech.errors import UserError
from cospeech_client import Subscriber
from cospeech_client.wire import POSE_ADDRESS


def subscribe(address: str, agent: str) -> Subscriber:
    try:
        return Subscriber(address, agent)
    except zmq.ZMQError as error:
        raise UserError(f"cannot connect to {address!r}; write it like {POSE_ADDRESS}") from error
