"""Move the lips to the agent's own audio.

The lips hear just what the model has taken from the timeline, as soon as it has. That depends on
the schedule and not on how the audio arrived, and no pose waits for it. Where the speech is known
ahead, a frame's shape is revised as the next few are heard, until it is given out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cospeech.face.lips import LOOK_AHEAD, MEMORY_SIZE, SPAN, hear_visemes, load_network
from cospeech.face.lips_shapes import VISEME_SHAPES
from cospeech.perform.batches import batches
from cospeech.perform.layer import Context, Frames
from cospeech.perform.timeline import Timeline
from cospeech.pose.face import FACE, FACE_NAMES, SHAPE
from cospeech.speech.features import frame_endings, whole_frames
from cospeech.speech.hearing import WINDOW_FRAMES

# The network hears only this many frames of any digital silence, so an idle agent never runs it.
_LONGEST_SILENCE = 9
_EASING = (0.6, 0.25)  # the share of the last shape in each frame after the audio is cut off
# A voice far fainter than the speaker's is somebody else's, or an echo. These are ratios of power.
_FAINT, _CLEAR = 10**-3.4, 10**-2.8  # to the speaker's peak; the lips fade in between them
_PEAK_KEPT, _LEVEL_KEPT = 0.99, 0.5  # from one frame to the next
_VOWEL_JAW = 0.2  # Only a sound that opens the jaw this far sets the peak, so a bang does not.
_JAWS = VISEME_SHAPES[:, SHAPE["jawOpen"]].copy()
_NO_SHAPES = np.zeros((0, len(FACE_NAMES)), np.float32)
_SHUT = np.zeros(len(FACE_NAMES), np.float32)
_NO_SOUND = np.zeros(SPAN, np.float32)
_NO_MEMORY = np.zeros((2, 1, MEMORY_SIZE), np.float32)


@dataclass(eq=False)
class Listener:
    """What the network remembers of audio that has had no cut."""

    tail: np.ndarray = field(default_factory=lambda: _NO_SOUND)  # the last samples
    memory: np.ndarray = field(default_factory=lambda: _NO_MEMORY)
    silent_for: int = _LONGEST_SILENCE + 1  # frames
    revisable: int = 0  # how many of the last frames may still change
    peak: float = 0.0  # the power of the speaker's loudest vowel lately
    level: float = 0.0  # the power of the last few frames

    def audible(self, powers: list[float]) -> Sequence[int]:
        """Follow more frames. Returns the numbers of those that are not deep in a silence."""
        if all(powers):
            self.silent_for = 0
            return range(len(powers))
        numbers = []
        for number, power in enumerate(powers):
            self.silent_for = 0 if power else self.silent_for + 1
            if self.silent_for <= _LONGEST_SILENCE:
                numbers.append(number)
        return numbers

    def nearness(self, power: float, jaw: float) -> float:
        """Follow one more frame. Returns 1 for the speaker's own voice, and 0 for a faint one."""
        self.level = max(power, self.level * _LEVEL_KEPT)
        # Digital silence has no background, and what comes after it may be at any level.
        self.peak = max(power * (jaw > _VOWEL_JAW), self.peak * _PEAK_KEPT) if power else 0.0
        if self.level >= _CLEAR * self.peak:
            return 1.0
        return max(self.level / self.peak - _FAINT, 0) / (_CLEAR - _FAINT)


@dataclass(eq=False)
class Mouth:
    listener: Listener = field(default_factory=Listener)
    heard: int = 0  # the first frame whose audio is yet to come
    # (frames, 52), from the next frame to be given out. Any frames after these are shut.
    shapes: np.ndarray = field(default_factory=lambda: _NO_SHAPES)
    last_shape: np.ndarray = field(default_factory=lambda: _SHUT)  # that was given out
    cut: tuple[int, np.ndarray] | None = None  # the frame after a cut, and the shape before it


@dataclass(eq=False)
class _Sound:
    """One agent's new audio."""

    mouth: Mouth
    frames: int
    spans: np.ndarray  # (frames, SPAN), for those that the network must hear
    powers: list[float]  # of those spans
    audible: Sequence[int]  # which of the new frames those are
    waiting: int  # frames before the new ones that have not been given out
    revised: int | None  # how many of those it revises; None if the speech is live


class LipsLayer:
    def __init__(self) -> None:
        load_network()

    def new_state(self) -> Mouth:
        return Mouth()

    def apply(self, frames: Frames, context: Context, states: Sequence[Mouth]) -> None:
        agents, count = context.voice.shape
        firsts = context.first_frame.tolist()
        each = zip(states, context.timelines, context.directions, firsts, strict=True)
        sounds = [_take_sound(mouth, line, to.known_ahead, at) for mouth, line, to, at in each]
        for batch in batches(filter(None, sounds), lambda sound: len(sound.spans)):
            _hear(batch)
        if FACE not in frames.channels:
            frames.channels[FACE] = np.zeros((agents, count, len(FACE_NAMES)), np.float32)
        face = frames.channels[FACE]
        for agent, mouth in enumerate(states):
            if len(mouth.shapes) or mouth.cut:
                shapes = _give_out(mouth, firsts[agent], count)
                face[agent] += shapes
                mouth.last_shape = shapes[-1]
            else:
                mouth.last_shape = _SHUT


def _take_sound(mouth: Mouth, timeline: Timeline, known_ahead: bool, first: int) -> _Sound | None:
    """What the network must hear, if anything. `first` is the next frame to be given out."""
    start, blocks = timeline.take_just_heard()
    heard = whole_frames(start)
    if heard < mouth.heard:
        _cut(mouth, heard, first)
    end = whole_frames(start + sum(map(len, blocks)))
    mouth.heard, listener = end, mouth.listener
    if end == heard:
        return None
    revised = min(listener.revisable, LOOK_AHEAD, heard - first) if known_ahead else None
    # A model that hears only its own window may be given the next one early or late. Its windows
    # do not revise each other, so that the result is the same either way.
    if listener.revisable or (end - heard) % WINDOW_FRAMES:
        listener.revisable = min(listener.revisable + end - heard, LOOK_AHEAD)
    audio = np.concatenate([listener.tail, *blocks])
    listener.tail = audio[-SPAN:].copy()
    if listener.silent_for > _LONGEST_SILENCE and not audio.dot(audio):
        return None
    spans = frame_endings(audio, start, SPAN)
    powers = np.vecdot(spans, spans).tolist()
    if not (audible := listener.audible(powers)):
        return None
    if len(audible) < len(spans):
        spans, powers = spans[audible], [powers[number] for number in audible]
    return _Sound(mouth, end - heard, spans, powers, audible, heard - first, revised)


def _cut(mouth: Mouth, frame: int, first: int) -> None:
    """Forget the audio from this frame on, which an interrupt or a skip has dropped."""
    mouth.listener = Listener()
    mouth.shapes = mouth.shapes[: frame - first]
    before = _padded(mouth.shapes, frame - first)[-1] if frame > first else mouth.last_shape
    mouth.cut = (frame, before) if before.any() else None


def _hear(sounds: Sequence[_Sound]) -> None:
    """Add each agent's new frames to its shapes. The network hears equally many for each."""
    weights, memory = hear_visemes(
        np.array([sound.spans for sound in sounds]).swapaxes(0, 1),
        np.concatenate([sound.mouth.listener.memory for sound in sounds], 1),
    )
    jaws = weights[:, :, 0].dot(_JAWS).T.tolist()
    for agent, sound in enumerate(sounds):
        mouth, guesses = sound.mouth, weights[:, agent]  # (frames, lags, visemes)
        mouth.listener.memory = memory[:, agent : agent + 1]
        nearness = list(map(mouth.listener.nearness, sound.powers, jaws[agent]))
        if min(nearness) < 1:
            guesses *= np.array(nearness, np.float32)[:, None, None]
        if len(guesses) < sound.frames:
            guesses = np.zeros((sound.frames, *guesses.shape[1:]), np.float32)
            guesses[sound.audible] = weights[:, agent]
        if sound.revised is None:
            best = guesses[:, 0]
        else:  # Each frame takes the latest guess at it. The last few have had less hindsight.
            best = np.concatenate([guesses[:, -1], guesses[-1, -2::-1]])
            best = best[LOOK_AHEAD - sound.revised :]
        shapes = best.dot(VISEME_SHAPES)
        if kept := sound.waiting - (sound.revised or 0):
            shapes = np.concatenate([_padded(mouth.shapes, kept), shapes])
        mouth.shapes = shapes


def _give_out(mouth: Mouth, first: int, count: int) -> np.ndarray:
    """(count, 52): the next frames' shapes."""
    shapes, mouth.shapes = _padded(mouth.shapes, count), mouth.shapes[count:]
    if mouth.cut:
        cut, before = mouth.cut
        for row, share in enumerate(_EASING, cut - first):
            if 0 <= row < count:
                shapes[row] += share * (before - shapes[row])
        if first + count >= cut + len(_EASING):
            mouth.cut = None
    return shapes


def _padded(shapes: np.ndarray, count: int) -> np.ndarray:
    """The first `count`, with a shut mouth for those that are missing."""
    if len(shapes) >= count:
        return shapes[:count]
    return np.concatenate([shapes, np.zeros((count - len(shapes), len(FACE_NAMES)), np.float32)])
