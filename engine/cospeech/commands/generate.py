"""Turn an audio file, or a folder of them, into motion files."""

import argparse
import logging
import sys
from pathlib import Path

from cospeech.commands._gesture_options import (
    SAMPLERS,
    add_gesture_options,
    new_stream,
    open_model,
    open_speech,
)
from cospeech.errors import UserError

Job = tuple[Path, list[Path], Path | None, Path]  # audio, its transcripts, its partner's, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", type=Path, metavar="AUDIO", help="a file, or a folder of them")
    add("-o", "--output", type=Path, required=True, help=".npz, .bvh, .vrma, .glb or .mp4")
    add("--format", help="for a folder: npz, bvh, vrma, glb or mp4; -o and --words are folders too")
    add("--overwrite", action="store_true", help="let a folder run replace files")
    add("--rig", type=Path, metavar="FILE", help="a BVH, GLB or VRM character to put the motion on")
    add("--native", action="store_true", help="BVH on the skeleton that the model was trained on")
    add("--settle", action="store_true", help="go on until the character is at rest")
    add("--hear", type=Path, metavar="AUDIO", help="the partner's speech; for a folder, a folder")
    add_gesture_options(parser)
    add("--sampler", choices=SAMPLERS, help="default: distilled")
    add("--steps", type=int, metavar="N", help="of the ddim or ddpm sampler")


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from cospeech.formats.inputs import check_output
    from cospeech.formats.output import motion_writer
    from cospeech.formats.pairing import best_transcript
    from cospeech.preloading import importing_meanwhile

    is_folder = arguments.audio.is_dir()
    if is_folder != bool(arguments.format):
        raise UserError(
            "give a folder of audio with --format and -o FOLDER, or one file with -o OUT.bvh alone"
        )
    if arguments.native and (arguments.settle or arguments.hear or arguments.posture == "seated"):
        raise UserError(
            "--native gives the model's own motion, which cannot settle, listen or sit; "
            "leave it out, and give your skeleton with --rig"
        )
    transcripts = [arguments.words] if arguments.words else []
    jobs = [(arguments.audio, transcripts, arguments.hear, arguments.output)]
    if is_folder:
        jobs = _folder_jobs(arguments)
    for audio, transcripts, partner, output in jobs:
        check_output(output, [audio, *transcripts, partner, arguments.rig])
    write = motion_writer(jobs[0][-1].suffix, arguments.rig, arguments.native)
    with importing_meanwhile("cospeech.offline", *(["chardet"] if arguments.words else [])):
        model = open_model(arguments, arguments.model, arguments.sampler, arguments.steps)
    from cospeech.offline import gesture, with_partner

    failures = 0
    for audio, transcripts, partner, output in tqdm(
        jobs, "Files", unit="file", disable=not is_folder
    ):
        stream = new_stream(model, arguments, arguments.native)
        try:
            words = arguments.words
            if is_folder:
                if output.exists() and not arguments.overwrite:
                    raise UserError(f"{output} exists; give --overwrite to replace it")
                words = best_transcript(transcripts, audio, arguments.tier)
            speech = open_speech(arguments, audio, words)
            speech = with_partner(speech, partner) if partner else speech
            write(output, gesture(stream, speech, arguments.settle), audio)
        except UserError as error:
            if not is_folder:
                raise
            failures += 1
            tqdm.write(f"Skipped: {error}", sys.stderr)
    if failures:
        raise UserError(f"{failures} of {len(jobs)} files were skipped; mend them as said above")


def _folder_jobs(arguments: argparse.Namespace) -> list[Job]:
    from cospeech.formats.pairing import recordings_in, transcripts_in

    recordings = recordings_in(arguments.audio)
    transcripts = transcripts_in(arguments.words, recordings) if arguments.words else {}
    partners = _partners_in(arguments.hear, recordings) if arguments.hear else {}
    outputs = {p: arguments.output / f"{p.stem}.{arguments.format.lstrip('.')}" for p in recordings}
    return [
        (path, transcripts.get(path, []), partners.get(path), outputs[path]) for path in outputs
    ]


def _partners_in(folder: Path, recordings: list[Path]) -> dict[Path, Path]:
    """For each recording that has one, the partner's file of the same name."""
    from cospeech.formats.pairing import recordings_in

    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; with a folder of audio, --hear takes a folder")
    by_name = {path.stem.casefold(): path for path in recordings_in(folder)}
    found = {
        path: by_name[name] for path in recordings if (name := path.stem.casefold()) in by_name
    }
    if not found:
        raise UserError(
            f"nothing in {folder} is named like {recordings[0].name} or another recording; "
            "give each partner's file its recording's name"
        )
    if alone := [path.name for path in recordings if path not in found]:
        logging.getLogger("cospeech").warning("No partner in %s for: %s", folder, ", ".join(alone))
    return found
