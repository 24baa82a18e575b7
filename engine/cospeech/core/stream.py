"""One character's motion. No threads, sockets or clocks: the audio pushed in is its time."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

import numpy as np

from cospeech.core.schedule import WINDOW, Schedule
from cospeech.errors import UserError
from cospeech.model.inputs import SEED_FRAMES, SEED_TOKENS, Style, speaker_vector, speech_tokens
from cospeech.model.runtime import Model
from cospeech.pose import spline
from cospeech.pose.encoding import unflatten
from cospeech.pose.motion import Motion, concatenate
from cospeech.pose.rotations import IDENTITY
from cospeech.pose.spline import LEAD_TOKENS, TOKEN_FRAMES
from cospeech.speech.features import FeatureExtractor, extract_features, first_sample, whole_frames
from cospeech.speech.words import Word, WordTrack

_SILENCE = extract_features(np.zeros(first_sample(SEED_FRAMES), np.float32))


class GestureStream:
    """Push audio and words in, take poses out. `schedule` may be changed between steps."""

    def __init__(self, model: Model, schedule: Schedule = WINDOW, seed: int = 0) -> None:
        if seed < 0:
            raise UserError(f"the seed {seed} is negative; choose 0 or more")
        self.model = model
        self.schedule = schedule
        self.frame = 0  # the next one to be given out
        self.samples = 0  # pushed so far
        self._seed = seed
        self._finished = False
        self._audio: deque[np.ndarray] = deque()  # pushed, and not yet turned into features
        self._extractor = FeatureExtractor()
        self._heard = 0  # frames turned into features
        self._features = _SILENCE  # from the seed's first frame up to `_heard`
        self._words = WordTrack(model.bundle.words)
        self._tokens = np.tile(model.bundle.seed_pose, (SEED_TOKENS, 1))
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
        schedule = self.schedule
        token, given = divmod(self.frame, TOKEN_FRAMES)  # frames of this token already given out
        planned = max(schedule.horizon, given + schedule.hop)
        planned = TOKEN_FRAMES * math.ceil(planned / TOKEN_FRAMES)
        heard = min(planned - given if schedule.look_ahead else schedule.hop, self.pending_frames)
        self._hear_until(self.frame + heard)
        known = SEED_FRAMES + given + heard
        words = self._words.vectors(self.frame - given - SEED_FRAMES, SEED_FRAMES + planned)
        features = np.zeros((len(words), _SILENCE.shape[1]), np.float32)
        features[:known] = self._features[:known]
        speech = speech_tokens(np.concatenate([features, words], 1), known)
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
        first = self.frame % TOKEN_FRAMES
        end = first + min(self.schedule.hop, self.pending_frames)
        tokens = np.concatenate([self._tokens, plan])
        codes = spline.frames_of(tokens[SEED_TOKENS - LEAD_TOKENS :])[first:end]
        motion = unflatten(self.model.bundle.pose_space.decode(codes), self._last_rotations)
        settled = end // TOKEN_FRAMES
        self.voice = bool(self._features[SEED_FRAMES + end - 1, 0])
        self._tokens = tokens[settled : settled + SEED_TOKENS]
        self._features = self._features[settled * TOKEN_FRAMES :]
        self._last_rotations = motion.rotations[-1]
        self.frame += len(motion)
        return motion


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
