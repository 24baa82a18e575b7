"""The automatic choice of gestures from English words."""

from cospeech.gestures.choice.chooser import Choice, Chooser
from cospeech.gestures.choice.context import WORDS_AFTER, WORDS_BEFORE

__all__ = ["WORDS_AFTER", "WORDS_BEFORE", "Choice", "Chooser"]
