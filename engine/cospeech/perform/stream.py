"""One character's motion. No threads, sockets or clocks: the audio pushed in is its time."""

import copy
import math
import sys
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from cospeech.choices import POSTURES
from cospeech.errors import UserError
from cospeech.model.inputs import Style, speaker_vector
from cospeech.model.runtime import Model
from cospeech.perform.batches import batches
from cospeech.perform.draft import Draft, Order, fill_orders
from cospeech.perform.layer import VOICE_TAIL, Frames, Point
from cospeech.perform.partner import Partner
from cospeech.perform.performer import Performer, default_performer
from cospeech.perform.schedule import WINDOW, Schedule
from cospeech.perform.timeline import Timeline
from cospeech.pose import rotations as quat
from cospeech.pose.body import Body
from cospeech.pose.build import build_of
from cospeech.pose.humanoid import HUMANOID
from cospeech.pose.motion import Motion, concatenate
from cospeech.speech.features import first_sample, whole_frames
from cospeech.speech.words import Word
from cospeech_client.wire import FPS

_LOUDEST = 1e6  # times full scale, which keeps the power finite
_FURTHEST = 1e6  # metres


class _Checkpoint(NamedTuple):
    frame: int
    layer_states: list[Any]
    drafted: Motion  # from that frame on
    last_rotations: np.ndarray


class GestureStream:
    """Push audio and words in, take poses out. `schedule` may be changed between steps.

    With `native`, the poses are the model's own, with no layers, on the skeleton that it was
    trained on.
    """

    def __init__(
        self,
        model: Model,
        schedule: Schedule = WINDOW,
        seed: int = 0,
        native: bool = False,
        *,
        performer: Performer | None = None,
    ) -> None:
        self.has_live_mode = "live" in model.bundle.manifest.modes
        if schedule != WINDOW and not self.has_live_mode:
            raise UserError(f"{model.bundle.folder} was not trained for live mode; choose window")
        if seed < 0:
            raise UserError(f"the seed {seed} is negative; choose 0 or more")
        self.model, self.schedule = model, schedule
        self.performer = performer or default_performer()
        self.timeline = Timeline()
        # A model that knows words only as cues for gestures must not make them beside the library.
        takes_words = native or not model.bundle.hearing.words_cue_gestures
        self.draft = Draft(model, seed, native, takes_words)
        self.role = self.performer.new_role(self.timeline, seed)
        self.last_rotations = np.broadcast_to(quat.IDENTITY, (len(self._joints()), 4))
        self._finished = False
        self._before_step: _Checkpoint | None = None
        self.set_style(None)

    def _joints(self) -> tuple[str, ...]:
        return (self.model.bundle.codec.skeleton if self.draft.native else HUMANOID).joints

    def set_style(self, style: Style, intensity: float = 1.0) -> None:
        """Takes effect at the model's next run, which carries on from the present pose."""
        speakers, direction = self.model.bundle.speakers, self.role.direction
        self._speaker_vector = speaker_vector(speakers, style, intensity)
        direction.style = dict(zip(speakers, self._speaker_vector[:-1].tolist(), strict=True))
        direction.intensity = intensity

    def look(self, target: Sequence[float] | None) -> None:
        """Face a point from the next frame on; None is straight ahead."""
        self.role.direction.look = _point(target)

    def gesture(self, name: str, target: Sequence[float] | None = None) -> None:
        """Start one of the library's gestures at the next frame. `point` aims at `target`."""
        self.performer.request(self.role, name, _point(target))

    def posture(self, name: str) -> None:
        """Stand up or sit down. Before the first frame, this sets the posture to start in."""
        if name not in POSTURES:
            raise UserError(f"there is no posture {name!r}; choose from {', '.join(POSTURES)}")
        self.role.direction.posture = name

    def body(self, body: Body | None) -> None:
        """Fit the arms to this avatar from the next frame on; None is the mannequin."""
        self.role.direction.build = build_of(body) if body else None

    def think(self, queued_seconds: float | None = None) -> None:
        """Look thoughtful from the next frame, until new speech of its own or an interrupt.

        Speech that is queued already, such as "let me see", is said thoughtfully. It is what has
        been pushed, unless `queued_seconds` says how much there is.
        """
        queued = whole_frames(self.samples) - self.frame
        if queued_seconds is not None:
            queued = math.ceil(queued_seconds * FPS)
        self.role.direction.thinking = True
        self.role.answers_from = self.frame + queued + VOICE_TAIL

    def settle(self) -> None:
        """End a clip: ease into the pose that every clip starts in, and stay there."""
        self.role.direction.settling, self.role.direction.thinking = True, False

    def hear(self, samples: np.ndarray) -> None:
        """The partner's audio, in the format of `push_audio`. It makes no frames of its own.

        It follows the partner's earlier audio. If that has run out, it starts at the next frame.
        """
        if not self.draft.native:  # Only the layers listen.
            self.role.partner = self.role.partner or Partner()
            self.role.partner.add(_finite(samples))

    def push_audio(self, samples: np.ndarray) -> None:
        """Mono, 16 kHz, full scale at 1. Samples that are not finite count as silence."""
        if self._finished:
            raise ValueError("the stream is finished; start a new one")
        self.timeline.add_audio(_finite(samples))

    def push_words(self, words: Iterable[Word]) -> None:
        """Times are seconds of this stream's audio. Push words a few seconds ahead if you can."""
        self.timeline.add_words(words)

    def interrupt(self) -> list[str]:
        """Forget the speech from `open_frame` on. Returns what `Timeline.drop_from` does."""
        frame = self.open_frame
        self.draft.restart_at(frame, drop_words=True)
        self.role.direction.cues.clear()
        self.role.direction.thinking, self.role.direction.listens_from = False, frame
        self._stop_gestures()
        return self.timeline.drop_from(frame)

    def skip(self, frames: int, drafted_too: bool) -> range:
        """Pass over this much of the coming speech. Returns the samples that were cut."""
        if drafted_too and self.has_live_mode:
            self.draft.restart_at(self.frame, drop_words=False)
            self.timeline.unhear_from(self.frame)
        self._stop_gestures()
        return self.timeline.skip(frames)

    def _stop_gestures(self) -> None:
        self.role.direction.interrupted = True
        self.role.planner_state.strokes.clear()

    def take_back_audio(self, frame: int) -> None:
        """Forget the audio from this frame on, as far as it can still be changed."""
        if (frame := max(frame, self.open_frame)) < self.draft.end:
            self.draft.restart_at(frame, drop_words=False)
            self.timeline.drop_audio_from(frame)

    def remember(self) -> None:
        """Let `rewind` undo the layers' next step. It must have no speech, partner or gesture."""
        shared = {id(each): each for each in (self.timeline, *self.performer.shared)}
        states = copy.deepcopy(self.role.layer_states, shared)
        self._before_step = _Checkpoint(self.frame, states, self.draft.peek(), self.last_rotations)

    def rewind(self, frame: int) -> int:
        """Go back to this frame, as far as `remember` allows. Returns the next frame now."""
        before, self._before_step = self._before_step, None
        if before and frame < self.frame:
            self.draft.put_back(before.drafted[: self.frame - before.frame])
            self.role.frame, self.role.layer_states = before.frame, before.layer_states
            self.last_rotations = before.last_rotations
            if frame > before.frame:  # The layers come to the same state in any steps.
                give_out([self], [frame - before.frame])
        return self.frame

    def finish(self) -> None:
        """No more audio will come, so the last steps need not wait for a whole hop."""
        if not self._finished:
            frames = whole_frames(self.samples - 1) + 1
            self.push_audio(np.zeros(first_sample(frames) - self.samples, np.float32))
            self._finished = True

    @property
    def frame(self) -> int:
        """The next one to be given out."""
        return self.role.frame

    @property
    def open_frame(self) -> int:
        """The first whose audio can still change. A window-only model is too slow to redo any."""
        return self.frame if self.has_live_mode else self.draft.end

    @property
    def samples(self) -> int:
        """How many have been pushed."""
        return self.timeline.samples

    @property
    def pending_frames(self) -> int:
        """Frames whose audio has arrived and that the model has not been asked for."""
        return whole_frames(self.timeline.samples) - self.draft.end

    @property
    def ready(self) -> bool:
        """Whether the model has the audio for another run."""
        return self.pending_frames >= (1 if self._finished else self.frames_needed(self.schedule))

    def frames_needed(self, schedule: Schedule) -> int:
        """Of audio, for a run. A window also waits for all that the model looks ahead to."""
        return schedule.hop + (self.model.bundle.hearing.foresight if schedule == WINDOW else 0)

    def order(self) -> Order:
        self._before_step = None  # The model can go back only within its last run.
        self.role.direction.known_ahead = self.schedule.known_ahead
        return self.draft.order(self.timeline, self.schedule, self._speaker_vector)

    def pull(self, until: int = sys.maxsize) -> Motion:
        """Every pose that the audio so far allows, but none from the frame `until` on."""
        return pull_together([self], until)[0]


def _finite(samples: np.ndarray) -> np.ndarray:
    """A float32 copy."""
    if not np.abs(samples).max(initial=0) < _LOUDEST:
        samples = np.where(np.isfinite(samples), samples, 0).clip(-_LOUDEST, _LOUDEST)
    return np.array(samples, np.float32)


def _point(target: Sequence[float] | None) -> Point | None:
    if target is None:
        return None
    if len(target) != 3 or not all(math.fabs(value) < _FURTHEST for value in target):
        raise UserError(f"the target {target} is no place; give [x, y, z] in metres")
    return float(target[0]), float(target[1]), float(target[2])


def give_out(streams: Sequence[GestureStream], hops: Sequence[int]) -> list[Motion]:
    """The next frames of each stream, through the layers: its hop, or as many as are drafted."""
    drafts = {
        stream: stream.draft.take(min(hop, stream.draft.waiting))
        for stream, hop in zip(streams, hops, strict=True)
    }
    motions = {}
    for batch in batches(streams, lambda s: (len(drafts[s]), s if s.draft.native else s.performer)):
        own, firsts = [drafts[stream] for stream in batch], [stream.frame for stream in batch]
        if batch[0].draft.native:
            frames = Frames(own[0].rotations[None], own[0].root[None])
        else:
            frames = batch[0].performer.step([stream.role for stream in batch], own)
        previous = np.array([stream.last_rotations for stream in batch])
        by_frame = quat.without_sign_flips(frames.rotations.swapaxes(0, 1), previous)
        for agent, (stream, first) in enumerate(zip(batch, firsts, strict=True)):
            end = first + len(by_frame)
            events = list(stream.timeline.take_events(first, end))
            events += [event for owner, event in frames.events if owner == agent]
            motions[stream] = Motion(
                by_frame[:, agent],
                frames.root[agent],
                own[0].skeleton,
                {name: values[agent] for name, values in frames.channels.items()},
                sorted(events, key=attrgetter("frame")),
            )
            stream.last_rotations, stream.role.frame = by_frame[-1, agent].copy(), end
    return [motions[stream] for stream in streams]


def pull_together(streams: Sequence[GestureStream], until: int = sys.maxsize) -> list[Motion]:
    """For each stream, every pose that its audio so far allows, before the frame `until`."""
    parts: dict[GestureStream, list[Motion]] = {stream: [] for stream in streams}
    while ready := [s for s in streams if s.frame < until and (s.draft.waiting or s.ready)]:
        orders = [stream.order() for stream in ready if not stream.draft.waiting]
        fill_orders(orders)
        for order in orders:
            order.draft.receive(order)
        motions = give_out(ready, [until - stream.frame for stream in ready])
        for stream, motion in zip(ready, motions, strict=True):
            parts[stream].append(motion)
    return [concatenate(parts[stream]) for stream in streams]
