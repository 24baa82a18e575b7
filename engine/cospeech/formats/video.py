"""MP4 previews: the mannequin with the sound, alone or side by side."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from cospeech.audio.files import audio_blocks
from cospeech.files import written_whole
from cospeech.pose.face import FACE
from cospeech.pose.motion import Motion
from cospeech.viewer.render import render_frames
from cospeech.viewer.tiles import tiled
from cospeech_client.wire import FPS

PANEL = (480, 576)  # pixels
_INSET = (132, 156)  # pixels of the close-up, in the corner beside the legs
_AUDIO_RATE = 48000


def write_video(
    path: Path, motions: Sequence[Motion], audio: Path, labels: Sequence[str] = ()
) -> None:
    """A panel for each motion. The video lasts as long as the shortest."""
    count = min(map(len, motions))
    panels = zip(*(_panels(motion[:count]) for motion in motions), strict=True)
    frames = (tiled(pictures, len(motions), labels) for pictures in panels)
    write_frames(path, frames, count, (PANEL[0] * len(motions), PANEL[1]), audio)


def _panels(motion: Motion) -> Iterator[Image.Image]:
    """The whole figure. Lips are too small to read at that size, so a face gets a close-up too."""
    close_ups = render_frames(motion, _INSET, close_up=True)
    for panel in render_frames(motion, PANEL):
        if FACE in motion.channels:
            framed = ImageOps.expand(next(close_ups), 3, "white")
            panel.paste(framed, (4, PANEL[1] - framed.height - 4))
        yield panel


def write_frames(
    path: Path,
    frames: Iterable[Image.Image],
    count: int,
    size: tuple[int, int],
    audio: Path | None = None,
) -> None:
    """`count` pictures, each of `size` pixels."""
    blocks = audio_blocks(audio, _AUDIO_RATE) if audio else ()
    seconds = chain(blocks, repeat(np.zeros(0, np.float32)))
    with (
        written_whole(path) as scratch,
        av.open(str(scratch.absolute()), "w", "mp4", {"movflags": "+faststart"}) as container,
    ):
        video = container.add_stream("h264", FPS, {"preset": "veryfast", "crf": "20"})
        video.cctx.width, video.cctx.height, video.cctx.pix_fmt = *size, "yuv420p"
        sound = container.add_stream("aac", _AUDIO_RATE, layout="mono") if audio else None
        for frame, picture in enumerate(tqdm(frames, "Video", count, False, disable=None)):
            if sound and frame % FPS == 0 and len(samples := next(seconds)):
                samples = np.nan_to_num(samples[None, : (count - frame) * _AUDIO_RATE // FPS])
                block = av.AudioFrame.from_ndarray(samples.clip(-1, 1), "fltp", "mono")
                block.sample_rate, block.pts = _AUDIO_RATE, frame // FPS * _AUDIO_RATE
                container.mux(sound.encode(block))
            container.mux(video.encode(av.VideoFrame.from_image(picture)))
        container.mux([*video.encode(), *(sound.encode() if sound else ())])
