"""Read Praat's TextGrid files, in their long and short text forms."""

import re

from cospeech.speech.transcripts.tiers import choose_tier
from cospeech.speech.transcripts.times import NUMBER
from cospeech.speech.words import Word

# A tier's class is followed by its name, its start, its end and its count of intervals.
_STATED_COUNT = re.compile(rf'"IntervalTier"[^"]*"(?:[^"]|"")*"(?:\D*?{NUMBER}\s){{2}}\D*(\d+)')


def textgrid_words(text: str, tier: str | None) -> list[Word]:
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    # praatio needs the empty line that Praat writes below the heading, and a final line break.
    text = re.sub(r'"TextGrid"\s*', '"TextGrid"\n\n', text.strip(), count=1) + "\n"
    try:
        grid = parseTextgridStr(text, includeEmptyIntervals=True)
    except (PraatioException, ValueError, IndexError) as error:
        raise ValueError(
            "it is cut short, or is not a TextGrid; save it from Praat as a text file"
        ) from error
    tiers = [found for found in grid["tiers"] if found["class"] == "IntervalTier"]
    if not tiers:
        raise ValueError("it has no interval tier; add one named 'words'")
    # praatio stops without an error where a file is cut short.
    counts = zip(tiers, _STATED_COUNT.findall(text), strict=False)
    if any(len(found["entries"]) < int(count) for found, count in counts):
        raise ValueError("it is cut short; save it again")
    chosen = tiers[choose_tier([found["name"] for found in tiers], tier)]
    return [Word(label, float(start), float(end)) for start, end, label in chosen["entries"]]
