"""Run the gesture layer as the performer would."""

import numpy as np

from cospeech.gestures import load_library
from cospeech.gestures.standing import standing
from cospeech.perform.layer import CUE_LEAD, Context, Direction, Frames, GestureCue
from cospeech.perform.layers.gestures import GestureLayer
from cospeech.perform.stream import GestureStream
from cospeech.pose import rotations as quat
from cospeech.pose.humanoid import JOINT
from cospeech.pose.motion import Motion

LIBRARY = load_library()


def tag(name, stroke, target=None, asked=True):
    return GestureCue(name, max(stroke - CUE_LEAD, 0), stroke, target, asked)


def request(name, frame, target=None):
    return GestureCue(name, frame, frame, target)


def play_all(scripts, under, step=None, seeds=None, interrupt=None, library=LIBRARY, **told):
    """Each agent's motion and its (name, frame) strokes, given its cues and its model's motion."""
    layer = GestureLayer(library)
    states = [layer.new_state() for _ in scripts]
    rotations = np.stack([motion.rotations for motion in under])
    root = np.stack([motion.root for motion in under])
    count = rotations.shape[1]
    strokes = [[] for _ in scripts]
    firsts = sorted({*range(0, count, step or count), interrupt or 0})
    for first, end in zip(firsts, [*firsts[1:], count], strict=True):
        directions = [
            Direction(
                seed,
                cues=sorted((c for c in cues if first <= c.start < end), key=lambda c: c.start),
                interrupted=first == interrupt,
                **told,
            )
            for seed, cues in zip(seeds or range(len(scripts)), scripts, strict=True)
        ]
        frames = Frames(rotations[:, first:end], root[:, first:end])
        voice = np.ones((len(scripts), end - first), bool)
        layer.apply(frames, Context(np.full(len(scripts), first), voice, directions), states)
        for agent, event in frames.events:
            assert event.type == "gesture" and first <= event.frame < end
            strokes[agent].append((event.text, event.frame))
    return [Motion(*parts) for parts in zip(rotations, root, strict=True)], strokes


def play(cues, under=120, seed=0, **options):
    """One agent. A number in place of its model's motion means that many frames of standing."""
    under = standing(under) if isinstance(under, int) else under
    motions, strokes = play_all([cues], [under], seeds=[seed], **options)
    return motions[0], strokes[0]


def gazing(motion, degrees):
    """Turned towards a listener on its left as gaze would turn it, and where that listener is."""
    rotations = motion.rotations.copy()
    for joint, share in {"chest": 0.1, "upperChest": 0.15, "neck": 0.3, "head": 0.45}.items():
        turn = quat.from_rotvec(np.radians([0, share * degrees, 0]))
        rotations[:, JOINT[joint]] = quat.multiply(turn, rotations[:, JOINT[joint]])
    bearing = np.radians(degrees)
    return Motion(rotations, motion.root), (2 * np.sin(bearing), 1.6, 2 * np.cos(bearing))


def talk(model, voice):
    """The model's own motion for some speech, with no layers."""
    stream = GestureStream(model, native=True)
    stream.push_audio(voice)
    stream.finish()
    return stream.pull()
