"""Give the words of a plain script their times in its audio."""

from cospeech.speech.alignment.aligner import Aligner
from cospeech.speech.alignment.whole import align

__all__ = ["Aligner", "align"]
