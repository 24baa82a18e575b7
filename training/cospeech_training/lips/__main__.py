"""Rebuild or measure the network that moves the lips."""

import argparse
import math
from pathlib import Path

import numpy as np

from cospeech.audio.files import has_sound
from cospeech.errors import UserError, needs_extra
from cospeech.face.lips import GRAPH
from cospeech_training.command_line import run_command
from cospeech_training.lips.phones import read_phones, timed_recordings


def _align(arguments: argparse.Namespace) -> None:
    from cospeech_training.lips.aligning import align_corpus

    align_corpus(arguments.source, arguments.out, arguments.seconds)


def _espeak(arguments: argparse.Namespace) -> None:
    with needs_extra("corpus"):
        from cospeech_training.lips.espeak import synthesise
    synthesise(arguments.out, arguments.count)


def _train(arguments: argparse.Namespace) -> None:
    with needs_extra("corpus"):
        from cospeech_training.lips.examples import Examples
        from cospeech_training.lips.network import export
        from cospeech_training.lips.train import train
    recordings = [path for folder in arguments.folders for path in timed_recordings(folder)]
    examples = Examples(recordings, arguments.sounds, arguments.data)
    export(train(examples, arguments.checkpoint, arguments.batches), arguments.out)
    print(f"Wrote {arguments.out}")


def _evaluate(arguments: argparse.Namespace) -> None:
    with needs_extra("train"):
        from cospeech_training.lips.evaluate import SCHEDULES, Speaker, share_shut, speech_figures
    speaker = Speaker()
    for folder in arguments.folders:
        if arguments.no_speech:
            paths = [
                path for path in sorted(folder.iterdir()) if path.is_file() and has_sound(path)
            ]
            if not paths:
                raise UserError(f"{folder} has no audio files; give a folder of sounds")
        else:
            paths = timed_recordings(folder)
            phones = [read_phones(path) for path in paths]
        columns = []
        for schedule in SCHEDULES.values():
            faces = [speaker.face(path, schedule) for path in paths]
            if arguments.no_speech:
                columns.append({"shut, % of frames": share_shut(np.concatenate(faces))})
            else:
                columns.append(speech_figures(faces, phones))
        print(f"{folder!s:56}", *(f"{mode:>12}" for mode in SCHEDULES))
        for name in columns[0]:
            print(f"  {name:54}", *(f"{column[name]:12.1f}" for column in columns))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__)
    commands = parser.add_subparsers(required=True)
    timed = "of WAV files, each with a TextGrid that has a `phones` tier"

    command = commands.add_parser("align", help="time the phones of an English corpus")
    command.add_argument("source", type=Path, help="laid out as LibriSpeech, or for Kaldi")
    command.add_argument("out", type=Path, help="a folder for WAV files and their TextGrids")
    command.add_argument("--seconds", type=float, default=math.inf, help="of each voice")
    command.set_defaults(run=_align)

    command = commands.add_parser("espeak", help="synthesise speech in many languages")
    command.add_argument("out", type=Path, help="a folder for WAV files and their TextGrids")
    command.add_argument("--count", type=int, default=180, help="of recordings")
    command.set_defaults(run=_espeak)

    command = commands.add_parser("train", help="train the network, or carry on training it")
    command.add_argument("folders", type=Path, nargs="+", help=timed)
    command.add_argument("--checkpoint", type=Path, default=Path("runs/lips.pt"))
    command.add_argument("--data", type=Path, help="the starter's sources, for recorded sounds")
    command.add_argument("--sounds", type=int, default=700, help="how many to make, of 7 s each")
    command.add_argument("--batches", type=int, default=1500)
    command.add_argument("-o", "--out", type=Path, default=GRAPH, help="default: the engine's own")
    command.set_defaults(run=_train)

    command = commands.add_parser("evaluate", help="measure the engine's lips on each folder")
    command.add_argument("folders", type=Path, nargs="+", help=timed)
    command.add_argument("--no-speech", action="store_true", help="they hold other sounds instead")
    command.set_defaults(run=_evaluate)

    run_command(parser, argv)


if __name__ == "__main__":
    main()
