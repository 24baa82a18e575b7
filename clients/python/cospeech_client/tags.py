"""Tags such as `[wave]`, which cue a gesture, and their removal from text that is to be spoken."""

import re
import unicodedata

LONGEST_TAG = 80  # characters between the brackets
_OPENED = rf"\[([^\[\]]{{0,{LONGEST_TAG}}})"
# Group 1 is the inner text. A gesture's name cues it; anything else, such as [music], cues nothing.
TAG = re.compile(_OPENED + r"\]")
_UNFINISHED_TAG = re.compile(_OPENED + r"\Z")

_SPACES = " \t\u00a0\u3000"
_LINE_BREAKS = "\r\n"
# Marks that follow a word with no space between, in Latin, Arabic, Devanagari and East Asian text.
_PAUSE_MARKS = ".,;:!?\u2026\u060c\u061b\u061f\u0964\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f"
_CLOSING_MARKS = _PAUSE_MARKS + ")\u201d\u300d\uff09"
_OPENING_MARKS = "(\u00a1\u00bf\u300c\uff08"
# How Unicode's names begin for the characters of scripts that put no spaces between words.
_UNSPACED = (
    "CJK",
    "IDEOGRAPHIC",
    "FULLWIDTH",
    "HALFWIDTH",
    "HIRAGANA",
    "KATAKANA",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
)


def strip_tags(text: str) -> str:
    """The text without its tags or the spaces that they would leave over. The rest is unchanged."""
    stripper = TagStripper()
    return stripper.feed(text) + stripper.flush()


class TagStripper:
    """`strip_tags` for text that arrives in pieces, such as an LLM's reply on its way to a voice.

    Any chunking gives the same text. It holds back only trailing spaces and what follows an open
    bracket, up to `LONGEST_TAG` characters of each.
    """

    _tag, _unfinished_tag = TAG, _UNFINISHED_TAG

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._unfinished = ""  # from an open bracket that may yet close
        self._spaces = ""  # trailing spaces, which a tag may yet make needless
        self._last = "\n"  # the last character given out; a text starts as a line does
        self._after_tag = False  # whether only spaces have come since a tag

    def feed(self, chunk: str) -> str:
        """The text that is now known to be speech, which may be empty."""
        text = self._unfinished + chunk
        unfinished = self._unfinished_tag.search(text)
        self._unfinished = unfinished[0] if unfinished else ""
        return self._strip(text.removesuffix(self._unfinished))

    def _strip(self, text: str) -> str:
        first, *after_tags = self._tag.split(text)[::2]
        spoken = [self._pass_on(first)]
        for piece in after_tags:
            self._after_tag = True
            spoken.append(self._pass_on(piece))
        return "".join(spoken)

    def flush(self) -> str:
        """Ends the text, and gives what was held back. The stripper is then ready for another."""
        rest = self._strip(self._unfinished)
        if not self._after_tag:
            rest += self._spaces
        self._reset()
        return rest

    def _pass_on(self, piece: str) -> str:
        text = self._spaces + piece
        if self._after_tag:
            words = text.lstrip(_SPACES)
            if not words:
                self._spaces = text[:1]
                return ""
            text = _joint(self._last, words[0], had_space=words != text) + words
            self._after_tag = False
        end = max(len(text.rstrip(_SPACES)), len(text) - LONGEST_TAG)
        text, self._spaces = text[:end], text[end:]
        self._last = text[-1:] or self._last
        return text


def _joint(before: str, after: str, had_space: bool) -> str:
    """What takes the place of a tag between these two characters: one space, or nothing."""
    if before in _SPACES + _LINE_BREAKS + _OPENING_MARKS or after in _LINE_BREAKS + _CLOSING_MARKS:
        return ""
    if had_space:
        return " "
    # "Hello[wave]there" is two words, but only in a script that parts its words with spaces.
    ends_word = unicodedata.category(before)[0] in "LMN" or before in _PAUSE_MARKS
    unspaced = any(unicodedata.name(side, "").startswith(_UNSPACED) for side in (before, after))
    return " " if ends_word and after.isalnum() and not unspaced else ""
