"""The last layer. It finds what happens in a step, and tells each agent's `Behaviour` in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter

import numpy as np

from cospeech.gestures import Library
from cospeech.perform.layer import PARTNER, PITCH, STRESS, Context, Direction, Frames
from cospeech.perform.layers.expression.behaviour import Behaviour
from cospeech.perform.layers.expression.brows import PITCH_FRAMES, STRONG_STRESS, take_questions
from cospeech.perform.layers.expression.controls import add_to_face
from cospeech.perform.layers.expression.gesture_faces import Repertoire
from cospeech.perform.layers.expression.plan import Decision
from cospeech.perform.layers.gaze import listener_from_head
from cospeech.pose.face import FACE, FACE_NAMES

_VOICE, _ACCENT, _PARTNER = 1, 2, 4  # the bits of one number that says what sounds in a frame
Happening = tuple[int, Decision]  # with its frame


@dataclass(eq=False)
class ExpressionState:
    behaviour: Behaviour | None = None  # It is made at the first step, which brings the seed.
    directed: tuple[object, ...] = ()  # the parts of the direction that it last took in
    sounds: int = 0  # in the last frame
    pitches: list[float] = field(default_factory=list)  # of the last `PITCH_FRAMES`


class ExpressionLayer:
    """It adds to the lips' values, and never moves a joint."""

    def __init__(self, library: Library) -> None:
        self._repertoire = Repertoire(library)

    def new_state(self) -> ExpressionState:
        return ExpressionState()

    def apply(self, frames: Frames, context: Context, states: Sequence[ExpressionState]) -> None:
        channels, (agents, count) = frames.channels, context.voice.shape
        flags = [context.voice[..., None], channels[STRESS] > STRONG_STRESS]
        if PARTNER in channels:
            flags.append(channels[PARTNER])
        sounds = np.packbits(np.concatenate(flags, 2), 2, "little")[..., 0]
        strokes: dict[int, list[tuple[int, str]]] = {}
        for agent, event in frames.events:
            if event.type == "gesture":
                strokes.setdefault(agent, []).append((event.frame, event.text))

        curves, listener = [], listener_from_head(frames, context.directions)
        rows = context.first_frame.tolist(), sounds.tolist(), channels[PITCH][..., 0].tolist()
        for agent, (state, direction, first, heard, pitches) in enumerate(
            zip(states, context.directions, *rows, strict=True)
        ):
            timeline = context.timelines[agent] if context.timelines else None
            if state.behaviour is None:
                state.behaviour = Behaviour(direction.seed, first, self._repertoire, timeline)
            behaviour, plan, end = state.behaviour, state.behaviour.plan, first + count
            plan.open(first, end)
            _direct(state, behaviour, direction, first)
            if direction.thinking:
                behaviour.eyes.listener_leftness = dict(enumerate(listener[agent, :, 0], first))
            state.pitches = state.pitches[-PITCH_FRAMES:] + pitches
            questions = [*take_questions(timeline, end)] if timeline else []
            if questions or direction.cues or agent in strokes or heard.count(state.sounds) < count:
                happenings: list[Happening] = [
                    *_gestures(behaviour, direction, strokes.get(agent, []), first),
                    *_changes_of_sound(state, behaviour, heard, first),
                    *(
                        (max(at, first), partial(behaviour.question, last))
                        for at, last in questions
                    ),
                ]
                for frame, react in sorted(happenings, key=itemgetter(0)):
                    plan.decide_before(frame)
                    react(frame)
            plan.decide_before(end)
            curves.append(plan.curves(first, end))

        lips = channels.get(FACE)
        if lips is None:
            lips = np.zeros((agents, count, len(FACE_NAMES)), np.float32)
        controls = np.concatenate(curves)
        face = add_to_face(lips.reshape(len(controls), -1), controls, listener.reshape(-1, 3))
        channels[FACE] = face.reshape(lips.shape)


def _direct(state: ExpressionState, behaviour: Behaviour, direction: Direction, frame: int) -> None:
    d = direction
    directed = d.look, d.thinking, d.settling, d.intensity, d.known_ahead, d.quiet_from
    if directed != state.directed:
        state.directed = directed
        behaviour.direct(direction, frame)
    if direction.interrupted:
        behaviour.interrupt(frame)


def _gestures(
    behaviour: Behaviour, direction: Direction, strokes: list[tuple[int, str]], first: int
) -> Iterator[Happening]:
    for frame, name in strokes:
        yield frame, partial(behaviour.gestures.stroke, name)
    for cue in direction.cues:
        yield max(cue.start, first), partial(behaviour.gestures.cue, cue)


def _changes_of_sound(
    state: ExpressionState, behaviour: Behaviour, heard: list[int], first: int
) -> Iterator[Happening]:
    for offset, sounds in enumerate(heard):
        if sounds == state.sounds:
            continue
        frame, began, ended = first + offset, sounds & ~state.sounds, state.sounds & ~sounds
        state.sounds = sounds
        if began & _VOICE:
            yield frame, behaviour.start_voice
        if ended & _VOICE:
            yield (
                frame,
                partial(behaviour.end_voice, state.pitches[: offset - len(heard)][-PITCH_FRAMES:]),
            )
        if began & _ACCENT:
            yield frame, behaviour.accent
        if began & _PARTNER:
            yield frame, behaviour.start_partner
        if ended & _PARTNER:
            yield frame, behaviour.end_partner
