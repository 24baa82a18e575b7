"""Turn an audio file, or a folder of them, into motion files."""

import argparse
import logging
import os
import sys
import unicodedata
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from cospeech.commands._gesture_options import SAMPLERS, add_gesture_options
from cospeech.errors import UserError

if TYPE_CHECKING:
    from cospeech.commands._generating import Job
    from cospeech.pose.motion import Motion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", type=Path, metavar="AUDIO", help="a file, or a folder of them")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        help=".npz, .bvh, .vrma, .glb, .fbx or .mp4; .glb and .fbx hold a folder as clips",
    )
    add("--format", help="for a file from each line of a folder, such as bvh; -o is then a folder")
    add("--overwrite", action="store_true", help="let a folder run replace files")
    add("--rig", type=Path, metavar="FILE", help="your character: GLB, glTF, VRM, FBX or BVH")
    add("--bone-map", type=Path, metavar="FILE", help="the rig's bones, where the guess is wrong")
    add(
        "--body-fit",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="fit the arms to the rig's body (default on)",
    )
    add("--native", action="store_true", help="BVH on the skeleton that the model was trained on")
    add("--settle", action="store_true", help="go on until the character is at rest")
    add("--hear", type=Path, metavar="AUDIO", help="the partner's speech; for a folder, a folder")
    add_gesture_options(parser)
    add("--sampler", choices=SAMPLERS, help="default: distilled")
    add("--steps", type=int, metavar="N", help="of the ddim or ddpm sampler")


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from cospeech.commands._generating import Generator, Job, check_replaceable
    from cospeech.formats.inputs import check_output

    _check_options(arguments)
    is_folder = arguments.audio.is_dir()
    as_clips = is_folder and not arguments.format
    transcripts = [arguments.words] if arguments.words else []
    jobs = [Job(arguments.audio, transcripts, arguments.hear, arguments.output)]
    if is_folder:
        jobs = _folder_jobs(arguments)
    for audio, transcripts, partner, output in jobs:
        check_output(output, [audio, *transcripts, partner, arguments.rig, arguments.bone_map])
    if as_clips:
        check_replaceable(arguments.output, arguments)
    generator = Generator(arguments, jobs[0].output.suffix)
    if not is_folder:
        generator.make(jobs[0])
        return

    failures = 0
    clips: dict[str, Motion] = {}
    with closing(generator.make_all(jobs)) as results:
        for job, result in zip(tqdm(jobs, "Files", unit="file"), results, strict=True):
            if isinstance(result, UserError):
                failures += 1
                tqdm.write(f"Skipped: {result}", sys.stderr)
            elif result is not None:
                clips[_clip_name(job.audio)] = result
    outcome = ""
    if clips and failures and arguments.output.exists():  # It may hold the clips that failed now.
        outcome = f", so {arguments.output} was left as it is"
    elif clips:
        generator.writer.write_clips(arguments.output, clips)
        outcome = f", and {arguments.output} holds the others"
    if failures:
        raise UserError(
            f"{failures} of {len(jobs)} files were skipped{outcome}; mend them as said above"
        )


def _check_options(arguments: argparse.Namespace) -> None:
    from cospeech.formats.output import CLIP_FORMATS

    if arguments.format and not arguments.audio.is_dir():
        raise UserError(
            f"--format is for a folder of audio, and {arguments.audio} is not a folder; "
            "for one file, give -o OUT.bvh alone"
        )
    holds_clips = arguments.output.suffix.lower() in CLIP_FORMATS
    if arguments.audio.is_dir() and not arguments.format and not holds_clips:
        raise UserError(
            "only a .glb or .fbx file can hold a folder's lines; end the output in one of those, "
            "or give --format and -o FOLDER for a file from each line"
        )
    if arguments.native and (arguments.settle or arguments.hear or arguments.posture == "seated"):
        raise UserError(
            "--native gives the model's own motion, which cannot settle, listen or sit; "
            "leave it out, and give your skeleton with --rig"
        )
    if arguments.bone_map and not arguments.rig:
        raise UserError("--bone-map names the bones of your own character; give --rig too")


def _clip_name(audio: Path) -> str:
    """The file's name, as a game's code would spell it.

    macOS stores an accent apart from its letter, and old archives leave bytes that are not UTF-8.
    """
    name = os.fsencode(audio.stem).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def _folder_jobs(arguments: argparse.Namespace) -> list["Job"]:
    from cospeech.commands._generating import Job
    from cospeech.formats.pairing import recordings_in, transcripts_in

    recordings = recordings_in(arguments.audio)
    transcripts = transcripts_in(arguments.words, recordings) if arguments.words else {}
    partners = _partners_in(arguments.hear, recordings) if arguments.hear else {}

    def output(audio: Path) -> Path:
        if not arguments.format:
            return arguments.output
        return arguments.output / f"{audio.stem}.{arguments.format.lstrip('.')}"

    return [Job(p, transcripts.get(p, []), partners.get(p), output(p)) for p in recordings]


def _partners_in(folder: Path, recordings: list[Path]) -> dict[Path, Path]:
    """For each recording that has one, the partner's file of the same name."""
    from cospeech.formats.pairing import plain_name, recordings_in

    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; with a folder of audio, --hear takes a folder")
    by_name = {plain_name(path.stem): path for path in recordings_in(folder)}
    found = {
        path: by_name[name] for path in recordings if (name := plain_name(path.stem)) in by_name
    }
    if not found:
        raise UserError(
            f"nothing in {folder} is named like {recordings[0].name} or another recording; "
            "give each partner's file its recording's name"
        )
    if alone := [path.name for path in recordings if path not in found]:
        logging.getLogger("cospeech").warning("No partner in %s for: %s", folder, ", ".join(alone))
    return found
