"""The engine's real loop, on a simulated clock that charges for the model's runs."""

import copy
from collections import defaultdict, deque
from concurrent.futures import Future
from unittest import mock

import msgpack

from cospeech import UserError
from cospeech.service.loop import Loop
from cospeech.service.stage import Stage
from cospeech.service.transports import Incoming
from cospeech_client import wire
from service.harness import RATE, config


class InPlace:
    """Stands in for a window-only model's thread, so that a simulation is repeatable."""

    def __init__(self, workers):
        self.shutdown = lambda wait: None

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class Simulation:
    """It is the loop's transport too. A run of the model costs `run_cost`, and `row_cost` an agent.

    `hop` fixes the hop; with None, the engine chooses it by its load.
    """

    def __init__(self, model, hop=1, run_cost=0.0007, row_cost=0.0003, **settings):
        self.now = 0.0
        self.run_cost, self.row_cost = run_cost, row_cost
        self.rows = []  # the model's inputs, one for each agent in each run
        self.poses, self.times, self.events = (defaultdict(list) for _ in range(3))  # by agent
        self._requests = deque()
        self._sample, charging = model.sample, copy.copy(model)
        charging.sample = self._charged_sample
        with mock.patch("cospeech.service.scheduler.ThreadPoolExecutor", InPlace):
            self.stage = Stage(charging, config(**settings), lambda: self.now)
        self.load = self.stage.load
        self._loop = Loop(self.stage, self, 16)
        if hop:
            self.load.hop, self.load.update = hop, lambda agents, now: None
        self.now = 0.0
        self.rows.clear()

    def _charged_sample(self, seed, speech, speaker, generators):
        self.now += self.run_cost + self.row_cost * len(seed)
        self.rows += [a.tobytes() + b.tobytes() for a, b in zip(seed, speech, strict=True)]
        return self._sample(seed, speech, speaker, generators)

    def post(self, op, samples=None, **fields):
        """Queue a request. The list that it returns gets the reply, with `at`, its time."""
        if samples is not None:
            fields = {"pcm": samples.tobytes(), "rate": RATE, **fields}
        replies = []
        payload = msgpack.packb({"op": op, **fields})
        self._requests.append(Incoming(payload, lambda r: replies.append(r | {"at": self.now})))
        return replies

    def send(self, op, samples=None, **fields):
        replies = self.post(op, samples, **fields)
        while not replies:
            self._loop.turn(0)
        if not replies[0]["ok"]:
            raise UserError(replies[0]["error"])
        return replies[0]

    def run(self, seconds):
        self.run_until(self.now + seconds)

    def run_until(self, end):
        while self.now < end:
            self._loop.turn(end - self.now)

    def speak_live(self, samples, chunk=320, agents=("default",)):
        """The sender keeps its own time, however late the engine is."""
        start = self.now
        for at in range(0, len(samples), chunk):
            self.run_until(start + (at + chunk) / RATE)
            for agent in agents:
                self.post("audio", samples[at : at + chunk], agent=agent)
        self._loop.turn(0)

    def status(self, agent="default"):
        return self.send("status")["agents"][agent]

    def published_at(self, event):
        return self.times["default"][event.frame]

    def happenings(self, kind, agent="default"):
        return [event for event in self.events[agent] if event.type == kind]

    def wait(self, seconds):
        # The least tick keeps rounding from leaving the clock just short of what is due.
        self.now += 1e-9 if self._requests else max(seconds, 1e-9)

    def rest(self, seconds):
        self.now += seconds

    def subscriptions(self):
        return ()

    def requests(self):
        while self._requests:
            yield self._requests.popleft()

    def publish(self, message):
        kind, agent, _ = message[0].decode().split("/")
        if kind == "pose":
            self.poses[agent].append(wire.decode_pose(message[1]))
            self.times[agent].append(self.now)
        elif kind == "event":
            self.events[agent].append(wire.decode_event(message[1]))
