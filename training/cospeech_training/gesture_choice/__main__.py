"""Rebuild or evaluate the automatic choice of gestures."""

import argparse
from pathlib import Path

from cospeech.errors import needs_extra
from cospeech.gestures.choice import Chooser
from cospeech.gestures.choice.classifier import GRAPH, load_classifier
from cospeech_training.command_line import run_command
from cospeech_training.gesture_choice import evaluate
from cospeech_training.gesture_choice.baseline import WordList
from cospeech_training.gesture_choice.sentences import read_lines


def _train(arguments: argparse.Namespace) -> None:
    with needs_extra("paper"):
        from cospeech_training.gesture_choice.train import train
    train(read_lines(), arguments.out)
    print(f"Wrote {arguments.out}")


def _evaluate(arguments: argparse.Namespace) -> None:
    cases = evaluate.read_cases(arguments.file)
    forms = {"as written": cases, "as recognised": [*map(evaluate.as_recognised, cases)]}
    classifier = Chooser(load_classifier().names).choose
    print(f"{'':28}{'fitting, of calls':20}{'wrong, of all':20}wrong, of traps")
    for method, choose in {
        "classifier": classifier,
        "word list": WordList(read_lines()).choose,
    }.items():
        for form, sentences in forms.items():
            shares = "".join(f"{share!s:20}" for share in evaluate.score(choose, sentences))
            print(f"{method + ', ' + form:28}{shares}".rstrip())
    if arguments.mistakes:
        print(*evaluate.mistakes(classifier, cases), sep="\n")


def _transcripts(arguments: argparse.Namespace) -> None:
    for path in arguments.files:
        print(*evaluate.transcript_report(Chooser(load_classifier().names).choose, path), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("train", help="rebuild the classifier from its sentences")
    command.add_argument("-o", "--out", type=Path, default=GRAPH, help="default: the engine's own")
    command.set_defaults(run=_train)
    command = commands.add_parser("evaluate", help="score it and a word list on labelled sentences")
    command.add_argument("file", type=Path, help="TSV: domain, kind, fitting names, sentence")
    command.add_argument("--mistakes", action="store_true", help="list the classifier's")
    command.set_defaults(run=_evaluate)
    command = commands.add_parser("transcripts", help="list its choices in timed words")
    command.add_argument("files", type=Path, nargs="+")
    command.set_defaults(run=_transcripts)
    run_command(parser)


if __name__ == "__main__":
    main()
