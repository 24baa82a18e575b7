"""Draw gestures on the mannequin, as a picture or a video."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from cospeech.errors import UserError
from cospeech.files import written_whole
from cospeech.formats.video import write_frames
from cospeech.gestures.gesture import Gesture
from cospeech.gestures.keyed import KeyedGesture
from cospeech.gestures.preview import STROKE_FRAME, preview
from cospeech.pose.motion import Motion, concatenate
from cospeech.viewer.render import render_frames
from cospeech.viewer.tiles import tiled
from cospeech_client.wire import FPS

_TILE, _PANEL = (620, 460), (864, 640)  # pixels, in a picture and in a video
_FRONT, _SIDE, _ASKEW = 0, 80, -8  # degrees of yaw; from dead ahead, a reach forward looks flat
_MOMENTS_AFTER = 3  # of a strip, after the stroke
_MOST_COLUMNS = 5
_FONT_SIZE = 36
_REAL_HOLD = 0.2  # seconds
_HIGHEST_JOINT = 1.88  # metres; the usual view has room for a fingertip beyond this


def draw_gestures(path: Path, gestures: Sequence[Gesture]) -> None:
    if not gestures:
        raise UserError("every gesture is switched off; leave one on to draw")
    match path.suffix.lower():
        case ".mp4":
            _write_video(path, gestures)
        case ".png":
            picture = _strip(gestures[0]) if len(gestures) == 1 else _sheet(gestures)
            with written_whole(path) as scratch:
                # The mannequin has few colours, so a palette halves the file and does not show.
                picture.quantize(128, dither=Image.Dither.NONE).save(scratch, "png", optimize=True)
        case _:
            raise UserError(f"cannot draw to {path}; end the output in .png or .mp4")


def _strip(gesture: Gesture) -> Image.Image:
    """From its preparation to its retraction, with the front above the side."""
    motion = preview(gesture)
    last = max(len(motion) - FPS * 2 // 3, STROKE_FRAME + _MOMENTS_AFTER)
    frames = np.r_[STROKE_FRAME - 8, np.linspace(STROKE_FRAME, last, _MOMENTS_AFTER + 1)]
    frames = frames.round().astype(int)
    labels = [f"{(frame - STROKE_FRAME) / FPS:+.2f} s" for frame in frames]
    labels[1] = f"{gesture.name}: stroke"
    moments, headroom = motion[frames], _headroom(motion[frames])
    views = [render_frames(moments, _TILE, yaw, True, headroom) for yaw in (_FRONT, _SIDE)]
    return tiled([picture for view in views for picture in view], len(frames), labels, _FONT_SIZE)


def _sheet(gestures: Sequence[Gesture]) -> Image.Image:
    poses = concatenate([_telling_pose(gesture) for gesture in gestures])
    pictures = list(render_frames(poses, _TILE, _ASKEW, True, _headroom(poses)))
    columns = min(math.ceil(math.sqrt(len(gestures))), _MOST_COLUMNS)
    return tiled(pictures, columns, [gesture.name for gesture in gestures], _FONT_SIZE)


def _telling_pose(gesture: Gesture) -> Motion:
    """The pose that it holds, or else its stroke. The stroke of `apart` has the hands together."""
    frame = STROKE_FRAME
    if isinstance(gesture, KeyedGesture) and gesture.file.hold >= _REAL_HOLD:
        later = [key.time for key in gesture.file.key if key.time > 0]
        if 0 < len(later) <= 2:  # more keys draw a path, whose end says little
            frame += round(later[-1] * FPS)
    return preview(gesture)[frame : frame + 1]


def _write_video(path: Path, gestures: Sequence[Gesture]) -> None:
    """One after another, with the front beside the side."""
    motions = [preview(gesture) for gesture in gestures]
    names = [each.name for each, m in zip(gestures, motions, strict=True) for _ in range(len(m))]
    motion = concatenate(motions)
    views = [render_frames(motion, _PANEL, yaw, True, _headroom(motion)) for yaw in (_FRONT, _SIDE)]
    frames = (tiled(pair, 2, [name], _FONT_SIZE) for name, *pair in zip(names, *views, strict=True))
    write_frames(path, frames, len(motion), (2 * _PANEL[0], _PANEL[1]))


def _headroom(motion: Motion) -> float:
    """Metres to add above the usual view, so that a raised hand is in it."""
    return max(float(motion.positions()[..., 1].max()) - _HIGHEST_JOINT, 0)
