"""What a layer is given, and what it gives back.

A layer has no threads, sockets or clocks. Its result for an agent must not depend on how the
frames are divided into steps, nor on the other agents in the batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from cospeech.gestures.gesture import Point
from cospeech.perform.timeline import Timeline
from cospeech.pose.build import Build
from cospeech_client.wire import Event

State = TypeVar("State")

CUE_LEAD = 24  # the most frames by which a layer learns of a gesture before its stroke
VOICE_TAIL = 3  # frames for which a voice may still be detected after its audio has ended

# Channels that layers can read, each (agents, frames, 1).
VOICE = "voice"  # True in frames of speech
STRESS = "stress"  # of the latest stressed syllable, 0 to 1, while it sounds; 0 between them
PITCH = "pitch"  # octaves above the speaker's usual pitch; 0 where there is none
PARTNER = "partner"  # True while the partner speaks


class GestureCue(NamedTuple):
    """An order to make a gesture. A layer is given each one once."""

    name: str
    start: int  # the first frame that may move for it, which is one of this step's frames
    stroke: int  # the frame where it should land; if that is too soon, it lands as soon as it can
    target: Point | None = None  # what to point at
    asked: bool = True  # by a tag or a request, rather than chosen from the words


@dataclass
class Direction:
    """What one agent has been told to do, as of this step."""

    seed: int = 0  # for everything that a layer draws at random
    style: dict[str, float] = field(default_factory=dict)  # weights by name, which add up to 1
    intensity: float = 1.0  # 0 to 2
    look: Point | None = None  # where the listener is; None is straight ahead
    cues: list[GestureCue] = field(default_factory=list)  # new in this step, in order of `start`
    interrupted: bool = False  # the speech was cut off, so earlier cues no longer hold
    listens_from: int | None = None  # the first frame without the speech, at the last interrupt
    posture: str = "standing"  # or "seated"
    settling: bool = False  # the clip is ending, so come to the rest pose and stay there
    quiet_from: int | None = None  # in a clip that will settle, the frame after its speech
    thinking: bool = False  # until the agent next speaks, or is interrupted
    build: Build | None = None  # the avatar's; None is the mannequin's, which needs no fit
    known_ahead: bool = False  # the speech is not live, so the timeline holds what is coming


class Context(NamedTuple):
    first_frame: np.ndarray  # (agents,) the number of each agent's first frame in this step
    voice: np.ndarray  # (agents, frames) True while the agent speaks
    directions: Sequence[Direction]
    timelines: Sequence[Timeline] = ()


@dataclass(eq=False)
class Frames:
    """One step of a batch of agents. Layers change it in place."""

    rotations: np.ndarray  # (agents, frames, joints, 4) float32 x y z w, local to the parent
    root: np.ndarray  # (agents, frames, 3) position of the hips, metres
    channels: dict[str, np.ndarray] = field(default_factory=dict)  # each (agents, frames, values)
    events: list[tuple[int, Event]] = field(default_factory=list)  # each with its agent's index

    def followed_by(self, later: "Frames") -> "Frames":
        """This step and the same agents' next one, as one step."""
        channels = {
            name: np.concatenate([values, later.channels[name]], 1)
            for name, values in self.channels.items()
        }
        rotations = np.concatenate([self.rotations, later.rotations], 1)
        root = np.concatenate([self.root, later.root], 1)
        return Frames(rotations, root, channels, self.events + later.events)


class Layer(Protocol[State]):
    """One object serves every agent. All that it remembers of an agent is in that one's state."""

    def new_state(self) -> State: ...

    def apply(self, frames: Frames, context: Context, states: Sequence[State]) -> None:
        """Change `frames`, and move each agent's state on past them."""
