"""When each move is made: a gesture is prepared, struck, held and withdrawn.

It reads only what the model hears, so the model can learn all of it. A beat that is known ahead is
prepared for, and its stroke ends on it. A live one starts its stroke, and the hand rises again.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from cospeech.gestures.standing import standing
from cospeech.perform.layers.ramp import smooth_step
from cospeech.speech.foresight import NOTICE
from cospeech.speech.prosody import COLUMN, DICE, STRESS_FRAMES
from cospeech_client.wire import FPS
from cospeech_training.corpus import body, key_poses
from cospeech_training.corpus.key_poses import STYLES, Beats, Dice, Keys, Manner
from cospeech_training.corpus.library import Library

# Frames by which each joint trails: the shoulder leads, and the fingers come last.
_LIMB_LAG = np.array([0, 0, 0.4, 1.3, *[1.6] * 15])
_TRUNK_LAG = np.array([0.5, 0.5, 0.5, 0.3, 0])
# Between live strokes the hand comes up by another way: the arm turns out and the palm up.
_LIMB_LOOP = np.zeros((len(_LIMB_LAG), 3))
_LIMB_LOOP[1], _LIMB_LOOP[2, 0], _LIMB_LOOP[3, 0] = (0.15, 0.15, 0), -0.2, -0.15
_FAR = 0.65  # radians of an arm's turn
_EARLY = 1.8  # frames before its beat at which a prepared stroke ends
_HOLD = 15  # frames of silence before the hands are withdrawn
_WITHDRAWAL = 26  # frames


class Track:
    """One part's poses over time. Each move takes over smoothly from whatever was going on."""

    def __init__(self, rest: np.ndarray, frames: int, lag: np.ndarray, loop: np.ndarray) -> None:
        self.rest, self._lag, self.loop = rest, lag, loop
        self.poses = np.tile(rest, (frames + 3 * FPS, 1, 1))

    def distance(self, frame: float, goal: np.ndarray) -> float:
        return _turn(self.poses[int(frame)], goal)

    def move(
        self,
        start: float,
        frames: float,
        goal: np.ndarray,
        lateness: float = 1.0,
        bow: np.ndarray | None = None,
    ) -> None:
        """With `lateness` above 1 it gathers speed and stops sharply; below 1 it trails off."""
        first, end = int(start), int(start + frames + self._lag.max()) + 1
        phase = ((np.arange(first, end)[:, None] - start - self._lag) / frames).clip(0, 1)
        warped = phase**lateness if lateness >= 1 else 1 - (1 - phase) ** (1 / lateness)
        done = smooth_step(warped, 0, 1)
        self.poses[first:end] += done[..., None] * (goal - self.poses[first:end])
        if bow is not None:
            self.poses[first:end] += (4 * done * (1 - done))[..., None] * bow
        self.poses[end:] = goal


class Choreographer:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._rest = body.from_motion(standing(1))[0]
        self._stance = body.Stance(self._rest)

    def perform(
        self, heard: np.ndarray, blend: np.ndarray, intensity: float, rng: np.random.Generator
    ) -> np.ndarray:
        """A pose for each row of `heard`. `blend` holds a share for each of the styles."""
        manner = Manner(*blend @ np.array(list(STYLES.values())))
        frames = np.flatnonzero(heard[:, COLUMN["beat"]] == 1)
        poses = np.tile(self._rest, (len(heard), 1, 1))
        if len(frames):
            self._gesture(poses, heard, frames, manner, intensity, rng)
        poses += self._texture(poses, heard, manner, intensity, rng)
        return self._stance.planted(poses + _strung(self._library.idling, len(poses), rng))

    def _gesture(
        self,
        poses: np.ndarray,
        heard: np.ndarray,
        frames: np.ndarray,
        manner: Manner,
        intensity: float,
        rng: np.random.Generator,
    ) -> None:
        at_beats, dice = heard[frames], np.sign(heard[frames, DICE])
        named = len(Dice._fields)
        beats = Beats(
            heard[np.minimum(frames + STRESS_FRAMES, len(heard) - 1), COLUMN["stress"]],
            at_beats[:, COLUMN["arousal"]],
            at_beats[:, COLUMN["spoken"]],
            Dice(*dice[:, :named].T),
            dice[:, named:].reshape(len(frames), 2, -1),
        )
        strokes = key_poses.choose_strokes(beats, self._library.strokes, rng)
        rest = self._rest[body.LEFT_LIMB]
        for side, rows, mirror in ((-1, body.LEFT_LIMB, 1), (1, body.RIGHT_LIMB, body.MIRROR)):
            keys = key_poses.limb_keys(beats, side, manner, intensity, strokes, rest)
            limb = Track(rest, len(heard), _LIMB_LAG, _LIMB_LOOP)
            poses[:, rows] = mirror * _played(limb, keys, heard, frames)
        keys = key_poses.trunk_keys(beats, manner, intensity)
        trunk = Track(0 * keys.ready[0], len(heard), _TRUNK_LAG, np.zeros(3))
        poses[:, body.TRUNK + body.HEAD] += _played(trunk, keys, heard, frames)

    def _texture(
        self,
        poses: np.ndarray,
        heard: np.ndarray,
        manner: Manner,
        intensity: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Real small motion for the parts that are in use, so that a hold is not frozen."""
        weights = np.zeros(poses.shape[:2], np.float32)
        talking = gaussian_filter1d(np.roll(heard[:, COLUMN["pause"]] < 0.5, 8).astype("f"), 4)
        weights[:, body.TRUNK + body.HEAD] = talking[:, None] * (0.6 + 0.4 * min(intensity, 1))
        for rows in (body.LEFT_LIMB, body.RIGHT_LIMB):
            bent = np.linalg.norm((poses - self._rest)[:, rows[2]], axis=-1) / _FAR
            weights[:, rows] = 0.9 * smooth_step(bent, 0, 1)[:, None]
        textures = _strung(self._library.textures, len(poses), rng)
        return textures * weights[..., None] * manner.size**0.6


def _played(track: Track, keys: Keys, heard: np.ndarray, beats: np.ndarray) -> np.ndarray:
    """(frames, joints, 3)"""
    pause, since_beat, voice_coming, countdown, sighted = (
        heard[:, COLUMN[name]]
        for name in ("pause", "since_beat", "voice_coming", "countdown", "sighted")
    )
    over = (pause * FPS >= _HOLD) & (since_beat > 0.8) & (voice_coming == 0) | (since_beat >= 2)
    over &= countdown == 0
    for number, (beat, end) in enumerate(zip(beats, [*beats[1:], len(heard)], strict=True)):
        ready, bow, struck, raised = (values[number] for values in keys)
        announced = beat
        earliest = max(beat - NOTICE, beats[number - 1] + 1 if number else 0)
        while announced > earliest and sighted[announced - 1]:
            announced -= 1
        if not raised:
            track.move(announced, _WITHDRAWAL, track.rest)
        elif sighted[beat]:
            _strike_prepared(track, announced, beat, ready, bow, struck)
        else:
            _strike_live(track, beat, pause[: end + 1] < 0.1, ready, bow, struck)
        if (ending := np.flatnonzero(over[beat:end])).size:
            track.move(beat + ending[0], _WITHDRAWAL, track.rest)
    return track.poses[: len(heard)]


def _frames_to_lift(track: Track, frame: int, ready: np.ndarray) -> float:
    """An arm that hangs must be carried up before it can strike. For any other this is 0."""
    far = track.distance(frame, ready)
    return 7.5 + 4.5 * far if track.distance(frame, track.rest) < _FAR < far else 0


def _strike_prepared(
    track: Track, announced: int, beat: int, ready: np.ndarray, bow: np.ndarray, struck: np.ndarray
) -> None:
    """Wind up from the announcement on, end the stroke on the beat, and rebound a little."""
    landing, lift = beat - _EARLY, _frames_to_lift(track, announced, ready)
    start = max(landing - 5 - 4.5 * _turn(ready, struck), announced + (0.6 * lift or 2))
    wind_up = max(start + 3 - announced, 5 + 4.5 * track.distance(announced, ready))
    track.move(announced, wind_up, ready)
    frames = max(landing - start, 4.5 + 4.5 * track.distance(start + 3, struck))
    track.move(start, frames, struck, 1.25, bow)
    track.move(start + frames, 24, struck + 0.22 * (ready - struck), 0.4)


def _strike_live(
    track: Track,
    beat: int,
    speaking: np.ndarray,
    ready: np.ndarray,
    bow: np.ndarray,
    struck: np.ndarray,
) -> None:
    """Strike as the beat is heard. `speaking` has a value for each frame, up to the next beat."""
    start, frames = beat + 0.5, 4.3 + 4 * track.distance(beat, struck)
    if lift := _frames_to_lift(track, beat, ready):
        start, frames = beat + 0.8 * lift, 5 + 4.5 * _turn(ready, struck)
        track.move(beat, lift, ready)
    loop = track.loop * _turn(ready, struck)
    if start < len(speaking) - 1:
        track.move(start, frames, struck, 1, bow - 0.5 * loop)
    # The hand swings on round and rises for the next stroke. If the speech has stopped, it holds.
    after = int(start + frames) - 4
    if (goes_on := np.flatnonzero(speaking[after:])).size:
        track.move(after + goes_on[0], 36, ready, 0.4, loop)


def _turn(start: np.ndarray, end: np.ndarray) -> float:
    """Radians, for whichever of the first three joints has furthest to turn."""
    return float(np.linalg.norm(end - start, axis=-1)[:3].max())


def _strung(clips: list[np.ndarray], frames: int, rng: np.random.Generator) -> np.ndarray:
    """Random clips, some mirrored, each faded into the next."""
    offsets = np.zeros((frames, *clips[0].shape[1:]), np.float32)
    at = 0
    while at < frames:
        clip = clips[rng.integers(len(clips))]
        clip = clip[rng.integers(len(clip) // 2) :]
        clip = (body.mirrored(clip) if rng.random() < 0.5 else clip)[: frames - at]
        fade = smooth_step(np.arange(len(clip)), 0, FPS)[:, None, None] if at else 1
        offsets[at : at + len(clip)] += fade * (clip - offsets[at : at + len(clip)])
        at += len(clip) - FPS if at + len(clip) < frames else len(clip)
    return offsets
