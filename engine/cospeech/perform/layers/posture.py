"""Posture: standing or seated, shifts of weight, and coming to rest at the end of a clip."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cospeech.gestures.gesture import LIMBS, TRUNK
from cospeech.gestures.sitting import SIT_FRAMES, at, sitting
from cospeech.perform.layer import Context, Frames
from cospeech.perform.layers.idle_poses import seated_changes, standing_changes
from cospeech.perform.layers.idle_timing import IdleState, idle_values
from cospeech.perform.layers.ramp import Ramp, advance_all, smooth_step
from cospeech.pose import rotations as quat
from cospeech.pose.arm_ik import FOREARM, UPPER_ARM
from cospeech.pose.motion import Motion

SETTLE_FRAMES = 36  # the most that the body takes to reach its rest pose
# Over this range of sitting down's progress, the model gives up the hips, legs and hanging arms.
_TAKING_OVER = (0, 0.3)
_ON_THE_SEAT = (0.8, 1)  # and over this one, seated idling sets in
# Metres of a wrist below its shoulder. Between these, the model's hand sinks to the thigh.
_RAISED, _HANGING = 0.22, 0.49
_BACK_AND_HEAD = slice(1, len(TRUNK))
_SIGNS = np.array([1, -1])  # of X, along the left arm and the right


@dataclass(eq=False)
class PostureState:
    idle: IdleState = field(default_factory=IdleState)
    settled: Ramp = field(default_factory=lambda: Ramp(SETTLE_FRAMES, 0))
    seated: Ramp = field(default_factory=lambda: Ramp(SIT_FRAMES))
    rest: Motion = field(init=False)  # the model's first frame, since every model starts at rest


class PostureLayer:
    """It runs first, so that gaze and gestures start from where the body really is."""

    def new_state(self) -> PostureState:
        return PostureState()

    def apply(self, frames: Frames, context: Context, states: Sequence[PostureState]) -> None:
        count = frames.rotations.shape[1]
        for agent, state in enumerate(states):
            if state.seated.value is None:  # Indexing by an array copies this first frame.
                state.rest = Motion(frames.rotations[agent], frames.root[agent])[np.array([0])]
        idle = idle_values(context, [state.idle for state in states])

        goals = [direction.settling for direction in context.directions]
        agents, settled = advance_all([state.settled for state in states], goals, count)
        if agents:
            _settle(frames, agents, [states[agent].rest for agent in agents], settled[..., None])
            idle[agents] *= 1 - settled[..., None]

        powers = np.concatenate([idle, idle * idle], -1, dtype=np.float32)
        changes = powers @ standing_changes()
        agents, progress = advance_all([state.seated for state in states], seated(context), count)
        if agents:
            taken = smooth_step(progress, *_TAKING_OVER)[..., None]
            _sit(frames, agents, [states[agent].rest for agent in agents], progress, taken)
            on_seat = smooth_step(progress, *_ON_THE_SEAT)[..., None]
            changes[agents] *= 1 - taken
            changes[agents] += on_seat * (powers[agents] @ seated_changes())

        turns = changes[..., :-3].reshape(frames.rotations.shape)
        turns[..., 3] = 1
        frames.rotations[:] = quat.normalised(quat.multiply(frames.rotations, turns))
        frames.root += changes[..., -3:]


def seated(context: Context) -> list[bool]:
    """Whether each agent has been told to sit."""
    return [direction.posture == "seated" for direction in context.directions]


def _settle(frames: Frames, agents: list[int], rests: list[Motion], shares: np.ndarray) -> None:
    """Move these agents `shares` (agents, frames, 1) of the way to their rest poses."""
    rotations = np.array([rest.rotations for rest in rests])
    frames.rotations[agents] = quat.mix(frames.rotations[agents], rotations, shares[..., None])
    frames.root[agents] += shares * (np.array([rest.root for rest in rests]) - frames.root[agents])


def _sit(
    frames: Frames, agents: list[int], rests: list[Motion], progress: np.ndarray, taken: np.ndarray
) -> None:
    """Put these agents `progress` (agents, frames) of the way down. Rotations lose unit length.

    What the model adds to plain standing fades as `taken` (agents, frames, 1) goes to 1. Only the
    motion of its back and head is kept, and its raised arms.
    """
    path = sitting()
    frames.root[agents] = at(path.root, progress) + (1 - taken) * (
        frames.root[agents] - path.root[0]
    )
    taken = taken[..., None]
    model = quat.nearest_sign(frames.rotations[agents], path.rotations[0])
    change = at(path.rotations, progress) - path.rotations[0] + taken * (path.rotations[0] - model)
    rest = np.array([rest.rotations[:, _BACK_AND_HEAD] for rest in rests])
    change[:, :, _BACK_AND_HEAD] += taken * (model[:, :, _BACK_AND_HEAD] - rest)
    change[:, :, LIMBS] *= _hanging(model[:, :, LIMBS[:, 1:3]])[..., None, None]
    frames.rotations[agents] = model + change


def _hanging(arms: np.ndarray) -> np.ndarray:
    """(..., 2) from 0 for a raised arm to 1, given (..., 2, 2, 4) upper arms and forearms."""
    axes = quat.to_matrices(arms)
    upward = axes[..., 0, :, 1]  # in the upper arm's axes
    height = UPPER_ARM * upward[..., 0] + FOREARM * np.vecdot(axes[..., 1, 0, :], upward)
    return smooth_step(-_SIGNS * height, _RAISED, _HANGING)
