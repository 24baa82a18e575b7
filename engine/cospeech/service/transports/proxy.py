"""Several engines behind one pair of addresses."""

import logging
import zlib
from collections.abc import Sequence

import zmq

from cospeech.config import Config
from cospeech.errors import UserError
from cospeech.service import messages
from cospeech.service.transports.remote import TICK, RemoteEngine
from cospeech.service.transports.zeromq import ZeroMq
from cospeech_client.sockets import open_socket

log = logging.getLogger(__name__)


def run_proxy(config: Config, engines: Sequence[Sequence[str]]) -> None:
    """`engines` holds each one's publish and listen addresses. Runs until Ctrl-C.

    Poses pass through ZeroMQ's own proxy. That would deal requests out in turn, so they are
    routed here by the agent's name instead: an agent's state lives in one engine.
    """
    with ZeroMq(config) as front:
        poses = open_socket(zmq.XSUB, config.keys if config.encrypt_poses else None, front.context)
        try:
            backs = [RemoteEngine(front, listen, config.keys) for _, listen in engines]
            for publish, _ in engines:
                poses.connect(publish)
        except zmq.ZMQError as error:
            raise UserError(f"{error}; give addresses such as tcp://127.0.0.1:6000") from error
        front.relay_poses(poses)
        log.info("Poses: %s, Speech: %s", front.pose_address, front.speech_address)
        while True:
            _route(front, backs, config.max_message_mb)


def _route(front: ZeroMq, backs: list[RemoteEngine], max_mb: int) -> None:
    front.wait(TICK)
    for back in backs:
        back.tend()
    if request := next(front.requests(), None):
        try:
            agent = messages.parse(request.payload, max_mb).agent
        except UserError as error:
            return request.reply(messages.refusal(error))
        backs[zlib.crc32(agent.encode()) % len(backs)].forward(request, agent)
