"""Speech that is known ahead, in the order it will be said."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from cospeech.audio.resampler import Resampler
from cospeech.errors import UserError
from cospeech.perform.passage import Passage
from cospeech.perform.schedule import AHEAD, FAR_AHEAD, Schedule
from cospeech.perform.timeline import INTERRUPTED
from cospeech.service.intake import Intake
from cospeech.service.messages import Say
from cospeech.service.sources import to_boundary, with_hop
from cospeech.service.tape import Tape
from cospeech.service.unaligned import UnalignedScript
from cospeech.speech.features import SAMPLE_RATE
from cospeech.speech.words import Word
from cospeech_client.wire import Event

MAX_UTTERANCES = 256
_ABANDONED_SECONDS = 5.0
_OVERRUN_SECONDS = 5.0  # that words may run past the last chunk
_WORDS_AHEAD_SECONDS = 300.0  # and past any other


@dataclass(eq=False)
class Utterance:
    passage: Passage
    resampler: Resampler
    recognised: bool  # It came with neither words nor text.
    script: UnalignedScript | None
    last_chunk_at: float = 0.0
    chunks: int = 0  # received
    seconds: float = 0.0  # received
    closed: bool = False  # no more chunks will be taken
    held: list[Say] = field(default_factory=list)  # while an earlier utterance is still open


class UtteranceSource:
    """An utterance's chunks are held until every earlier utterance has had its last."""

    def __init__(self, tape: Tape, intake: Intake, phase: int) -> None:
        self.unended: dict[str, Utterance] = {}
        self.held_seconds = 0.0
        self.unaligned: deque[UnalignedScript] = deque()  # in the order they will be said
        self._tape, self._intake, self._phase = tape, intake, phase
        self._in_line: deque[Utterance] = deque()  # from the first that is still open
        # Names whose ending is yet to come from before an interrupt. A new utterance may have one.
        self._forgotten: list[str] = []
        self._numbers = itertools.count(1)

    @property
    def active(self) -> bool:
        return bool(self.unended)

    def schedule(self, hop: int) -> Schedule:
        # Look-ahead makes the same plan for each frame of a token, so one run makes them all.
        stream, pending = self._tape.stream, self._tape.stream.pending_frames
        if hop > 1:
            far = to_boundary(stream, FAR_AHEAD.hop, self._phase)
            # An open utterance must also have the audio that the last of those frames looks to.
            if pending >= far + (stream.model.bundle.hearing.foresight if self._in_line else 0):
                return with_hop(FAR_AHEAD, far)
        hop = to_boundary(stream, hop, self._phase)
        return with_hop(AHEAD, min(hop, pending or hop))

    def check(self, parts: Sequence[Say]) -> None:
        """Raises UserError unless `add` can take this chunk, which came in these messages."""
        request, name = parts[-1], parts[-1].utterance
        utterance = self.unended.get(name or "")
        seconds = sum(part.seconds for part in parts) + (utterance.seconds if utterance else 0)
        reach = seconds + (_OVERRUN_SECONDS if request.last else _WORDS_AHEAD_SECONDS)
        if any(end > reach for part in parts for _, _, end in part.words or ()):
            raise UserError("a word ends far past the audio; give seconds of the utterance")
        has_text = bool(utterance.script) if utterance else parts[0].text is not None
        if any(part.words if has_text else part.text for part in parts):
            raise UserError("give an utterance either words or text, starting with its first chunk")
        if utterance is None:
            if request.index:
                raise UserError(f"utterance {name!r} has ended or never began; start at index 0")
            if len(self.unended) >= MAX_UTTERANCES:
                raise UserError(f"{MAX_UTTERANCES} utterances are queued; wait, or interrupt")
        elif utterance.closed:
            raise UserError(f"utterance {name!r} has had its last chunk; choose a new name")
        elif (request.index, request.rate) != (utterance.chunks, utterance.resampler.rate):
            raise UserError(
                f"utterance {name!r} got chunk {request.index} at {request.rate} Hz; "
                f"send chunk {utterance.chunks} at {utterance.resampler.rate} Hz"
            )

    def add(self, parts: Sequence[Say], now: float) -> tuple[str, float | None]:
        """Returns the utterance's name, and the chunk's time on the timeline if that is known."""
        request, stream, was_idle = parts[-1], self._tape.stream, not self.unended
        names = (f"#{number}" for number in self._numbers)
        name = request.utterance or next(name for name in names if name not in self.unended)
        if not (utterance := self.unended.get(name)):
            passage, recognised = Passage(name), parts[0].words is None and parts[0].text is None
            script = None if parts[0].text is None else UnalignedScript(passage)
            utterance = Utterance(passage, Resampler(request.rate), recognised, script)
            self.unaligned += [script] if script else []
            self.unended[name] = utterance
            self._in_line.append(utterance)
        words = [Word(*word) for part in parts for word in part.words or ()]
        stream.timeline.add_words(words, utterance.passage)
        if utterance.script:
            utterance.script.add_text(part.text for part in parts if part.text)
        else:
            utterance.passage.expects_words = not request.last
        seconds = sum(part.seconds for part in parts)
        utterance.held += parts
        utterance.chunks += 1
        utterance.seconds += seconds
        utterance.last_chunk_at, utterance.closed = now, request.last
        self.held_seconds += seconds
        if utterance is not self._in_line[0]:
            return name, None
        self._tape.take_back_filler()
        time = stream.samples / SAMPLE_RATE + self._intake.seconds
        self._release(now if was_idle else None)
        return name, time

    def give_up_waiting(self, now: float) -> None:
        """Call when the audio has run out. It ends the open utterance if its sender has gone."""
        if self._in_line and now - self._in_line[0].last_chunk_at > _ABANDONED_SECONDS:
            utterance = self._in_line.popleft()
            utterance.closed, utterance.passage.expects_words = True, False
            if utterance.script:
                utterance.script.dropped = True
            self._tape.stream.timeline.end(utterance.passage, "abandoned")
            self._release(None)

    def notice(self, event: Event) -> None:
        """Call with each event as its frame is made."""
        if event.type != "ended" or event.reason == INTERRUPTED:
            return
        if event.utterance in self._forgotten:
            self._forgotten.remove(event.utterance)
        else:
            del self.unended[event.utterance]

    def interrupt(self, frame: int, ending_sooner: list[str]) -> None:
        """End every utterance at this frame, but for those that end by themselves before it."""
        for name in self.unended:
            if ending_sooner.count(name) == self._forgotten.count(name):
                self._tape.stream.timeline.announce(Event("ended", frame, name, INTERRUPTED))
        self._forgotten = ending_sooner
        for script in self.unaligned:
            script.dropped = True
        self.unaligned.clear()
        self.unended.clear()
        self._in_line.clear()
        self.held_seconds = 0.0

    def _release(self, arrived: float | None) -> None:
        """Hand the intake every chunk whose turn has come."""
        while self._in_line:
            utterance = self._in_line[0]
            for part in utterance.held:
                last = utterance.closed and part is utterance.held[-1]
                write = partial(self._write, utterance, arrived)
                self._intake.add(part, utterance.resampler, write, last)
                self.held_seconds -= part.seconds
            utterance.held = []
            if not utterance.closed:
                break
            self._in_line.popleft()
        if not self._in_line:
            self.held_seconds = 0.0  # or rounding errors would add up
        self._intake.convert_slice()

    def _write(
        self, utterance: Utterance, arrived: float | None, samples: np.ndarray, last: bool
    ) -> None:
        passage, recognise = utterance.passage, utterance.recognised
        if utterance.script:
            utterance.script.add_audio(samples, last)
        if not passage.started:  # Only the first sample has a latency. The rest is meant to wait.
            self._tape.write(samples[:1], arrived, recognise, passage)
            samples = samples[1:]
        self._tape.write(samples, None, recognise, passage)
        if last:
            self._tape.stream.timeline.end(passage, "finished")
