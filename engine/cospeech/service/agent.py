"""One character in real time. It has no sockets or threads, and is told the time."""

import heapq
import itertools
import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.perform.schedule import AHEAD, LIVE, WINDOW, Schedule
from cospeech.perform.stream import GestureStream
from cospeech.pose.motion import Motion
from cospeech.service.clock import FrameClock
from cospeech.service.live import LiveInput
from cospeech.service.messages import Audio, Look, Say, Sound, Style
from cospeech.service.tape import Tape
from cospeech.service.utterances import Utterances
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech.speech.words import Word
from cospeech_client.wire import FPS, Event, Pose

_LEAD = 0.02  # seconds before its first frame is due that a step is taken
_LOST = 1.0  # seconds behind the clock, beyond which an agent stops trying to catch up
_RECOGNISE_AHEAD = 2 * FPS  # frames beyond the next hop
_MAX_TEXT = 50_000  # characters in hand; each frame earns some back
_TEXT_A_FRAME = 20
_CUT = "interrupted"

log = logging.getLogger(__name__)


class Agent:
    """Its audio is live, utterances, a recording, or else silence: it always has a next frame.

    Call `plan` after any change. It sets `step_at` and `publish_at`. `lead` is the frames by
    which a slow model's steps start early; audio may be pushed while such a step runs.
    """

    def __init__(
        self,
        name: str,
        stream: GestureStream,
        now: float,
        *,
        lead: int,
        phase: int,
        max_queued: float,
    ) -> None:
        self.name, self.stream = name, stream
        self.frame = 0  # the next to be published
        self.step_at = self.publish_at = math.inf
        self.stepping = False
        self.clock = FrameClock(now + _LEAD + lead / FPS)
        self.tape = Tape()
        self.look: Look | Style | None = None  # the last that a client chose
        self._mode = stream.schedule  # for live audio and recordings
        self._lead, self._phase, self._max_queued = lead, phase, max_queued
        self._hop = 1  # what the load asks for
        self._live = LiveInput()
        self._live_end = 0  # the sample where live audio ends
        self._utterances = Utterances()
        self._recording: Iterator[np.ndarray] | None = None
        self._poses: deque[tuple[Pose, bool]] = deque()  # and whether it is its step's first
        self._events: list[tuple[int, int, Event]] = []  # a heap, by frame and then by age
        self._ages = itertools.count()
        self._new_words: list[Word] = []  # for the next step
        self._text_left = _MAX_TEXT
        self._last_words: deque[str] = deque(maxlen=8)
        self._latency: float | None = None
        self._late_frames = 0

    def play(self, blocks: Iterable[np.ndarray]) -> None:
        """Follow a recording to its end, with the poses that `generate` gives for it."""
        self._recording = iter(blocks)
        self._read_recording()

    def audio(self, request: Audio, now: float) -> None:
        self._check_room(request)
        if self._utterances.unended:
            raise UserError(f"{self.name} is saying an utterance; wait for its end, or interrupt")
        hop = max(self._mode.hop + self._lead, self._hop)
        if now > self._live.until:
            self.clock.audio_stopped()
            if self.stream.frame:  # keep idling while the first hop of audio comes in
                self._pad_to(self.frame + self._mode.hop + self._lead - 1)
        frame = whole_frames(self.stream.samples)
        samples = self._live.accept(request, self.clock.due(frame - hop) - now, now)
        self._push(samples, now, recognise=True)
        self._live_end = self.stream.samples
        if whole_frames(self._live_end) > frame:
            self.clock.audio_arrived(frame, now, hop)

    def say(self, request: Say, now: float) -> dict[str, Any]:
        self._check_room(request)
        self._spend_text(sum(len(text) + 1 for text, _, _ in request.words or ()))
        first = not self._utterances.unended
        utterance = self._utterances.add(request, now)
        self._live.until = -math.inf
        start = self.stream.samples
        self._release(now if first else None)
        if not utterance.started:
            return {"utterance": utterance.name, "time": None, "delay": None}
        time = start / SAMPLE_RATE
        return {
            "utterance": utterance.name,
            "time": time,
            "delay": self.clock.due(time * FPS) - now,
        }

    def set_look(self, look: Look | Style) -> None:
        self.stream.set_style(look.style, look.intensity)
        self.look = look

    def words(self, text: str) -> None:
        self._spend_text(len(text) + 1)
        self.add_words([Word(text, self.stream.frame / FPS, self.stream.frame / FPS)])

    def add_words(self, words: list[Word]) -> None:
        self._new_words += words
        for word in words:
            self._announce(Event("word", round(word.start * FPS), text=word.text))

    def interrupt(self) -> None:
        self._check_not_recording()
        frame = self.stream.frame
        self.stream.drop_pending()
        self._new_words.clear()
        self.tape, self._live_end, self._live.until = Tape(), 0, -math.inf
        self._events = sorted(e for e in self._events if e[0] < frame or e[2].reason == _CUT)
        over = {e.utterance for _, _, e in self._events if e.type == "ended" and e.reason != _CUT}
        for name in [name for name in self._utterances.unended if name not in over]:
            self._announce(Event("ended", frame, name, _CUT))
        self._utterances.clear()

    def plan(self, hop: int) -> None:
        """`hop` is the least that the load allows."""
        stream, self._hop = self.stream, hop
        # Long hops end at different frames for different agents, which spreads the work.
        hop -= (stream.frame + self._phase) % hop
        if "live" not in stream.model.bundle.manifest.modes:
            schedule = WINDOW
        elif self._utterances.unended:
            schedule = AHEAD
        elif self._recording or first_sample(stream.frame) < self._live_end:
            schedule = self._mode
        else:
            schedule = LIVE
        stream.schedule = _with_hop(schedule, hop)
        self.publish_at = self.clock.due(self.frame) if self._poses else math.inf
        self.step_at = self.clock.due(stream.frame - self._lead) - _LEAD
        if not stream.ready:
            self.step_at = math.inf if self._recording else max(self.step_at, self._live.until)

    def prepare_step(self, now: float) -> None:
        """Make the stream ready."""
        if now - self.clock.due(self.frame) > _LOST:
            log.warning("%s fell over %g s behind; carrying on from here", self.name, _LOST)
            self.clock.resume(self.frame, now)
        if not self.stream.ready:
            self._utterances.give_up_waiting(now)
            self._release(None)
            self._pad_to(self.stream.frame + self.stream.schedule.hop)
        self.stream.push_words(self._new_words)
        self._new_words, self.stepping = [], True

    def finish_step(self, motion: Motion) -> None:
        self.stepping = False
        first = self.stream.frame - len(motion)
        for frame, root, rotations in zip(itertools.count(first), motion.root, motion.rotations):
            self._poses.append((Pose(frame, frame / FPS, root, rotations), frame == first))
        self._read_recording()

    def publish(self, now: float) -> tuple[list[Event], Pose]:
        """The next frame, and what happens at it."""
        pose, first_of_step = self._poses.popleft()
        self._late_frames += now - self.clock.due(pose.frame) > 1 / FPS
        arrived = self.tape.play(first_sample(pose.frame))
        if first_of_step and arrived is not None:
            self._latency = now - arrived
        if now < self._live.until:
            self.clock.follow()
        self._text_left = min(self._text_left + _TEXT_A_FRAME, _MAX_TEXT)
        events = []
        while self._events and self._events[0][0] <= pose.frame:
            event = replace(heapq.heappop(self._events)[2], frame=pose.frame)
            events.append(event)
            if event.type == "word":
                self._last_words.append(event.text)
            elif event.type == "ended" and event.reason != _CUT:
                self._utterances.unended.pop(event.utterance, None)
        self.frame += 1
        return events, pose

    def blocks_to_recognise(self) -> Iterator[tuple[np.ndarray, int]]:
        horizon = self.frame + self._mode.hop + self._lead + _RECOGNISE_AHEAD
        return self.tape.blocks_to_recognise(first_sample(horizon))

    @property
    def finished(self) -> bool:
        """Its recording has been published to the end."""
        return bool(self._recording) and not (self._poses or self.stepping or self.stream.ready)

    @property
    def queued_seconds(self) -> float:
        pending = self.stream.samples - first_sample(self.stream.frame)
        return (pending + self._utterances.held_samples) / SAMPLE_RATE

    def status(self) -> dict[str, Any]:
        return {
            "frame": self.frame,
            "level_db": self.tape.level,
            "voice": self.stream.voice,
            "words": " ".join(self._last_words),
            "latency_ms": None if self._latency is None else 1000 * self._latency,
            "late_frames": self._late_frames,
            "queued_seconds": self.queued_seconds,
            "style": self.look and self.look.style,
            "intensity": self.look and self.look.intensity,
            "utterances": list(self._utterances.unended),
        }

    def _release(self, arrived: float | None) -> None:
        """Move the utterances' chunks into the stream, as far as their order allows."""
        for utterance in self._utterances.release():
            if not utterance.started:
                utterance.started = True
                self._announce(Event("started", whole_frames(self.stream.samples), utterance.name))
            while utterance.held:
                samples, words = utterance.held.popleft()
                # Silence that filled in for a late chunk moves the later words too.
                shift = (self.stream.samples - utterance.released) / SAMPLE_RATE
                self.add_words([Word(w.text, w.start + shift, w.end + shift) for w in words])
                self._push(samples[:1], arrived, not utterance.timed)
                self._push(samples[1:], None, not utterance.timed)
                utterance.released += len(samples)
            if utterance.ending:
                end = whole_frames(self.stream.samples)
                self._announce(Event("ended", end, utterance.name, utterance.ending))

    def _read_recording(self) -> None:
        wanted = 2 * self._mode.hop + _RECOGNISE_AHEAD
        while self._recording and self.stream.pending_frames < wanted:
            if (block := next(self._recording, None)) is None:
                return self.stream.finish()
            self._push(block, None, recognise=True)

    def _pad_to(self, frame: int) -> None:
        self._push(np.zeros(max(first_sample(frame) - self.stream.samples, 0), np.float32), None)

    def _push(self, samples: np.ndarray, arrived: float | None, recognise: bool = False) -> None:
        if len(samples):
            self.tape.append(samples, self.stream.samples, arrived, recognise)
            self.stream.push_audio(samples)

    def _announce(self, event: Event) -> None:
        heapq.heappush(self._events, (event.frame, next(self._ages), event))

    def _spend_text(self, characters: int) -> None:
        if characters > self._text_left:
            raise UserError(f"{self.name} has more words than it can say; send them as they come")
        self._text_left -= characters

    def _check_room(self, request: Sound) -> None:
        self._check_not_recording()
        if self.queued_seconds + request.seconds > self._max_queued:
            raise UserError(
                f"{self.name} would have over {self._max_queued} s of audio queued; send it later"
            )

    def _check_not_recording(self) -> None:
        if self._recording:
            raise UserError(f"{self.name} is following a file; choose another agent")


@cache
def _with_hop(schedule: Schedule, hop: int) -> Schedule:
    """Look-ahead makes the same plan at any hop, and the shortest heeds an interrupt soonest."""
    if not schedule.look_ahead:
        hop = max(hop, schedule.hop)
    return replace(schedule, hop=hop, horizon=max(hop, schedule.horizon))
