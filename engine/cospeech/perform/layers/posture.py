"""Posture: shifts of weight, small changes of pose, and coming to rest at the end of a clip."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cospeech.perform.layer import Context, Frames
from cospeech.perform.layers.idle_poses import standing_changes
from cospeech.perform.layers.idle_timing import IdleState, idle_values
from cospeech.perform.layers.ramp import Ramp, advance_all
from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion

SETTLE_FRAMES = 36  # the most that the body takes to reach its rest pose


@dataclass(eq=False)
class PostureState:
    idle: IdleState = field(default_factory=IdleState)
    settled: Ramp = field(default_factory=lambda: Ramp(SETTLE_FRAMES, 0))
    rest: Motion | None = None  # the model's first frame, since every model starts from rest


class PostureLayer:
    """It runs first, so that gaze and gestures start from where the body really is."""

    def new_state(self) -> PostureState:
        return PostureState()

    def apply(self, frames: Frames, context: Context, states: Sequence[PostureState]) -> None:
        count = frames.rotations.shape[1]
        for agent, state in enumerate(states):
            if state.rest is None:
                state.rest = Motion(*(a[agent, :1].copy() for a in (frames.rotations, frames.root)))
        idle = idle_values(context, [state.idle for state in states])

        goals = [direction.settling for direction in context.directions]
        settling, settled = advance_all([state.settled for state in states], goals, count)
        if settling:
            rests = [rest for agent in settling if (rest := states[agent].rest)]
            _settle(frames, settling, rests, settled[..., None])
            idle[settling] *= 1 - settled[..., None]

        changes = np.concatenate([idle, idle * idle], -1, dtype=np.float32) @ standing_changes()
        turns = changes[..., :-3].reshape(frames.rotations.shape)
        turns[..., 3] = 1
        frames.rotations[:] = quat.normalised(quat.multiply(frames.rotations, turns))
        frames.root += changes[..., -3:]


def _settle(frames: Frames, agents: list[int], rests: list[Motion], shares: np.ndarray) -> None:
    """Move these agents `shares` (agents, frames, 1) of the way to their rest poses."""
    rotations = np.array([rest.rotations for rest in rests])
    frames.rotations[agents] = quat.mix(frames.rotations[agents], rotations, shares[..., None])
    frames.root[agents] += shares * (np.array([rest.root for rest in rests]) - frames.root[agents])
