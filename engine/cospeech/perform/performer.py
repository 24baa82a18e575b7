"""The layers after the model, and the batched step that takes agents through them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cospeech.errors import UserError
from cospeech.gestures import Library, load_library
from cospeech.gestures.choice import Chooser
from cospeech.gestures.player import Player
from cospeech.gestures.prompt import system_prompt
from cospeech.perform.layer import (
    PARTNER,
    VOICE,
    Context,
    Direction,
    Frames,
    GestureCue,
    Layer,
    Point,
)
from cospeech.perform.layers.body import BodyLayer
from cospeech.perform.layers.gaze import GazeLayer
from cospeech.perform.layers.gestures import GestureLayer
from cospeech.perform.layers.lap import LapLayer
from cospeech.perform.layers.listening import ListeningLayer
from cospeech.perform.layers.posture import PostureLayer
from cospeech.perform.partner import Partner, hear_partners
from cospeech.perform.planner import Planner, PlannerState
from cospeech.perform.timeline import Timeline
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

_MOST_REQUESTS = 16  # for gestures, between two steps of one agent


@dataclass(eq=False)
class Role:
    """One agent's role in the performance: all that the planner and the layers know of it."""

    timeline: Timeline
    direction: Direction
    layer_states: list[Any]
    planner_state: PlannerState = field(default_factory=PlannerState)
    frame: int = 0  # the next one to be given out
    partner: Partner | None = None  # None until the agent first hears somebody
    answers_from: int = 0  # the first frame where speech of its own ends the agent's thinking

    def spoke_at(self, frame: int) -> None:
        if frame >= self.answers_from:
            self.direction.thinking = False

    @property
    def is_gesturing(self) -> bool:
        """Whether one of the library's gestures is under way, or is waiting for its turn."""
        players = [state for state in self.layer_states if isinstance(state, Player)]
        return bool(self.direction.cues) or any(each.waiting or each.plays for each in players)


class Performer:
    """Any number of streams can share one.

    `gestures` is a folder of your own, and `gestures_off` names those never to make. Without
    `auto_gestures`, only tags and requests cue them. Without `face`, only the body moves.
    """

    def __init__(
        self,
        gestures: Path | str | None = None,
        gestures_off: Collection[str] = (),
        auto_gestures: bool = True,
        face: bool = True,
    ) -> None:
        self.library = library = load_library(Path(gestures) if gestures else None, gestures_off)
        triggers = {name: each.triggers for name, each in library.items() if each.triggers}
        self.chooser = Chooser(list(library), triggers) if auto_gestures else None
        self._planner = Planner(library, self.chooser)
        # Gaze would filter a nod away, so it comes early. A hand then finds the face where it is.
        self.layers: list[Layer[Any]] = [
            PostureLayer(),
            GazeLayer(),
            ListeningLayer(),
            GestureLayer(library),
            LapLayer(),
            BodyLayer(),
        ]
        self._has_face = face
        if face:
            self.layers += _face_layers(library)
        # What the layers hold for every agent. A copy of an agent's states must not copy these.
        self.shared = [part for layer in self.layers for part in vars(layer).values()]

    def prompt(self) -> str:
        """The paragraph for an LLM's system prompt that teaches it the tags of this library."""
        return system_prompt(self.library)

    def warm_up(self) -> None:
        """Load now what the first words would, since that takes most of a frame."""
        if self.chooser:
            self.chooser.choose([])

    def new_role(self, timeline: Timeline, seed: int) -> Role:
        return Role(timeline, Direction(seed), [layer.new_state() for layer in self.layers])

    def request(self, role: Role, name: str, target: Point | None) -> None:
        """Start a gesture at the role's next frame."""
        if name not in self.library:
            raise UserError(f"there is no gesture {name!r}; choose from {', '.join(self.library)}")
        if len(role.direction.cues) >= _MOST_REQUESTS:
            raise UserError("too many gestures were asked for at once; send each when it is due")
        role.direction.cues.append(GestureCue(name, role.frame, role.frame, target))
        role.planner_state.strokes[name] = role.frame / FPS

    def step(self, roles: Sequence[Role], drafts: Sequence[Motion]) -> Frames:
        """Take the model's frames for each role, equally many, through every layer."""
        count = len(drafts[0])
        # A direction holds for a whole step, so the step is divided where an agent stops thinking.
        thinkers = (pair for pair in zip(roles, drafts, strict=True) if pair[0].direction.thinking)
        cut = min((_think_until_speech(role, draft) for role, draft in thinkers), default=count)
        if cut < count:
            before = self.step(roles, [draft[:cut] for draft in drafts])
            return before.followed_by(self.step(roles, [draft[cut:] for draft in drafts]))
        frames = Frames(
            np.array([draft.rotations for draft in drafts]),
            np.array([draft.root for draft in drafts]),
            {name: np.array([d.channels[name] for d in drafts]) for name in drafts[0].channels},
        )
        frames.channels[PARTNER] = hear_partners([role.partner for role in roles], count)[..., None]
        directions = [role.direction for role in roles]
        for role, direction in zip(roles, directions, strict=True):
            own = range(role.frame, role.frame + count)
            automatic = direction.intensity > 0
            direction.cues += self._planner.cues(role.timeline, role.planner_state, own, automatic)
        first_frames = np.array([role.frame for role in roles])
        timelines = [role.timeline for role in roles]
        context = Context(first_frames, frames.channels[VOICE][..., 0], directions, timelines)
        for index, layer in enumerate(self.layers):
            layer.apply(frames, context, [role.layer_states[index] for role in roles])
        for role, direction in zip(roles, directions, strict=True):
            direction.cues, direction.interrupted = [], False
            role.frame += count
            if not self._has_face:  # No layer takes them, and live words never stop coming.
                role.timeline.whole_stream.punctuation.questions.clear()
        return frames


def _face_layers(library: Library) -> list[Layer[Any]]:
    """They are imported here, so that a performer with no face does not load them."""
    from cospeech.perform.layers.expression import ExpressionLayer
    from cospeech.perform.layers.lips import LipsLayer

    return [LipsLayer(), ExpressionLayer(library)]


def _think_until_speech(role: Role, draft: Motion) -> int:
    """Ends the thinking if the agent answers now. Returns the frames for which that state holds."""
    earliest = max(role.answers_from - role.frame, 0)
    voice = draft.channels[VOICE][earliest:, 0].tolist()
    answer = earliest + voice.index(True) if True in voice else len(draft)
    role.direction.thinking = answer > 0
    return answer or len(draft)


@cache
def default_performer() -> Performer:
    return Performer()
