"""Several engines behind one pair of addresses."""

import logging
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress

import msgpack
import zmq

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.service import messages
from cospeech.service.endpoints import Endpoints
from cospeech_client.sockets import open_socket

log = logging.getLogger(__name__)


def run_proxy(config: Config, engines: Sequence[Sequence[str]]) -> None:
    """`engines` holds each one's publish and listen addresses. Runs until Ctrl-C.

    Poses pass through ZeroMQ's own proxy. That would deal requests out in turn, so they are
    routed here by the agent's name instead: an agent's state lives in one engine.
    """
    with Endpoints(config) as front:
        poses = open_socket(zmq.XSUB, config.keys if config.encrypt_poses else None, front.context)
        backs = [open_socket(zmq.DEALER, config.keys, front.context) for _ in engines]
        for back, (publish, listen) in zip(backs, engines, strict=True):
            back.immediate, back.sndhwm = True, 100  # refuse for an engine that is down or stuck
            front.poller.register(back, zmq.POLLIN)
            try:
                back.connect(listen)
                poses.connect(publish)
            except zmq.ZMQError as error:
                raise UserError(f"{error}; give addresses such as tcp://127.0.0.1:6000") from error
        front.poller.unregister(front.poses)
        control, controlled = front.context.socket(zmq.PAIR), front.context.socket(zmq.PAIR)
        control.bind("inproc://control")
        controlled.connect("inproc://control")
        sockets = (poses, front.poses, None, controlled)
        relay = threading.Thread(target=zmq.proxy_steerable, args=sockets, daemon=True)
        relay.start()
        log.info("Poses: %s, Speech: %s", front.publish, front.listen)
        try:
            while True:
                _route(front, backs, config.max_message_mb)
        finally:
            control.send(b"TERMINATE")
            relay.join()


def _route(front: Endpoints, backs: list[zmq.Socket], max_mb: int) -> None:
    ready = front.poll(100)
    for back in backs:
        if back in ready:
            front.requests.send_multipart(back.recv_multipart())
    if front.requests in ready:
        *envelope, payload = front.requests.recv_multipart()
        try:
            agent = messages.parse(payload, max_mb).agent
            with suppress(zmq.Again):
                back = backs[zlib.crc32(agent.encode()) % len(backs)]
                back.send_multipart([*envelope, payload], zmq.NOBLOCK)
                return
            raise UserError(f"the engine for {agent} does not answer; start it, or try again")
        except UserError as error:
            front.requests.send_multipart([*envelope, msgpack.packb(messages.refusal(error))])
