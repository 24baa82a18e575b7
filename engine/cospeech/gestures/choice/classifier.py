"""The small network that reads a word in context. `cospeech_training.gesture_choice` trains it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from cospeech.gestures.choice.context import UNKNOWN
from cospeech.onnx_session import cpu_session

GRAPH = Path(__file__).with_name("classifier.onnx")
NUMBER = "twenty"  # stands for any number in digits, so that written and spoken ones read alike


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.ids = {token: number for number, token in enumerate(tokens)}

    def encode(self, contexts: Sequence[Sequence[str]]) -> np.ndarray:
        """The ids of the tokens, (contexts, WIDTH)."""
        ids, number, unknown = self.ids, self.ids[NUMBER], self.ids[UNKNOWN]
        rows = [
            [ids.get(token, number if token[-1].isdigit() else unknown) for token in tokens]
            for tokens in contexts
        ]
        return np.array(rows, np.int64)


class Classifier:
    def __init__(self, graph: Path) -> None:
        self._session = cpu_session(graph)
        lists = self._session.get_modelmeta().custom_metadata_map
        self.names = lists["names"].split()
        self.keywords = frozenset(lists["keywords"].split())  # the tokens that may carry a stroke
        self._vocabulary = Vocabulary(lists["vocabulary"].split())

    def probabilities(self, contexts: Sequence[Sequence[str]]) -> np.ndarray:
        """(contexts, names). What a row lacks of 1 is the probability of no gesture."""
        return self._session.run(None, {"tokens": self._vocabulary.encode(contexts)})[0]


@cache
def load_classifier(graph: Path = GRAPH) -> Classifier:
    """Every agent shares one, which holds no state."""
    return Classifier(graph)
