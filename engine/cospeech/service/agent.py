"""One character in real time. It has no sockets or threads, and is told the time."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.perform.draft import Order
from cospeech.perform.layer import Point
from cospeech.perform.schedule import FAR_AHEAD, LONG_SILENCE, WINDOW
from cospeech.perform.stream import GestureStream
from cospeech.pose.body import Body
from cospeech.pose.motion import Motion
from cospeech.service.clock import FrameClock
from cospeech.service.intake import Intake
from cospeech.service.messages import Audio, Hear, Restore, Say, Style, Think, measures_in
from cospeech.service.partner_audio import PartnerAudio
from cospeech.service.playout import Playout
from cospeech.service.sources import Silence, Source
from cospeech.service.sources.file import FileSource
from cospeech.service.sources.live import LiveSource
from cospeech.service.sources.utterances import UtteranceSource
from cospeech.service.tape import Tape
from cospeech.speech.features import SAMPLE_RATE, first_sample, whole_frames
from cospeech.speech.words import Word
from cospeech_client.wire import FPS, Event, Pose

_EARLY = 0.02  # seconds before a frame is due that work on it starts
_STALL = 1.0  # seconds behind its clock, beyond which an agent stops trying to catch up
_DOZES_AFTER = 3 * FPS  # frames of silence; by then the arms have come down
_SLICES_AT_ONCE = 8  # that may be converted so that a stall can skip them
_RECOGNISE_AHEAD = 2 * FPS  # frames beyond the next hop
_MAX_TEXT = 50_000  # A token bucket limits text, in characters. This is its size,
_TEXT_A_FRAME = 20  # and this is how much each frame refills.

log = logging.getLogger(__name__)


@dataclass
class Plan:
    """When an agent next needs each kind of work. Infinity means that it is not ready for it."""

    draft_at: float = math.inf  # a run of the model
    perform_at: float = math.inf  # a step of the layers
    publish_at: float = math.inf
    hop: int = 1  # frames in that step
    converting: bool = False  # whether audio waits in its intake
    flexible: bool = False  # whether the run and the step may come early, to join a batch


class Agent:
    """The first of its sources that is active supplies its audio, so it always has a next frame.

    `lead` is the frames by which a slow model's runs start early. Call `replan` after any change.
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
        self.plan, self.playout = Plan(), Playout()
        self.clock = FrameClock(now + _EARLY + lead / FPS)
        self.tape, self.intake = Tape(stream), Intake()
        self.live = LiveSource(self.tape, self.intake, self.clock, stream.schedule, lead)
        self.utterances = UtteranceSource(self.tape, self.intake, phase)
        self.file: FileSource | None = None
        self.partner = PartnerAudio(stream)
        self.style: Style | None = None  # the last that a client chose
        self._posture_chosen = self._body_chosen = False  # by a client
        self._body: Body | None = None
        self.removed = False
        self._silence = Silence(stream, phase)
        self._quiet_from = 0  # the frame since which it has had no request and no sound
        self._sources: list[Source] = [self.utterances, self.live, self._silence]
        self._mode = stream.schedule  # for live audio and files
        self._lead, self._phase, self._max_queued = lead, phase, max_queued
        self._text_left = _MAX_TEXT
        self._hop = 1  # the shortest that the load allowed, at the last plan

    # Requests. Each makes all of its checks first, so that a refusal changes nothing.

    def play(self, blocks: Iterable[np.ndarray]) -> None:
        """Follow a recording to its end."""
        self.file = FileSource(self.tape, self._mode, blocks, _RECOGNISE_AHEAD)
        self._sources = [self.file]

    def audio(self, request: Audio, now: float, hop: int) -> None:
        self._check_room(request.seconds)
        if self.utterances.active:
            raise UserError(f"{self.name} is saying an utterance; wait for its end, or interrupt")
        self._restore(request.restore)
        self._recover_from_stall(now)
        self.live.accept(request, now, hop)

    def say(self, parts: Sequence[Say], now: float) -> tuple[str, float | None]:
        """Returns the utterance's name, and the chunk's time if that is known."""
        self._check_room(sum(part.seconds for part in parts))
        self._check_text(characters := sum(part.characters for part in parts))
        self.utterances.check(parts)
        self._restore(parts[-1].restore)
        self._text_left -= characters
        self._recover_from_stall(now)
        self.live.wait_until = -math.inf
        return self.utterances.add(parts, now)

    def hear(self, request: Hear, now: float) -> None:
        if self.partner.queued_seconds + request.seconds > self._max_queued:
            raise UserError(
                f"{self.name} would have over {self._max_queued} s of its partner's audio queued; "
                "send it as it is captured"
            )
        self._restore(request.restore)
        self._recover_from_stall(now)
        self.partner.accept(request, now)

    def think(self, request: Think) -> None:
        self._restore(request.restore)
        self.stream.think(self.queued_seconds)

    def set_style(self, style: Style) -> None:
        self.stream.set_style(style.style, style.intensity)
        self.style = style

    def set_posture(self, name: str) -> None:
        self.stream.posture(name)
        self._posture_chosen = True

    def set_body(self, body: Body | None) -> None:
        if body != self._body:  # Some clients repeat it, in case the engine has restarted.
            self.wake()
            self.stream.body(body)
        self._body, self._body_chosen = body, True

    def look(self, target: Point | None) -> None:
        if target != self.stream.role.direction.look:  # It is repeated too.
            self.wake()
            self.stream.look(target)

    def words(self, text: str) -> None:
        self._check_text(len(text) + 1)
        self._text_left -= len(text) + 1
        seconds = max(self.stream.open_frame, self.live.end_frame) / FPS
        self.stream.push_words([Word(text, seconds, seconds, recognised=True)])

    def interrupt(self) -> int:
        """Returns the first frame that is made without the speech."""
        self._check_not_following_file()
        frame = self.stream.open_frame
        self.utterances.interrupt(frame, ending_sooner=self.stream.interrupt())
        self.live.stop()
        self.intake.clear()
        self.tape.clear()
        return frame

    # Work, which the scheduler asks for at the times in `plan`.

    def replan(self, hop: int) -> None:
        """`hop` is the shortest that the load allows."""
        stream, plan, due = self.stream, self.plan, self.clock.due
        self._hop, plan.converting = hop, bool(self.intake)
        source = next(source for source in self._sources if source.active)
        follows_audio = source is self.live or source is self.file
        if source is not self._silence:
            self._quiet_from = whole_frames(stream.samples)
        dozes = self._silence.is_long = self._may_doze()
        # Long hops end at different frames for different agents, which spreads the work.
        phase = self._phase * (1 if follows_audio else stream.model.bundle.codec.token_frames)
        step = LONG_SILENCE.hop if dozes else hop
        plan.hop, plan.flexible = step - (stream.frame + phase) % step, not follows_audio
        plan.publish_at = due(self.playout.frame) if self.playout else math.inf
        plan.perform_at = due(stream.frame) - _EARLY if stream.draft.waiting else math.inf
        plan.draft_at = due(stream.draft.end - self._lead) - _EARLY
        if stream.has_live_mode and stream.draft.waiting:
            # A draft keeps only its last run's seed, so an earlier run could not be taken back.
            plan.draft_at = math.inf
            return
        stream.schedule = (
            source.schedule(plan.hop if follows_audio else hop) if stream.has_live_mode else WINDOW
        )
        if stream.schedule.horizon == FAR_AHEAD.horizon and source is self.utterances:
            plan.draft_at -= (hop - 1) / FPS / 2  # A long run must not hold up the layers' steps.
        if not stream.ready:
            waits = self.file or self.intake
            plan.draft_at = math.inf if waits else max(plan.draft_at, self.live.wait_until)
            plan.flexible = dozes  # Audio may yet come in time.

    def _may_doze(self) -> bool:
        """An idle agent makes its frames in long steps, which `wake` can take back."""
        stream = self.stream
        if stream.frame < self._quiet_from + _DOZES_AFTER or not stream.has_live_mode:
            return False
        return not (self.partner.queued_seconds or stream.role.is_gesturing)

    def wake(self, keep: int = 0) -> None:
        """Call before anything changes the agent. It takes back what was made ahead in a doze,
        but for the next `keep` frames."""
        dozed = self._silence.is_long
        if dozed:
            self.playout.drop_from(self.stream.rewind(self.playout.frame + keep))
            self.tape.take_back_filler()
        self._quiet_from = max(self._quiet_from, self.stream.frame)
        if dozed:
            self.replan(self._hop)

    def order(self, now: float) -> Order:
        """The model's next run, on silence if there is too little audio."""
        self._recover_from_stall(now)
        if not self.stream.ready:
            if not self.stream.pending_frames:
                self.utterances.give_up_waiting(now)
            self.tape.fill_to(self.stream.draft.end + self.stream.schedule.hop)
        order = self.stream.order()
        if self.file:
            self.file.read()
        return order

    def next_step(self) -> int:
        """The frames that the layers are about to make."""
        if self._silence.is_long:
            self.stream.remember()
        return self.plan.hop

    def performed(self, motion: Motion) -> None:
        for event in motion.events:
            self.utterances.notice(event)
            if event.type == "ended" and event.reason == "finished":
                self.stream.role.spoke_at(event.frame)  # even if no voice was found in it
        self.partner.convert()
        self.playout.add(motion)

    def publish(self, now: float) -> tuple[list[Event], Pose]:
        """The next frame, and what happens at it. It brings the plan up to date."""
        frame, start = self.playout.frame, self.clock.due(0)
        self._recover_from_stall(now)
        late, arrived = now - self.clock.due(frame), self.tape.play(first_sample(frame))
        if now < self.live.wait_until:
            self.clock.follow()
        self._text_left = min(self._text_left + _TEXT_A_FRAME, _MAX_TEXT)
        published = self.playout.pop(late, None if arrived is None else now - arrived)
        if self.clock.due(0) == start:
            self.plan.publish_at = self.clock.due(frame + 1) if self.playout else math.inf
        else:
            self.replan(self._hop)
        return published

    def blocks_to_recognise(self) -> Iterator[tuple[np.ndarray, int]]:
        ahead = self.stream.frames_needed(self._mode) + self._lead + _RECOGNISE_AHEAD
        horizon = self.playout.frame + ahead
        return self.tape.blocks_to_recognise(first_sample(horizon))

    @property
    def finished(self) -> bool:
        """Whether its file has been published to the end."""
        published = self.playout.frame == self.stream.draft.end
        return bool(self.file) and published and not self.stream.ready

    @property
    def queued_seconds(self) -> float:
        on_timeline = self.tape.end - first_sample(self.stream.frame)
        return (
            max(on_timeline, 0) / SAMPLE_RATE + self.intake.seconds + self.utterances.held_seconds
        )

    def status(self) -> dict[str, Any]:
        playout = self.playout
        return {
            "frame": playout.frame,
            "level_db": self.tape.level,
            "voice": playout.voice,
            "words": " ".join(playout.last_words),
            "latency_ms": None if playout.latency is None else 1000 * playout.latency,
            "late_frames": playout.late_frames,
            "queued_seconds": self.queued_seconds,
            "style": self.style and self.style.style,
            "intensity": self.style and self.style.intensity,
            "utterances": list(self.utterances.unended),
            "posture": self.stream.role.direction.posture,
            "body": self._body is not None,
            "thinking": self.stream.role.direction.thinking,
        }

    def _recover_from_stall(self, now: float) -> None:
        """Give up on lost time. The speech has gone on meanwhile, so as much of it is skipped."""
        if (behind := now - self.clock.due(self.playout.frame)) <= _STALL:
            return
        log.warning("%s fell %.1f s behind; carrying on from here", self.name, behind)
        self.wake(keep=1)  # `publish` may be about to give that frame out.
        frames = math.floor(behind * FPS)
        self.clock.postpone(frames)
        for _ in range(_SLICES_AT_ONCE):
            if self.stream.timeline.unheard_samples < first_sample(frames):
                self.intake.convert_slice()
        # Live audio may be the cause of the wait, so only what is beyond its next hop is a backlog.
        backlog = self.stream.pending_frames - self.stream.frames_needed(self._mode)
        if self.utterances.active:
            self.tape.skip(frames, drafted_too=True)
        elif backlog > 0 and not self.file:
            self.tape.skip(min(frames, backlog), drafted_too=False)
        self.live.stalled()
        self.partner.skip_to_newest()
        self.stream.timeline.announce(Event("stalled", self.stream.frame, seconds=frames / FPS))

    def _restore(self, earlier: Restore | None) -> None:
        if not earlier:
            return
        if not self._body_chosen and (body := measures_in(earlier)):
            self.set_body(body)
        if not self.style and (earlier.style, earlier.intensity) != (None, None):
            intensity = 1.0 if earlier.intensity is None else earlier.intensity
            self.set_style(Style(self.name, earlier.style or "", intensity))
        if earlier.posture and not self._posture_chosen:
            self.set_posture(earlier.posture)

    def _check_text(self, characters: int) -> None:
        if characters > self._text_left:
            raise UserError(f"{self.name} has more words than it can say; send them as they come")

    def _check_room(self, seconds: float) -> None:
        self._check_not_following_file()
        if self.queued_seconds + seconds > self._max_queued:
            raise UserError(
                f"{self.name} would have over {self._max_queued} s of audio queued; send it later"
            )

    def _check_not_following_file(self) -> None:
        if self.file:
            raise UserError(f"{self.name} is following a file; choose another agent")
