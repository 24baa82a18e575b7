"""Which words get a gesture: those in users' trigger phrases, then the classifier's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from cospeech.gestures.choice.classifier import load_classifier
from cospeech.gestures.choice.context import CENTRE, OUTSIDE, UNHEARD, Context, contexts
from cospeech.gestures.choice.triggers import Triggers

# The least confidence, by how many of the WORDS_AFTER are unheard. The very next word overturns the
# most, as in "of course not".
_LEAST_CONFIDENCE = (0.6, 0.8, 0.85, 0.9, 0.995)


class Choice(NamedTuple):
    index: int  # type: ignore[assignment]  # the word that the stroke lands on
    name: str
    confidence: float  # up to 1, which a trigger phrase has


class Chooser:
    """It holds no state between calls, and loads its weights at the first."""

    def __init__(self, names: Collection[str], triggers: Mapping[str, Sequence[str]] = {}) -> None:
        """Only `names` are chosen. `triggers` gives the phrases that cue any of them."""
        self._names = frozenset(names)
        self._triggers = Triggers({name: triggers[name] for name in triggers if name in names})

    def choose(self, words: Sequence[str], complete: bool = True) -> list[Choice]:
        """The confident choices, in order and at most one a word.

        `words` are as written, or in lower case with no punctuation, and hold no tags. A word's
        result depends only on the `WORDS_BEFORE` before it and the `WORDS_AFTER` after. Unless the
        words are `complete`, a choice that the coming ones are likely to overturn is held back.
        """
        choices, unclaimed = [], []
        for context in contexts(words, complete):
            claimed, name = self._triggers.read(context.tokens)
            if name:
                choices.append(Choice(context.word, name, 1.0))
            elif not claimed and not context.in_name:
                unclaimed.append(context)
        choices += self._classify(unclaimed)
        best = {choice.index: choice for choice in sorted(choices, key=lambda c: c.confidence)}
        return sorted(best.values())

    def _classify(self, unclaimed: list[Context]) -> Iterator[Choice]:
        classifier = load_classifier()
        keyed = [context for context in unclaimed if context.tokens[CENTRE] in classifier.keywords]
        if not keyed:
            return
        # An early choice must also stand if it turns out that nothing follows.
        early = [at for at, context in enumerate(keyed) if UNHEARD in context.tokens]
        ended = [[OUTSIDE if t == UNHEARD else t for t in keyed[at].tokens] for at in early]
        probabilities = classifier.probabilities([context.tokens for context in keyed] + ended)
        probabilities[early] = probabilities[early].clip(max=probabilities[len(keyed) :])
        for at, best in enumerate(probabilities[: len(keyed)].argmax(1)):
            name, confidence = classifier.names[best], float(probabilities[at, best])
            least = _LEAST_CONFIDENCE[keyed[at].tokens.count(UNHEARD)]
            if confidence >= least and name in self._names:
                yield Choice(keyed[at].word, name, confidence)
