"""Make a side-by-side video of samplers, models or recorded takes, for one audio file."""

import argparse
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.commands._gesture_options import (
    SAMPLERS,
    add_gesture_options,
    new_stream,
    open_model,
    open_speech,
)
from cospeech.errors import UserError

if TYPE_CHECKING:
    from cospeech.pose.motion import Motion

MAX_SIDES = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", type=Path, metavar="AUDIO")
    parser.add_argument(
        "sides",
        nargs="+",
        metavar="SIDE",
        help="a sampler (distilled, ddpm, ddim:20), a bundle's folder, or a .bvh or .npz file",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="an .mp4 file")
    add_gesture_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from cospeech.formats.inputs import check_output
    from cospeech.formats.npz import read_npz
    from cospeech.formats.video import write_video
    from cospeech.offline import gesture

    if arguments.output.suffix.lower() != ".mp4":
        raise UserError(f"cannot write {arguments.output}; end the output in .mp4")
    if len(arguments.sides) > MAX_SIDES:
        raise UserError(f"too many sides for one video; give at most {MAX_SIDES}")
    check_output(arguments.output, [arguments.audio, arguments.words])
    speech = cache(lambda: open_speech(arguments, arguments.audio, arguments.words))

    def motion_of(side: str) -> "Motion":
        path = Path(side)
        if sampler := re.fullmatch(rf"({'|'.join(SAMPLERS)})(?::(\d+))?", side):
            steps = int(sampler[2]) if sampler[2] else None
            model = open_model(arguments, arguments.model, sampler[1], steps)
        elif path.is_dir():
            model = open_model(arguments, path, None, None)
        elif reader := {".npz": read_npz, ".bvh": _recorded_take}.get(path.suffix.lower()):
            return reader(path)
        else:
            raise UserError(
                f"cannot show {side!r}; give one of {', '.join(SAMPLERS)}, "
                "a bundle's folder, or a .bvh or .npz file"
            )
        return gesture(new_stream(model, arguments), speech())

    motions = [motion_of(side) for side in arguments.sides]
    write_video(arguments.output, motions, arguments.audio, [Path(s).name for s in arguments.sides])


def _recorded_take(path: Path) -> "Motion":
    """Stood on the floor, which not every file puts at a height of zero."""
    import numpy as np

    from cospeech.formats.bvh_reader import read_bvh
    from cospeech.formats.from_rig import bvh_to_humanoid

    motion = bvh_to_humanoid(read_bvh(path))
    motion.root[:, 1] -= np.median(motion.positions()[..., 1].min(1))
    return motion
