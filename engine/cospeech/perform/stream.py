"""One character's motion. No threads, sockets or clocks: the audio pushed in is its time."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from cospeech.errors import UserError
from cospeech.model.bundle import Bundle
from cospeech.model.inputs import Style, speaker_vector, speech_tokens
from cospeech.model.runtime import Model
from cospeech.perform.schedule import WINDOW, Schedule
from cospeech.pose.encoding import SEED_FRAMES
from cospeech.pose.motion import Motion, concatenate
from cospeech.pose.rotations import IDENTITY, without_sign_flips
from cospeech.speech.features import first_sample, whole_frames
from cospeech.speech.words import Word


class GestureStream:
    """Push audio and words in, take poses out. `schedule` may be changed between steps.

    With `native`, poses are on the skeleton that the model was trained on, not the humanoid.
    """

    def __init__(
        self, model: Model, schedule: Schedule = WINDOW, seed: int = 0, native: bool = False
    ) -> None:
        if schedule != WINDOW and "live" not in model.bundle.manifest.modes:
            raise UserError(f"{model.bundle.folder} was not trained for live mode; choose window")
        if seed < 0:
            raise UserError(f"the seed {seed} is negative; choose 0 or more")
        self.model = model
        self.schedule = schedule
        self.frame = 0  # the next one to be given out
        self.samples = 0  # pushed so far
        self._seed, self._native = seed, native
        self._codec, self._hearing = model.bundle.codec, model.bundle.hearing
        self._finished = False
        self._audio: deque[np.ndarray] = deque()  # pushed, and not yet turned into features
        self._extractor = self._hearing.extractor()
        self._heard = 0  # frames turned into features
        # From the seed's first frame up to `_heard`. A stream begins after a silence.
        self._features = _silence(model.bundle)
        self._words = self._hearing.word_track()
        self._tokens = np.tile(self._codec.rest, (SEED_FRAMES // self._codec.token_frames, 1))
        self._last_rotations = IDENTITY
        self.voice = False  # whether there was speech in the last frame given out
        self.set_style(None)

    def set_style(self, style: Style, intensity: float = 1.0) -> None:
        """Takes effect at the next step, which carries on from the present pose."""
        self._speaker = speaker_vector(self.model.bundle.speakers, style, intensity)

    def push_audio(self, samples: np.ndarray) -> None:
        """Mono, 16 kHz, full scale at 1. Samples that are not finite count as silence."""
        if self._finished:
            raise ValueError("the stream is finished; start a new one")
        finite = np.where(np.isfinite(samples), samples, 0)
        self._audio.append(finite.clip(-1e6, 1e6).astype(np.float32))  # keeps the power finite
        self.samples += len(samples)

    def push_words(self, words: Iterable[Word]) -> None:
        """Times are seconds of this stream's audio. A late word takes effect at the next frame."""
        self._words.add(words, self.frame)

    def drop_pending(self) -> None:
        """Forget the audio and words beyond the frames given out; new audio follows on there."""
        self._audio.clear()
        self._features = self._features[: len(self._features) - (self._heard - self.frame)]
        self._heard = self.frame
        self.samples = first_sample(self.frame)
        self._words.drop_from(self.frame)

    def finish(self) -> None:
        """No more audio will come, so the last steps need not wait for a whole hop."""
        if not self._finished:
            frames = whole_frames(self.samples - 1) + 1
            self.push_audio(np.zeros(first_sample(frames) - self.samples, np.float32))
            self._finished = True

    @property
    def pending_frames(self) -> int:
        """Frames whose audio has arrived and whose poses have not been given out."""
        return whole_frames(self.samples) - self.frame

    @property
    def ready(self) -> bool:
        return self.pending_frames >= (1 if self._finished else self.schedule.hop)

    def pull(self) -> Motion:
        """Every pose that the audio so far allows."""
        return pull_together([self])[0]

    def _conditions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.random.Generator]:
        """The arguments of `Model.sample` for this stream's next step."""
        schedule, token_frames = self.schedule, self._codec.token_frames
        token, given = divmod(self.frame, token_frames)  # frames of this token already given out
        planned = max(schedule.horizon, given + schedule.hop)
        planned = token_frames * math.ceil(planned / token_frames)
        heard = min(planned - given if schedule.look_ahead else schedule.hop, self.pending_frames)
        self._hear_until(self.frame + heard)
        known = SEED_FRAMES + given + heard
        words = self._words.vectors(self.frame - given - SEED_FRAMES, SEED_FRAMES + planned)
        features = np.zeros((len(words), self._hearing.feature_count), np.float32)
        features[:known] = self._features[:known]
        speech = speech_tokens(np.concatenate([features, words], 1), known, token_frames)
        # Steps within one token share their noise, so newer audio is all that revises its plan.
        return self._tokens, speech, self._speaker, np.random.default_rng([self._seed, token])

    def _hear_until(self, frame: int) -> None:
        if frame <= self._heard:
            return
        wanted = first_sample(frame) - first_sample(self._heard)
        parts = []
        while wanted:
            block = self._audio.popleft()
            if len(block) > wanted:
                self._audio.appendleft(block[wanted:])
            parts.append(block[:wanted])
            wanted -= len(parts[-1])
        features = self._extractor.extract(np.concatenate(parts), self._heard)
        self._features = np.concatenate([self._features, features])
        self._heard = frame

    def _give_out(self, plan: np.ndarray) -> Motion:
        token_frames = self._codec.token_frames
        first = self.frame % token_frames
        end = first + min(self.schedule.hop, self.pending_frames)
        tokens = np.concatenate([self._tokens, plan])
        motion = self._codec.decode(tokens, first, end, self._native)
        motion.rotations[:] = without_sign_flips(motion.rotations, self._last_rotations)
        settled = end // token_frames
        self.voice = bool(self._features[SEED_FRAMES + end - 1, self._hearing.voice_column] > 0)
        self._tokens = tokens[settled : settled + len(self._tokens)]
        self._features = self._features[settled * token_frames :]
        self._last_rotations = motion.rotations[-1]
        self.frame += len(motion)
        return motion


@lru_cache(maxsize=1)
def _silence(bundle: Bundle) -> np.ndarray:
    return bundle.hearing.extractor().extract(np.zeros(first_sample(SEED_FRAMES), np.float32), 0)


def step_together(streams: Sequence[GestureStream]) -> list[Motion]:
    """One hop of each stream, all of them `ready`, in as few model calls as their shapes allow."""
    batches = defaultdict(list)
    for index, stream in enumerate(streams):
        conditions = stream._conditions()
        batches[stream.model, len(conditions[1])].append((index, *conditions))
    motions = {}
    for (model, _), rows in batches.items():
        indices, seeds, speech, speakers, generators = zip(*rows, strict=True)
        plans = model.sample(np.stack(seeds), np.stack(speech), np.stack(speakers), generators)
        for index, plan in zip(indices, plans, strict=True):
            motions[index] = streams[index]._give_out(plan)
    return [motions[index] for index in range(len(streams))]


def pull_together(streams: Sequence[GestureStream]) -> list[Motion]:
    """For each stream, every pose that its audio so far allows."""
    parts: dict[GestureStream, list[Motion]] = {stream: [] for stream in streams}
    while ready := [stream for stream in streams if stream.ready]:
        for stream, motion in zip(ready, step_together(ready), strict=True):
            parts[stream].append(motion)
    return [concatenate(parts[stream]) for stream in streams]
