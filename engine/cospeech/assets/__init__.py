"""Files that ship with the package."""

from pathlib import Path

SAMPLE = Path(__file__).parent / "demo.ogg"  # its words are beside it, in demo.tsv
TOUR = Path(__file__).parent / "tour.ogg"  # the demo's dialogue; its turns are in tour.json
