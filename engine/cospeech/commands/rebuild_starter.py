"""Build the starter model from its sources: corpus, teacher, student, bundle. It resumes."""

import argparse
from pathlib import Path

from cospeech.commands._training import report_export
from cospeech.errors import needs_extra

_CORPUS_HOURS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="the folder that docs/model-card.md describes")
    parser.add_argument("-o", "--out", type=Path, required=True, help="gets a folder a stage")


def run(arguments: argparse.Namespace) -> None:
    with needs_extra("corpus"):
        from cospeech_exporter.export import export_bundle
        from cospeech_training.corpus.build import build_corpus
        from cospeech_training.data.prepared import INDEX
        from cospeech_training.evaluation.test_set import write_test_set
        from cospeech_training.outputs import own_folder
        from cospeech_training.train.checkpoint import load_checkpoint
        from cospeech_training.train.stages import Job, distill, train

    corpus, teacher, student, bundle = (
        arguments.out / stage for stage in ("corpus", "teacher", "student", "bundle")
    )
    with own_folder(arguments.out, "rebuild-starter"):
        if not (corpus / INDEX).exists():
            build_corpus(arguments.source, corpus, _CORPUS_HOURS, seed=0)
        write_test_set(arguments.source, corpus / "test")
        train(Job(corpus, teacher, precision="fp32"))
        distill(teacher, Job(corpus, student, precision="fp32"))
        report_export(bundle, export_bundle(load_checkpoint(student), bundle))
