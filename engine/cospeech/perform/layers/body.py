"""The layer that fits the arms to each agent's avatar."""

from collections.abc import Sequence

from cospeech.perform.layer import Context, Frames
from cospeech.pose.body_fit import fit_arms
from cospeech.pose.build import stacked


class BodyLayer:
    """It runs after every layer that moves a joint, and leaves alone an agent that has no body."""

    def new_state(self) -> None:
        return None

    def apply(self, frames: Frames, context: Context, states: Sequence[None]) -> None:
        builds = {at: each.build for at, each in enumerate(context.directions) if each.build}
        if builds:
            rotations = frames.rotations[list(builds)]
            fit_arms(rotations, stacked(list(builds.values())))
            frames.rotations[list(builds)] = rotations
