"""MP4 previews: the mannequin or an avatar with the sound, alone or side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from cospeech.audio.files import audio_blocks
from cospeech.files import written_whole
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech.viewer.figure import Figure, mannequin_figure
from cospeech.viewer.render import Camera
from cospeech.viewer.tiles import tiled
from cospeech_client.wire import FPS

PANEL = (480, 576)  # pixels
_INSET = (132, 156)  # pixels of the close-up, in the corner beside the legs
# Looking ahead costs little, and lets the encoder spend its bits on the parts that last.
_ENCODING = {"preset": "superfast", "crf": "21", "x264-params": "mbtree=1:rc-lookahead=10"}
_AUDIO_RATE = 48000
# The character is a little to the left and its partner to the right. Both at once cannot clip.
_PANNING = np.array([[0.65, 0.35], [0.35, 0.65]], np.float32)


def write_video(
    path: Path,
    motions: Sequence[Motion],
    audio: Path,
    labels: Sequence[str] = (),
    figure: Figure | None = None,
    partner: Path | None = None,
) -> None:
    """A panel for each motion, on the mannequin or `figure`. It lasts as long as the shortest."""
    count = min(map(len, motions))
    panels = [_panels(figure or mannequin_figure(), motion[:count]) for motion in motions]
    frames: Iterable[Image.Image] = panels[0]
    if labels or len(panels) > 1:
        frames = (tiled(row, len(panels), labels) for row in zip(*panels, strict=True))
    write_frames(path, frames, count, (PANEL[0] * len(motions), PANEL[1]), audio, partner)


def _panels(figure: Figure, motion: Motion) -> Iterator[Image.Image]:
    """The whole figure. Lips are too small to read at that size, so a face gets a close-up too."""
    whole = Camera(figure, motion, PANEL)
    has_face = FACE in motion.channels and figure.has_expressions
    close_up = Camera(figure, motion, _INSET, close_up=True) if has_face else None
    for pose in figure.poses(motion):
        panel = whole.picture(*pose)
        if close_up:
            framed = ImageOps.expand(close_up.picture(*pose), 3, "white")
            panel.paste(framed, (4, PANEL[1] - framed.height - 4))
        yield panel


def write_frames(
    path: Path,
    frames: Iterable[Image.Image],
    count: int,
    size: tuple[int, int],
    audio: Path | None = None,
    partner: Path | None = None,
) -> None:
    """`count` pictures, each of `size` pixels."""
    seconds = _sound(audio, partner) if audio else iter(())
    layout = "stereo" if partner else "mono"
    with (
        written_whole(path) as scratch,
        av.open(str(scratch.absolute()), "w", "mp4", {"movflags": "+faststart"}) as container,
    ):
        video = container.add_stream("h264", FPS, _ENCODING)
        video.cctx.width, video.cctx.height, video.cctx.pix_fmt = *size, "yuv420p"
        video.cctx.thread_type = "FRAME"  # so that it encodes while the next picture is drawn
        sound = container.add_stream("aac", _AUDIO_RATE, layout=layout) if audio else None
        for frame, picture in enumerate(tqdm(frames, "Video", count, False, disable=None)):
            if sound and frame % FPS == 0 and (samples := next(seconds, None)) is not None:
                samples = np.nan_to_num(samples[:, : (count - frame) * _AUDIO_RATE // FPS])
                block = av.AudioFrame.from_ndarray(samples.clip(-1, 1), "fltp", layout)
                block.sample_rate, block.pts = _AUDIO_RATE, frame // FPS * _AUDIO_RATE
                container.mux(sound.encode(block))
            container.mux(video.encode(av.VideoFrame.from_image(picture)))
        container.mux([*video.encode(), *(sound.encode() if sound else ())])


def _sound(audio: Path, partner: Path | None) -> Iterator[np.ndarray]:
    """(channels, samples), a second at a time."""
    if not partner:
        yield from (block[None] for block in audio_blocks(audio, _AUDIO_RATE))
        return
    voices = (audio_blocks(path, _AUDIO_RATE) for path in (audio, partner))
    for blocks in zip_longest(*voices, fillvalue=np.zeros(0, np.float32)):
        length = max(map(len, blocks))
        yield _PANNING @ [np.pad(block, (0, length - len(block))) for block in blocks]
