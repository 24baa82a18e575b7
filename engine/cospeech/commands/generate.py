"""Turn an audio file, or a folder of them, into motion files."""

import argparse
import logging
import os
import sys
import unicodedata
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
    from cospeech.formats.output import MotionWriter
    from cospeech.pose.body import Body
    from cospeech.pose.motion import Motion

Job = tuple[Path, list[Path], Path | None, Path]  # audio, its transcripts, its partner's, output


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

    from cospeech.formats.bone_map import read_bone_map
    from cospeech.formats.inputs import check_output
    from cospeech.formats.output import motion_writer
    from cospeech.formats.pairing import best_transcript
    from cospeech.preloading import importing_meanwhile

    _check_options(arguments)
    is_folder = arguments.audio.is_dir()
    as_clips = is_folder and not arguments.format
    transcripts = [arguments.words] if arguments.words else []
    jobs = [(arguments.audio, transcripts, arguments.hear, arguments.output)]
    if is_folder:
        jobs = _folder_jobs(arguments)
    for audio, transcripts, partner, output in jobs:
        check_output(output, [audio, *transcripts, partner, arguments.rig, arguments.bone_map])
    if as_clips:
        _check_replaceable(arguments.output, arguments)
    bone_map = read_bone_map(arguments.bone_map) if arguments.bone_map else None
    write = motion_writer(jobs[0][-1].suffix, arguments.rig, arguments.native, bone_map)
    with importing_meanwhile("cospeech.offline", *(["chardet"] if arguments.words else [])):
        body = _measured(write) if arguments.body_fit else None
        model = open_model(arguments, arguments.model, arguments.sampler, arguments.steps)
    from cospeech.offline import gesture, with_partner

    failures = 0
    clips: dict[str, Motion] = {}
    for audio, transcripts, partner, output in tqdm(
        jobs, "Files", unit="file", disable=not is_folder
    ):
        stream = new_stream(model, arguments, arguments.native)
        if body:
            stream.body(body)
        try:
            words = arguments.words
            if is_folder:
                _check_replaceable(output, arguments)
                words = best_transcript(transcripts, audio, arguments.tier)
            speech = open_speech(arguments, audio, words)
            speech = with_partner(speech, partner) if partner else speech
            motion = gesture(stream, speech, arguments.settle)
            if as_clips:
                clips[_clip_name(audio)] = motion
            else:
                write(output, motion, audio, partner)
        except UserError as error:
            if not is_folder:
                raise
            failures += 1
            tqdm.write(f"Skipped: {error}", sys.stderr)
    outcome = ""
    if clips and failures and arguments.output.exists():  # It may hold the clips that failed now.
        outcome = f", so {arguments.output} was left as it is"
    elif clips:
        write.write_clips(arguments.output, clips)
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


def _check_replaceable(output: Path, arguments: argparse.Namespace) -> None:
    if output.exists() and not arguments.overwrite:
        raise UserError(f"{output} exists; give --overwrite to replace it")


def _measured(write: "MotionWriter") -> "Body | None":
    if not write.rig:
        return None
    from cospeech.formats.avatar_body import measure_avatar, measure_rig

    return measure_avatar(write.avatar) if write.avatar else measure_rig(write.rig)


def _clip_name(audio: Path) -> str:
    """The file's name, as a game's code would spell it.

    macOS stores an accent apart from its letter, and old archives leave bytes that are not UTF-8.
    """
    name = os.fsencode(audio.stem).decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", name)


def _folder_jobs(arguments: argparse.Namespace) -> list[Job]:
    from cospeech.formats.pairing import recordings_in, transcripts_in

    recordings = recordings_in(arguments.audio)
    transcripts = transcripts_in(arguments.words, recordings) if arguments.words else {}
    partners = _partners_in(arguments.hear, recordings) if arguments.hear else {}

    def output(audio: Path) -> Path:
        if not arguments.format:
            return arguments.output
        return arguments.output / f"{audio.stem}.{arguments.format.lstrip('.')}"

    return [(p, transcripts.get(p, []), partners.get(p), output(p)) for p in recordings]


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
