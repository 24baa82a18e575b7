"""A word list to compare the classifier with, made as good as the same sentences allow."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from cospeech.gestures.choice import Choice
from cospeech.gestures.choice.context import CENTRE, OUTSIDE, SENTENCE_ENDS, contexts
from cospeech.gestures.choice.triggers import negated
from cospeech_training.gesture_choice.sentences import draw, examples, labelled_words, repeated

_DRAWS = 10
_LEAST_COUNT = 3
# How far each phrase reaches before and after its keyword, longest first.
_SPANS = ((1, 1), (0, 2), (2, 0), (0, 1), (1, 0), (0, 0))
_Phrase = tuple[int, tuple[str, ...]]  # the keyword's place, and the tokens


class WordList:
    """Phrases of up to three tokens, each with the gesture that it nearly always has, or with none.

    The longest listed phrase decides, so "left" can cue nothing while "your left" does. It has the
    product's rules for sentence ends, names and negation.
    """

    def __init__(self, lines: Sequence[str], least_share: float = 0.8) -> None:
        rng = random.Random(0)
        counts: dict[_Phrase, Counter[str]] = defaultdict(Counter)
        for line in repeated(lines, _DRAWS):
            for tokens, label in examples(labelled_words(draw(line, rng))):
                for phrase in _phrases(tokens):
                    counts[phrase][label] += 1
        self._labels = {
            phrase: label
            for phrase, seen in counts.items()
            for label, count in seen.most_common(1)
            if count >= max(_LEAST_COUNT, least_share * seen.total())
        }

    def choose(self, words: Sequence[str]) -> list[Choice]:
        choices = []
        for word, tokens, in_name in contexts(words):
            phrase = next((p for p in _phrases(tokens) if p in self._labels), None)
            if phrase and self._labels[phrase] and not in_name:
                start = CENTRE - phrase[0]
                if not negated(tokens[:start]):
                    choices.append(Choice(word, self._labels[phrase], 1.0))
        return choices


def _phrases(tokens: list[str]) -> list[_Phrase]:
    tokens = [OUTSIDE if token in SENTENCE_ENDS else token for token in tokens]
    return [(back, tuple(tokens[CENTRE - back : CENTRE + on + 1])) for back, on in _SPANS]
