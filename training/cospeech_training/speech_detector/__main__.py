"""Rebuild or evaluate the detector that tells speech from other sound."""

import argparse
from pathlib import Path

import numpy as np

from cospeech.audio.files import read_audio
from cospeech.errors import UserError, needs_extra
from cospeech.speech.detector import GRAPH
from cospeech_training.command_line import run_command


def _train(arguments: argparse.Namespace) -> None:
    with needs_extra("corpus"):
        from cospeech_training.corpus.speech import training_voices
        from cospeech_training.sounds.recorded import open_recorded
        from cospeech_training.speech_detector.network import export
        from cospeech_training.speech_detector.scenes import make_clips
        from cospeech_training.speech_detector.train import train
    if min(arguments.clips, arguments.steps) < 1:
        raise UserError("--clips and --steps must be at least 1")
    open_recorded(arguments.data)  # A missing source is reported before the slow synthesis.
    voices = training_voices(arguments.data, arguments.voices)
    clips = make_clips(voices, arguments.data, arguments.clips, seed=0)
    export(train(clips, arguments.steps, np.random.default_rng(0)), arguments.out)
    print(f"Wrote {arguments.out}")


def _evaluate(arguments: argparse.Namespace) -> None:
    with needs_extra("train"):
        from cospeech_training.speech_detector.evaluate import detect, figures
    for folder in arguments.folders:
        if not (recordings := [read_audio(path) for path in sorted(folder.glob("*.wav"))]):
            raise UserError(f"{folder} holds no .wav files; name a folder of recordings")
        print(f"{folder}: {figures([*map(detect, recordings)], recordings)}")


def main() -> None:
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("train", help="rebuild it from the starter model's sources")
    command.add_argument("data", type=Path, help="the source folder")
    command.add_argument("voices", type=Path, help="a folder that keeps the synthesised speech")
    command.add_argument("-o", "--out", type=Path, default=GRAPH, help="default: the engine's own")
    command.add_argument("--clips", type=int, default=1200, help="of speech, 5 s each")
    command.add_argument("--steps", type=int, default=2500)
    command.set_defaults(run=_train)
    command = commands.add_parser(
        "evaluate", help="say how much of some recordings it calls speech"
    )
    command.add_argument("folders", type=Path, nargs="+", help="each of one kind of .wav file")
    command.set_defaults(run=_evaluate)
    run_command(parser)


if __name__ == "__main__":
    main()
