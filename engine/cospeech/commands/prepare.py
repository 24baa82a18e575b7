"""Turn a data set into arrays for training."""

import argparse
from pathlib import Path

from cospeech.commands._training import add_hearing_arguments
from cospeech.errors import UserError, needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="GENEA 2023, BEAT, BEAT2, or a folder of audio and BVH pairs")
    add("-o", "--out", type=Path, required=True, help="a new folder, or one that `prepare` wrote")
    add("--recipe", choices=["starter", "paper"], help="default: that of --model, or starter")
    add(
        "--model",
        type=Path,
        metavar="DIR",
        help="a bundle to fine-tune or distil; it supplies the motion for audio that has none",
    )
    add("--teacher-steps", type=int, default=50, metavar="N", help="DDPM steps for such motion")
    add_hearing_arguments(parser, required=False)
    add("--bone-map", type=Path, metavar="FILE", help="corrects the bones found in BVH takes")
    add("--workers", type=int, metavar="N", help="default: one for each core")
    add("--corpus-hours", type=float, metavar="H", help="build the starter's synthetic corpus")
    add("--seed", type=int, default=0, metavar="N", help="of that corpus")


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if arguments.corpus_hours:
        with needs_extra("corpus"):
            from cospeech_training.corpus.build import build_corpus

        return build_corpus(arguments.source, out, arguments.corpus_hours, arguments.seed)
    with needs_extra("train"):
        from cospeech.model.bundle import HEARING
        from cospeech.model.parts import PAPER
        from cospeech_training.data.prepare import hearing_in, prepare
        from cospeech_training.outputs import own_folder

    if arguments.word_vectors and arguments.recipe != "paper":
        raise UserError("--word-vectors is for the paper recipe; add --recipe paper")
    if arguments.word_vectors:
        with needs_extra("paper"):
            from cospeech_exporter.hearing import provide_hearing

        sources = arguments.word_vectors, arguments.speech_encoder, arguments.int8
        with own_folder(out, "prepare"):
            if hearing_in(out) not in (None, PAPER):
                raise UserError(f"{out} was prepared for the other recipe; choose a new folder")
            provide_hearing(out / HEARING, *sources)
    options = arguments.recipe, arguments.model, arguments.teacher_steps, arguments.workers
    skipped = prepare(arguments.source, out, *options, arguments.bone_map)
    print(f"Wrote {out}." + (f" Takes skipped: {len(skipped)}." if skipped else ""))
