"""Re-time real strokes to new speech, so that they end on its stressed syllables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from cospeech.speech.words import WORD_FRAMES
from cospeech_client.wire import FPS
from cospeech_training.corpus import body
from cospeech_training.corpus.library import Library, Stroke
from cospeech_training.data.accents import runs


@dataclass(frozen=True)
class StyleRule:
    speed: float  # of the arms within a stroke, degrees a second
    suits: Callable[[Stroke], bool]


def _heights(stroke: Stroke) -> np.ndarray:
    return stroke.wrists[:, 1]


STYLES = {
    # One hand or both, from the waist to the chest.
    "natural": StyleRule(54, lambda s: "lawrence" not in s.source and _heights(s).max() > 0.14),
    # Low and slow.
    "calm": StyleRule(40, lambda s: "lawrence" not in s.source and 0.08 < _heights(s).max() < 0.3),
    # Both hands, high and quick.
    "lively": StyleRule(68, lambda s: _heights(s).min() > 0.15 and _heights(s).max() > 0.3),
}
# Frames. Motion follows the sound a little, so that a live model can have heard the cause.
_BEAT_LAG = 2
_START_LAG = 3
_SHORTEST_STROKE = 10
_HOLD = 14
_RETRACTION = 28
_EMBLEM_BLEND = {"wave": 17}  # the arm has far to go
_USUAL_BLEND = 10
_MATCHED = body.ARMS + body.HANDS


class Choreographer:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._stance = body.Stance(library.rest)
        strokes = library.strokes
        self._starts = np.array([stroke.poses[0, _MATCHED] for stroke in strokes])
        self._ends = np.array([stroke.poses[-1, _MATCHED] for stroke in strokes])
        self._frames = np.array([len(stroke.poses) for stroke in strokes])
        self._travel = np.array([stroke.progress[-1] for stroke in strokes])
        self._suits = np.array([[rule.suits(s) for s in strokes] for rule in STYLES.values()])
        self._speeds = np.radians([rule.speed for rule in STYLES.values()]) / FPS

    def perform(
        self,
        spoken: np.ndarray,
        beats: np.ndarray,
        blend: np.ndarray,
        intensity: float,
        emblems: list[tuple[int, str]],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """A pose for each frame of `spoken`, which is True within phrases.

        `beats` are the frames where stressed syllables begin. `emblems` are first frames and names.
        """
        rest = self._library.rest
        poses = self._gestures(spoken, beats + _BEAT_LAG, blend, 0.55 + 0.45 * intensity, rng)
        poses = rest + (poses - rest) * np.interp(intensity, [0, 1, 2], [0.55, 1, 1.12]).item()
        edge = np.minimum(np.arange(WORD_FRAMES), np.arange(WORD_FRAMES)[::-1])
        for first, name in emblems:
            weight = body.ease(edge / _EMBLEM_BLEND.get(name, _USUAL_BLEND))[:, None, None]
            emblem, span = self._library.emblems[name], poses[first : first + WORD_FRAMES]
            span[:, emblem.rows] += weight * (emblem.poses - span)[:, emblem.rows]
        return self.planted(gaussian_filter1d(poses, 0.6, axis=0) + self._idling(len(poses), rng))

    def planted(self, poses: np.ndarray) -> np.ndarray:
        return self._stance.planted(poses)

    def _gestures(
        self,
        spoken: np.ndarray,
        targets: np.ndarray,
        blend: np.ndarray,
        pace: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        rest = self._library.rest
        poses = np.tile(rest, (len(spoken) + 4 * FPS, 1, 1))
        tiredness = np.zeros(len(self._frames))  # keeps a take from circling among a few strokes
        now = 0
        for start, end in runs(spoken):
            now = max(now, start + _START_LAG)
            for target in [*targets[(targets >= start) & (targets < end + _BEAT_LAG)], None]:
                if target is None and now >= end - _BEAT_LAG:
                    break
                # A stroke from rest has far to go. The phrase's last one ends with the phrase.
                lift = np.linalg.norm(poses[now, body.ARMS] - rest[body.ARMS], axis=-1).mean()
                shortest = _SHORTEST_STROKE + (4 if lift < 0.2 else 0)
                frames = max(end + _BEAT_LAG - now, shortest) if target is None else target - now
                if frames < shortest:
                    continue
                style = rng.choice(len(blend), p=blend)
                costs = self._costs(poses[now], frames, self._speeds[style] * pace) + tiredness
                costs += np.where(self._suits[style], -rng.gumbel(size=len(costs)), np.inf)
                chosen = costs.argmin()
                tiredness *= 0.93
                tiredness += 1.5 * (np.abs(self._ends - self._ends[chosen]).mean((1, 2)) < 0.12)
                stroke = _retimed(self._library.strokes[chosen], poses[now], frames)
                poses[now : now + frames + 1] = stroke
                now += frames
            # Hold, then sink to rest. The next phrase writes over as much of this as it needs.
            waited = np.arange(3 * FPS) - (max(end - now, 0) + _HOLD)
            sunk = body.ease(waited / _RETRACTION)[: len(poses) - now, None, None]
            poses[now : now + len(sunk)] = poses[now] + sunk * (rest - poses[now])
        return poses[: len(spoken)]

    def _costs(self, pose: np.ndarray, frames: int, speed: float) -> np.ndarray:
        """How badly each stroke fits the next `frames` frames, from `pose`."""
        jump = np.linalg.norm(self._starts - pose[_MATCHED], axis=-1).mean(1)
        reach = np.linalg.norm(self._ends - pose[_MATCHED], axis=-1)[:, : len(body.ARMS)].mean(1)
        stroke_speed = np.maximum(self._travel, reach) / frames
        return (
            14 * jump
            + 4 * np.log(self._frames / frames) ** 2
            + 9 * np.log(stroke_speed / speed) ** 2
        )

    def _idling(self, frames: int, rng: np.random.Generator) -> np.ndarray:
        """Breathing and sway: idle clips, cross-faded."""
        offsets = np.zeros((frames, *self._library.rest.shape), np.float32)
        at = 0
        while at < frames:
            clip = self._library.idling[rng.integers(len(self._library.idling))]
            clip = (body.mirrored(clip) if rng.random() < 0.5 else clip)[: frames - at]
            fade = body.ease(np.arange(len(clip)) / FPS)[:, None, None] if at else 1
            offsets[at : at + len(clip)] += fade * (clip - offsets[at : at + len(clip)])
            at += len(clip) - FPS if at + len(clip) < frames else len(clip)
        return offsets


def _retimed(stroke: Stroke, start: np.ndarray, frames: int) -> np.ndarray:
    """The stroke's path over `frames` frames, bent to begin at `start`."""
    # It keeps its speed until the beat, which a live model cannot foresee, and then stops sharply.
    middles = np.arange(frames) + 0.5
    speeds = body.ease(middles / 4.5) * body.ease(middles[::-1] / 3.5)
    phase = np.append(0, np.cumsum(speeds)) / speeds.sum()
    at = np.interp(phase * stroke.progress[-1], stroke.progress, np.arange(len(stroke.poses)))
    return body.sampled(stroke.poses, at) + (1 - phase)[:, None, None] * (start - stroke.poses[0])
