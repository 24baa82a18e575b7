"""Watch an engine's agents as a viewer would, and compare what is seen with what was heard."""

import threading
import time
from collections import defaultdict
from functools import cached_property

import numpy as np
import zmq
from scipy import signal

from cospeech import WINDOW, GestureStream
from cospeech.pose.face import FACE_NAMES
from cospeech_client import wire
from cospeech_client.sockets import open_socket
from service.harness import RATE

JAW = FACE_NAMES.index("jawOpen")


class Seen:
    """One agent's poses and events, each with its time of arrival."""

    def __init__(self):
        self.poses, self.events = [], []

    def between(self, start, end):
        return [pose for at, pose in self.poses if start <= at < end]

    def jaw(self, start, end):
        return np.array([pose.face[JAW] for pose in self.between(start, end)])

    def times(self, **fields):
        return [at for at, event in self.events if fields.items() <= vars(event).items()]

    @property
    def gestures(self):
        return [event.text for _, event in self.events if event.type == "gesture"]


class Watcher:
    def __init__(self, address):
        self.agents = defaultdict(Seen)
        self._socket = open_socket(zmq.SUB)
        self._socket.subscribe(b"pose/")
        self._socket.subscribe(b"event/")
        self._socket.connect(address)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def _watch(self):
        while not self._done.is_set():
            if self._socket.poll(50):
                topic, payload = self._socket.recv_multipart()
                at, (kind, agent, _) = time.perf_counter(), topic.decode().split("/")
                if kind == "pose":
                    self.agents[agent].poses.append((at, wire.decode_pose(payload)))
                else:
                    self.agents[agent].events.append((at, wire.decode_event(payload)))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        self._socket.close()


class Heard:
    """All that reached an ear, from pieces that each have the time at which they began."""

    def __init__(self, pieces, rate, model):
        times = np.array([at for at, _ in pieces])
        before = np.cumsum([0, *(len(samples) for _, samples in pieces)])[:-1]
        # A piece can be noted late, but never early. So a later one shows when it really began.
        origins = np.minimum.accumulate((times - before / rate)[::-1])[::-1]
        # Less than this between two pieces is an error of the noting, and not a gap in the sound.
        for index in range(1, len(origins)):
            if origins[index] - origins[index - 1] < 0.008:
                origins[index] = origins[index - 1]
        self.start, self._model = origins[0], model
        places = before + np.round((origins - self.start) * rate).astype(int)
        sound = np.zeros(places[-1] + len(pieces[-1][1]) + rate, np.float32)
        for place, (_, samples) in zip(places, pieces, strict=True):
            sound[place : place + len(samples)] = samples / 32768
        self.samples = signal.resample_poly(sound, RATE, rate)

    def time_of(self, word, rate):
        """When a recorded word began, each time that it was heard."""
        word = signal.resample_poly(word / 32768, RATE, rate)
        likeness = signal.correlate(self.samples, word, "valid") / (word @ word)
        return self.start + signal.find_peaks(likeness, 0.7, distance=RATE // 4)[0] / RATE

    @cached_property
    def speeches(self):
        """The start and end of each stretch of sound."""
        loud = np.flatnonzero(abs(self.samples) > 0.01)
        stretches = np.split(loud, np.flatnonzero(np.diff(loud) > 0.7 * RATE) + 1)
        return [self.start + stretch[[0, -1]] / RATE for stretch in stretches]

    @cached_property
    def _jaw(self):
        stream = GestureStream(self._model, WINDOW)
        stream.push_audio(self.samples)
        stream.finish()
        return stream.pull().channels["face"][:, JAW]

    def lag_of(self, seen, start, end):
        """Seconds by which the lips were seen after their sound, and how well they then fit it.

        The reference is the jaw that the engine's core makes from the ear's recording.
        """
        times, lags = np.arange(start, end, 0.005), np.arange(-0.5, 0.5, 0.002)
        right = np.interp(times, self.start + np.arange(len(self._jaw)) / wire.FPS, self._jaw)
        arrivals, jaw = np.array([(at, pose.face[JAW]) for at, pose in seen.poses]).T
        fits = [np.corrcoef(right, np.interp(times + lag, arrivals, jaw))[0, 1] for lag in lags]
        return lags[np.argmax(fits)], max(fits)
