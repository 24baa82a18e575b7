"""A gesture that is a ready-made clip of the humanoid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cospeech.errors import UserError
from cospeech.gestures.gesture import LEFT, LIMBS, RIGHT, TRUNK, Manner, Take, to_blendable
from cospeech.gestures.standing import STANDING
from cospeech.pose import rotations as quat
from cospeech.pose.motion import Motion
from cospeech_client.wire import FPS

_PREPARE, _RETRACT = 12, 18  # frames
_FAST_SLACK, _CIRCLE_SLACK = 3, 6  # frames
_FAST = np.cos(np.radians(12) / 2)  # a joint that turns by more than this in a frame is fast
_STILL = np.cos(np.radians(12) / 2)  # a joint that turns by less than this angle is not in use
_HANGING = np.cos(np.radians(45) / 2)  # an arm this near to the standing pose is not held up


@dataclass(frozen=True, eq=False)
class ClipGesture:
    """It plays as recorded, without variation.

    It takes over each arm that moves or is held up. The turns of the back and head, and the hips'
    bend, are added to the model's. The legs are ignored, so the feet stay planted.
    """

    name: str
    description: str
    motion: Motion  # on the humanoid
    stroke: float  # seconds into the clip
    triggers: tuple[str, ...] = ()
    face: str | None = None

    def __post_init__(self) -> None:
        if not len(self.motion) or not 0 <= self.stroke <= len(self.motion) / FPS:
            raise UserError(
                f"the stroke of {self.name}, at {self.stroke} s, is outside its clip; "
                f"give a time from 0 to {len(self.motion) / FPS:.2f}"
            )

    def take(self, manner: Manner) -> Take:
        return self._take

    @cached_property
    def _take(self) -> Take:
        rotations = self.motion.rotations.astype(float)
        turns = rotations[:, TRUNK]
        trunk = turns[..., :3] * np.copysign(1, turns[..., 3:])
        trunk[:, 0, 1:] = 0
        limbs = rotations[:, LIMBS] * to_blendable(rotations[:, LIMBS])
        moves = (np.vecdot(limbs, limbs[0]) < _STILL).any((0, 2))
        held_up = (np.vecdot(limbs[0, :, 1:3], STANDING[1:3]) < _HANGING).any(1)
        grip = (moves | held_up).astype(float).tolist()
        stroke = min(round(self.stroke * FPS), len(limbs) - 1)
        # The wind-up is blended in, so it must keep to one of each rotation's two signs.
        limbs[stroke::-1] = quat.without_sign_flips(limbs[stroke::-1], limbs[stroke])
        # A fast clip adds its speed to a blend's, and one that goes full circle has far to come.
        cosine = np.vecdot(limbs[1:], limbs[:-1]).min(initial=1)
        slack = int(_FAST_SLACK * (cosine < _FAST) + _CIRCLE_SLACK * (cosine < 0))
        side = RIGHT if grip[RIGHT] else LEFT
        return Take(stroke, _PREPARE, _RETRACT, trunk, limbs, grip, side, slack=slack)
