"""Read word times from tables, TextGrids, subtitles and the JSON of speech services."""

from cospeech.speech.transcripts.reading import SUFFIXES, NoTimes, read_words

__all__ = ["SUFFIXES", "NoTimes", "read_words"]
