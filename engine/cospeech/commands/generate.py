"""Turn an audio file, or a folder of them, into motion files."""

import argparse
import sys
from pathlib import Path

from cospeech.commands._gesture_options import SAMPLERS, add_gesture_options, new_stream, open_model
from cospeech.errors import UserError

Job = tuple[Path, Path | None, Path]  # audio, words, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", type=Path, metavar="AUDIO", help="a file, or a folder of them")
    add("-o", "--output", type=Path, required=True, help=".npz, .bvh, .vrma, .glb or .mp4")
    add("--format", help="for a folder: npz, bvh, vrma, glb or mp4; -o and --words are folders too")
    add("--rig", type=Path, metavar="FILE", help="a BVH, GLB or VRM character to put the motion on")
    add("--native", action="store_true", help="BVH on the skeleton that the model was trained on")
    add_gesture_options(parser)
    add("--sampler", choices=SAMPLERS, help="default: distilled")
    add("--steps", type=int, metavar="N", help="of the ddim or ddpm sampler")


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from cospeech.formats.inputs import check_output
    from cospeech.formats.output import motion_writer
    from cospeech.offline import gesture, read_speech

    is_folder = arguments.audio.is_dir()
    if is_folder != bool(arguments.format):
        raise UserError(
            "give a folder of audio with --format and -o FOLDER, or one file with -o OUT.bvh alone"
        )
    jobs = [(arguments.audio, arguments.words, arguments.output)]
    if is_folder:
        jobs = _folder_jobs(arguments)
    for audio, words, output in jobs:
        check_output(output, [audio, words, arguments.rig])
    write = motion_writer(jobs[0][2].suffix, arguments.rig, arguments.native)
    model = open_model(arguments, arguments.model, arguments.sampler, arguments.steps)

    failures = 0
    for audio, words, output in tqdm(jobs, "Files", unit="file", disable=not is_folder):
        stream = new_stream(model, arguments, arguments.native)
        try:
            write(output, gesture(stream, read_speech(audio, words, arguments.vosk_model)), audio)
        except UserError as error:
            if not is_folder:
                raise
            failures += 1
            tqdm.write(f"Skipped: {error}", sys.stderr)
    if failures:
        raise UserError(f"{failures} of {len(jobs)} files were skipped; mend them as said above")


def _folder_jobs(arguments: argparse.Namespace) -> list[Job]:
    from cospeech.audio.files import AUDIO_SUFFIXES
    from cospeech.speech.transcripts import SUFFIXES

    audio = _files_by_name(arguments.audio, AUDIO_SUFFIXES)
    if not audio:
        raise UserError(f"{arguments.audio} holds no audio; add {', '.join(AUDIO_SUFFIXES)} files")
    words = _files_by_name(arguments.words, SUFFIXES) if arguments.words else {}
    if arguments.words and (missing := sorted(audio.keys() - words.keys())):
        raise UserError(
            f"{arguments.words} has no words for {audio[missing[0]].name}; "
            "add a file of the same name, empty if need be"
        )
    suffix = arguments.format.lstrip(".")
    return [
        (path, words.get(name), arguments.output / f"{path.stem}.{suffix}")
        for name, path in audio.items()
    ]


def _files_by_name(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; a folder of audio takes a folder of words")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in map(str.lower, suffixes) and not path.name.startswith("."):
            # Some file systems ignore case, so such names would share an output.
            other = found.setdefault(path.stem.casefold(), path)
            if other != path:
                raise UserError(f"{other} and {path} share a name; move or rename one")
    return found
