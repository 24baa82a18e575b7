"""A program on each side of the gateway: a WebSocket client, and an engine that a test scripts."""

import http.client
import socket
from contextlib import closing
from urllib.parse import urlsplit

import msgpack
import numpy as np
import zmq
from websockets.sync.client import connect

from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.rotations import IDENTITY
from cospeech_client import Pose, wire
from service.harness import ANY_PORT, PATIENCE

TOKEN = "correct+horse/battery=staple"


class Visitor:
    """Whatever it reads on the way to a wanted message gathers in `seen`."""

    def __init__(self, gateway, query="", host=None, **options):
        place = urlsplit(gateway.url)
        # `host` is only the name in the request. The connection always goes to the gateway.
        link = socket.create_connection((place.hostname, place.port))
        uri = f"ws://{host or place.netloc}/socket{query}"
        self.socket = connect(uri, sock=link, max_size=None, close_timeout=1, **options)
        self.seen = []

    def send(self, **fields):
        self.socket.send(msgpack.packb(fields))

    def until(self, wanted):
        for _ in range(30 * PATIENCE):
            self.seen.append(msgpack.unpackb(self.socket.recv(PATIENCE)))
            if wanted(self.seen[-1]):
                return self.seen[-1]
        raise AssertionError("waited in vain")

    def reply(self):
        return self.until(lambda message: "topic" not in message)

    def ask(self, op, **fields):
        self.send(op=op, **fields)
        return self.reply()

    def next(self, topic, **fields):
        return self.until(lambda message: (fields | {"topic": topic}).items() <= message.items())

    def state(self, engine, wanted=lambda state: True):
        for _ in range(PATIENCE // 2):  # The state is repeated every two seconds.
            if (state := self.next("state"))["engine"] == engine and wanted(state):
                return state
        raise AssertionError(f"the state is still {state}")

    def all_of(self, topic):
        return [message for message in self.seen if message.get("topic") == topic]


def get(gateway, path, **headers):
    """The response, with its content as `body`."""
    with closing(http.client.HTTPConnection(urlsplit(gateway.url).netloc)) as link:
        link.request("GET", path, headers=headers)
        response = link.getresponse()
        response.body = response.read()
    return response


class ScriptedEngine:
    def __init__(self, publish=ANY_PORT):
        self.context = zmq.Context()
        self.poses, self.speech = self.context.socket(zmq.XPUB), self.context.socket(zmq.ROUTER)
        self.poses.rcvtimeo = self.speech.rcvtimeo = 1000 * PATIENCE
        self.poses.bind(publish)
        self.speech.bind(ANY_PORT)
        self.publish, self.listen = (s.last_endpoint.decode() for s in (self.poses, self.speech))

    def wait_for_subscriber(self, agent="default"):
        while self.poses.recv() != b"\x01" + wire.topic("pose", agent):
            pass

    def skeleton(self, agent="default"):
        self.poses.send_multipart(wire.encode_skeleton(agent, HUMANOID))

    def pose(self, frame, agent="default"):
        rotations = np.tile(IDENTITY, (len(HUMANOID.joints), 1))
        pose = Pose(frame, frame / 30, HUMANOID.offsets[0], rotations)
        self.poses.send_multipart(wire.encode_pose(agent, pose))

    def event(self, *fields, agent="default"):
        self.poses.send_multipart(wire.encode_event(agent, wire.Event(*fields)))

    def close(self):
        self.context.destroy(0)
