"""Score a way of choosing gestures on labelled sentences, or list its choices in transcripts."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cospeech.errors import UserError
from cospeech.gestures.choice import Choice
from cospeech.speech.transcripts import read_words

Choose = Callable[[Sequence[str]], list[Choice]]
_KINDS = ("calls", "plain", "trap")


class Case(NamedTuple):
    kind: str  # "calls" for a gesture, is "plain", or is a "trap"
    fitting: frozenset[str]  # any other gesture is wrong
    sentence: str


class Share(NamedTuple):
    part: int
    whole: int

    def __str__(self) -> str:
        return f"{self.part}/{self.whole} ({self.part / max(self.whole, 1):.1%})"


class Score(NamedTuple):
    """In sentences. One with both a fitting and a wrong gesture counts as both."""

    fitting_of_calls: Share
    wrong_of_all: Share
    wrong_of_traps: Share


def read_cases(path: Path) -> list[Case]:
    """A row has four cells, parted by tabs: domain, kind, fitting names, sentence."""
    cases = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        cells = line.split("\t")
        if len(cells) == 4 and cells[1] in _KINDS:
            cases.append(Case(cells[1], frozenset(cells[2].split()), cells[3]))
        elif line.strip() and cells[:2] != ["domain", "kind"]:
            raise UserError(
                f"{path}, line {number}: write a domain, one of {', '.join(_KINDS)}, "
                "the fitting names and a sentence, parted by tabs"
            )
    return cases


def as_recognised(case: Case) -> Case:
    """In lower case, with no punctuation."""
    return case._replace(sentence=re.sub(r"[^\w'\u2019#]+", " ", case.sentence.lower()))


def score(choose: Choose, cases: Sequence[Case]) -> Score:
    results = [(case, {choice.name for choice in choose(case.sentence.split())}) for case in cases]
    fits = [bool(names & case.fitting) for case, names in results if case.kind == "calls"]
    wrongs = [bool(names - case.fitting) for case, names in results]
    trapped = [bool(names - case.fitting) for case, names in results if case.kind == "trap"]
    return Score(*(Share(sum(flags), len(flags)) for flags in (fits, wrongs, trapped)))


def mistakes(choose: Choose, cases: Sequence[Case]) -> Iterator[str]:
    for case in cases:
        words = case.sentence.split()
        choices = choose(words)
        names = {choice.name for choice in choices}
        if names - case.fitting:
            yield f"wrong: {_tagged(words, choices)}"
        elif case.kind == "calls" and not names:
            yield f"missed: {case.sentence}"


def transcript_report(choose: Choose, path: Path) -> Iterator[str]:
    """Each choice among its words, then the rate, before any are dropped for being too close."""
    timed = [(part, word) for word in read_words(path) for part in word.text.split()]
    if not timed:
        raise UserError(f"{path} has no words; give a transcript of speech")
    words = [part for part, _ in timed]
    choices = choose(words)
    for choice in choices:
        first = max(choice.index - 8, 0)
        shown = _tagged(words[first : choice.index + 6], [choice], first)
        yield f"{timed[choice.index][1].start:7.1f} s  {shown}"
    minutes = max(word.end for _, word in timed) / 60
    yield f"{path.name}: {len(choices)} in {minutes:.2f} min, {len(choices) / minutes:.1f} a minute"


def _tagged(words: Sequence[str], choices: Sequence[Choice], first: int = 0) -> str:
    tags = {choice.index: f"[{choice.name} {choice.confidence:.2f}] " for choice in choices}
    return " ".join(tags.get(index, "") + word for index, word in enumerate(words, first))
