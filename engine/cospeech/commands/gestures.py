"""List the gestures, print the prompt that teaches an LLM their tags, or draw them."""

import argparse
import io
import json
import sys
from pathlib import Path

from cospeech.commands._library_options import add_library_options, open_performer
from cospeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these (default: all)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="list them as JSON")
    add("--prompt", action="store_true", help="print the paragraph for an LLM's system prompt")
    add("-o", "--output", type=Path, metavar="FILE", help="draw them to a .png or an .mp4")
    add_library_options(parser, auto=False)
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="for its gestures (default ./config.toml)"
    )


def run(arguments: argparse.Namespace) -> None:
    from cospeech.formats.inputs import check_output
    from cospeech.gestures.prompt import system_prompt

    library = open_performer(arguments).library
    names = [name.lower() for name in arguments.names] or list(library)
    if unknown := [name for name in names if name not in library]:
        raise UserError(f"there is no gesture {unknown[0]!r}; choose from {', '.join(library)}")
    chosen = {name: library[name] for name in names}
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Descriptions may be in any language.
    if arguments.output:
        from cospeech.gestures.pictures import draw_gestures

        check_output(arguments.output, [])
        draw_gestures(arguments.output, list(chosen.values()))
    elif arguments.prompt:
        print(system_prompt(chosen))
    elif arguments.json:
        rows = [{"name": name, "description": each.description} for name, each in chosen.items()]
        print(json.dumps(rows, indent=2))
    else:
        width = max(map(len, chosen), default=0)
        for name, gesture in chosen.items():
            print(f"{name:{width}}  {gesture.description}")
