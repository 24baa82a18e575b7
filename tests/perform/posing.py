"""Run layers over given motion, as the performer would."""

import numpy as np

from cospeech.perform.layer import VOICE, Context, Direction, Frames
from cospeech.perform.layers.gaze import GazeLayer
from cospeech.perform.layers.gestures import GestureLayer
from cospeech.perform.layers.lap import LapLayer
from cospeech.perform.layers.posture import PostureLayer
from cospeech.pose.measures import FEET
from cospeech.pose.motion import Motion
from gestures.playing import LIBRARY


def perform_all(under, told, step=30, voice=False, layers=None):
    """Each agent's motion, given its model's motion and what it is told.

    An agent's `told` holds fields of `Direction`. Under a frame number, it holds the fields that
    change there. `voice` is True, False, or a value for each frame.
    """
    layers = layers or [PostureLayer(), GazeLayer(), GestureLayer(LIBRARY), LapLayer()]
    states = [[layer.new_state() for _ in under] for layer in layers]
    rotations = np.stack([motion.rotations for motion in under])
    root = np.stack([motion.root for motion in under])
    voices = np.broadcast_to(voice, root.shape[:2])
    changes = {key for own in told for key in own if isinstance(key, int)}
    firsts = sorted({*range(0, root.shape[1], step), *changes})
    directions = [Direction(**{k: v for k, v in own.items() if k not in changes}) for own in told]
    for first, end in zip(firsts, [*firsts[1:], root.shape[1]], strict=True):
        for direction, own in zip(directions, told, strict=True):
            vars(direction).update({"cues": [], **own.get(first, {})})
        channels = {VOICE: voices[:, first:end, None]}
        frames = Frames(rotations[:, first:end], root[:, first:end], channels)
        context = Context(np.full(len(under), first), voices[:, first:end], directions)
        for layer, own in zip(layers, states, strict=True):
            layer.apply(frames, context, own)
    return [Motion(*parts) for parts in zip(rotations, root, strict=True)]


def perform(under, told=None, **options):
    return perform_all([under], [told or {}], **options)[0]


def foot_speeds(motion):
    """(frames - 1, 4) metres a second, of the ankles and the toes."""
    return 30 * np.linalg.norm(np.diff(motion.positions()[:, FEET], axis=0), axis=-1)
