"""The model's own motion, made a hop at a time and kept until the layers take it."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from cospeech.model.bundle import Bundle
from cospeech.model.inputs import speech_tokens
from cospeech.model.runtime import Model
from cospeech.perform.batches import batches
from cospeech.perform.layer import PITCH, STRESS, VOICE
from cospeech.perform.schedule import WINDOW, Schedule
from cospeech.perform.timeline import Timeline
from cospeech.pose.encoding import SEED_FRAMES
from cospeech.pose.motion import Motion, concatenate
from cospeech.speech.features import first_sample, whole_frames
from cospeech.speech.words import Word

_LEAST_NOTICE = 9  # frames that it takes to prepare a stroke


@dataclass(eq=False)
class Order:
    """One run of the model for one agent. It holds its own inputs, so any thread can fill it."""

    draft: "Draft"
    first: int  # the first frame to make
    count: int  # frames to make
    planned: int  # frames to plan, from the start of the first frame's token
    known: int  # frames from `first` on whose audio the model may hear
    sighted: bool  # whether the speech is known ahead, so that the model can prepare for it
    silent: bool  # whether the features have come to rest in a long silence, and stay there
    audio: np.ndarray  # what it has not heard yet of those
    heard: int  # the frame where that audio starts
    speaker_vector: np.ndarray
    words: list[Word]
    words_dropped_from: int | None  # earlier words no longer hold from this frame on
    motion: Motion = field(init=False)  # the result

    @property
    def new_frames(self) -> int:
        return whole_frames(first_sample(self.heard) + len(self.audio)) - self.heard


class Draft:
    """A run has three parts: `order`, `fill_orders` and `receive`.

    Only the middle one is slow. It may run on another thread, and touches only `memory`.
    """

    def __init__(self, model: Model, seed: int, native: bool, takes_words: bool) -> None:
        self.model, self.seed, self.native = model, seed, native
        self.memory = _Memory(model.bundle, seed)
        self.end = 0  # the first frame that has not been ordered
        self.waiting = 0  # frames that are made and not yet taken
        self._takes_words = takes_words
        self._heard_frames = 0  # frames whose audio has been taken from the timeline
        self._words_dropped_from: int | None = None
        self._made: deque[Motion] = deque()

    def order(self, timeline: Timeline, schedule: Schedule, speaker_vector: np.ndarray) -> Order:
        """The next hop, or as much of it as has audio."""
        token_frames = self.model.bundle.codec.token_frames
        first, pending = self.end, whole_frames(timeline.samples) - self.end
        earlier = first % token_frames  # frames of this token that an earlier run made
        planned = max(schedule.horizon, earlier + schedule.hop)
        planned = token_frames * math.ceil(planned / token_frames)
        known = min(planned - earlier if schedule.look_ahead else schedule.hop, pending)
        foresight = self.model.bundle.hearing.foresight
        if sighted := bool(foresight) and _sees_ahead(timeline, schedule, pending):
            known = min(planned - earlier + foresight, pending)
        heard, self._heard_frames = self._heard_frames, max(self._heard_frames, first + known)
        audio = timeline.take_audio(first_sample(self._heard_frames) - first_sample(heard))
        words = timeline.take_words()
        dropped_from, self._words_dropped_from = self._words_dropped_from, None
        self.end += (count := min(schedule.hop, pending))
        inputs = audio, heard, speaker_vector, words if self._takes_words else [], dropped_from
        return Order(self, first, count, planned, known, sighted, schedule.silent, *inputs)

    def receive(self, order: Order) -> None:
        self._made.append(order.motion)
        self.waiting += order.count

    def take(self, count: int) -> Motion:
        """The next frames, of those that are waiting."""
        self.waiting -= count
        parts = []
        while count:
            part = self._made.popleft()
            if len(part) > count:
                self._made.appendleft(part[count:])
                part = part[:count]
            parts.append(part)
            count -= len(part)
        return concatenate(parts)

    def peek(self) -> Motion:
        """The frames that are waiting."""
        return concatenate(list(self._made))

    def put_back(self, taken: Motion) -> None:
        self._made.appendleft(taken)
        self.waiting += len(taken)

    def restart_at(self, frame: int, drop_words: bool) -> None:
        """Forget the frames and the audio from this frame on.

        While an order is being filled, the frame must be `end`.
        """
        if undone := self.end - frame:
            kept = self.take(self.waiting)[:-undone]
            self._made, self.waiting = deque([kept] if len(kept) else []), len(kept)
        self.end = self._heard_frames = frame
        if drop_words and self._words_dropped_from is None:
            self._words_dropped_from = frame


def _sees_ahead(timeline: Timeline, schedule: Schedule, pending: int) -> bool:
    """A voice that is only just keeping up is followed as live speech is."""
    if not schedule.look_ahead:
        return schedule == WINDOW
    is_whole = bool(timeline.passages and timeline.passages[-1].ending)
    return is_whole or pending >= schedule.hop + _LEAST_NOTICE


class _Memory:
    """What the model has heard and made lately, as the seed of its next run."""

    def __init__(self, bundle: Bundle, seed: int) -> None:
        self._hearing = bundle.hearing
        self.extractor, self.words = bundle.hearing.extractor(seed), bundle.hearing.word_track()
        self.sighted_from = math.inf  # the frame since which the speech has been known ahead
        self._token_frames = bundle.codec.token_frames
        self._start = -SEED_FRAMES  # the frame where both arrays start
        # A stream begins at rest, after a silence.
        self.tokens = np.tile(bundle.codec.rest, (SEED_FRAMES // self._token_frames, 1))
        self.features = _silence(bundle)
        self._noise: tuple[int, np.random.Generator, Any] | None = None  # token, and state there

    def generator(self, seed: int, token: int) -> np.random.Generator:
        """Runs within one token share their noise, so only newer audio revises its plan."""
        if self._noise and self._noise[0] == token:  # Going back is quicker than seeding anew.
            _, generator, state = self._noise
            generator.bit_generator.state = state
        else:
            generator = np.random.default_rng([seed, token])
            self._noise = token, generator, generator.bit_generator.state
        return generator

    def move_to(self, order: Order) -> None:
        """Keep only the seed of this order, and what has been heard of its frames."""
        token, start = order.first // self._token_frames, self._start
        self._start = token * self._token_frames - SEED_FRAMES
        self.tokens = self.tokens[(self._start - start) // self._token_frames :]
        self.tokens = self.tokens[: SEED_FRAMES // self._token_frames]
        if order.heard - start < len(self.features):
            self._hearing.go_back(self.extractor, self.features[order.heard - start - 1])
        self.features = self.features[self._start - start : order.heard - start]
        self.sighted_from = min(self.sighted_from, order.first) if order.sighted else math.inf
        if order.words_dropped_from is not None:
            self.words.drop_from(order.words_dropped_from)
        if order.words:
            self.words.add(order.words, order.first)


@lru_cache(maxsize=1)
def _silence(bundle: Bundle) -> np.ndarray:
    return bundle.hearing.extractor().extract(np.zeros(first_sample(SEED_FRAMES), np.float32), 0)


def fill_orders(orders: Sequence[Order]) -> None:
    """Set each order's `motion`, in as few batches as their shapes allow."""
    hear(orders)
    for batch, tokens in sample(orders):
        decode(batch, tokens)


def hear(orders: Sequence[Order]) -> None:
    """Turn the new audio into features."""
    for order in orders:
        memory = order.draft.memory
        memory.move_to(order)
        if order.silent:
            rest = memory.features[-1:].repeat(order.new_frames, 0)
            memory.features = np.concatenate([memory.features, rest])
    with_audio = [order for order in orders if len(order.audio) and not order.silent]
    for batch in batches(with_audio, lambda order: (order.draft.model, order.new_frames)):
        memories = [order.draft.memory for order in batch]
        features = batch[0].draft.model.bundle.hearing.extract_together(
            [memory.extractor for memory in memories],
            [order.audio for order in batch],
            [order.heard for order in batch],
        )
        for memory, own in zip(memories, features, strict=True):
            memory.features = np.concatenate([memory.features, own])


def sample(orders: Sequence[Order]) -> list[tuple[list[Order], np.ndarray]]:
    """Run the model. Gives each batch with its (agents, tokens, values), the seed's first."""
    results = []
    for batch in batches(orders, lambda order: (order.draft.model, order.planned)):
        model, frames = batch[0].draft.model, SEED_FRAMES + batch[0].planned
        token_frames, hearing = model.bundle.codec.token_frames, model.bundle.hearing
        beyond = hearing.foresight if any(order.sighted for order in batch) else 0
        features = np.zeros((len(batch), frames + beyond, hearing.feature_count), np.float32)
        words, known, blind, generators = [], [], [], []
        for order, own in zip(batch, features, strict=True):
            memory, (token, earlier) = order.draft.memory, divmod(order.first, token_frames)
            start = order.first - earlier - SEED_FRAMES
            known.append(SEED_FRAMES + earlier + order.known)
            own[: known[-1]] = memory.features[: known[-1]]
            blind.append(memory.sighted_from - start)
            words.append(memory.words.vectors(start, frames))
            generators.append(memory.generator(order.draft.seed, token))
        if beyond:
            sighted = np.arange(frames + beyond) >= np.array(blind)[:, None]
            hearing.foresee(features, sighted, np.array(known))
        rows = np.concatenate([features[:, :frames], words], -1)
        speech = speech_tokens(rows, np.array(known), token_frames)
        seeds = np.array([order.draft.memory.tokens for order in batch])
        speaker_vectors = np.array([order.speaker_vector for order in batch])
        tokens = np.concatenate(
            [seeds, model.sample(seeds, speech, speaker_vectors, generators)], 1
        )
        for order, own in zip(batch, tokens, strict=True):
            order.draft.memory.tokens = own
        results.append((batch, tokens))
    return results


def decode(orders: Sequence[Order], tokens: np.ndarray) -> None:
    """Turn one batch's tokens into poses."""
    bundle = orders[0].draft.model.bundle
    for rows in batches(range(len(orders)), lambda n: (orders[n].count, orders[n].draft.native)):
        count, native = orders[rows[0]].count, orders[rows[0]].draft.native
        firsts = [orders[row].first % bundle.codec.token_frames for row in rows]
        poses = bundle.codec.decode(tokens.take(rows, 0), np.array(firsts), count, native)
        heard = [
            orders[row].draft.memory.features[SEED_FRAMES + first : SEED_FRAMES + first + count]
            for row, first in zip(rows, firsts, strict=True)
        ]
        prosody = bundle.hearing.prosody(np.array(heard)[:, :, None])
        for n, (row, voice, stress, pitch) in enumerate(zip(rows, *prosody, strict=True)):
            own = slice(n * count, (n + 1) * count)
            channels = {VOICE: voice, STRESS: stress, PITCH: pitch}
            orders[row].motion = Motion(
                poses.rotations[own], poses.root[own], poses.skeleton, channels
            )
