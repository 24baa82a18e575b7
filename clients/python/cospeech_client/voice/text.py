"""Take the tags out of what an LLM writes, and put them back into what its voice says."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from cospeech_client.tags import LONGEST_TAG, TAG, TagStripper

_TAG_OR_LETTER = re.compile(rf"{TAG.pattern}|[^\W_]")
_FIRST_UNSPACED = "\u0e00"  # Most scripts from Thai on put no spaces between words.


class VoiceTagStripper(TagStripper):
    """It leaves alone the brackets that a voice pipeline has its own use for.

    Those are the tags named in `keep`, Pipecat's `[[laugh]]`, and Markdown's `[link](https://...)`.
    """

    # A closed tag is held back too, until it is known that no link's address follows.
    _unfinished_tag = re.compile(rf"\[{{1,2}}[^\[\]]{{0,{LONGEST_TAG}}}(?:\](?:\(h?t?t?)?)?\Z")

    def __init__(self, keep: Collection[str] = ()) -> None:
        super().__init__()
        names = [keep] if isinstance(keep, str) else keep
        kept = "".join(rf"(?!\[{re.escape(name.strip('[]'))}\])" for name in names)
        self._tag = re.compile(rf"(?<!\[){kept}{TAG.pattern}(?!\(http)", re.IGNORECASE)


class Script:
    """Text with tags, which is used up as the voice says it.

    A voice reports its words without the tags, and often with other spaces, case or punctuation.
    So they are compared by their letters and digits alone.
    """

    def __init__(self, text: str = "") -> None:
        self.rest = text  # what has not been said

    def take(self, spoken: str, reach: int | None = None) -> str | None:
        """`spoken` with its tags, and with those of any text that the voice passed over.

        None means that it does not start within `reach` letters.
        """
        wanted = list(_letters(spoken))
        if not wanted:
            return None
        have = list(islice(_letters(self.rest), None if reach is None else reach + len(wanted)))
        needle, haystack = _folded(spoken, wanted), _folded(self.rest, have)
        at = haystack.find(needle)
        while at > 0 and not _starts_word(self.rest, have[at]):
            at = haystack.find(needle, at + 1)
        if at < 0:
            return None
        start, end = have[at], have[at + len(wanted) - 1] + 1
        before, after = TAG.sub("", spoken[: wanted[0]]), TAG.sub("", spoken[wanted[-1] + 1 :])
        tagged = _tags(self.rest[:start]) + before + self.rest[start:end] + after
        self.rest = self.rest[end:]
        return tagged

    def take_next_tags(self) -> str:
        """The tags before the next word, or at the end."""
        end = next(_letters(self.rest), len(self.rest))
        tags, self.rest = _tags(self.rest[:end]), self.rest[end:]
        return tags

    def skip(self, letters: int) -> None:
        """Drop this many letters and the rest of their last word, with the tags among them."""
        positions = list(_letters(self.rest))
        for count in range(max(letters, 1), len(positions)):
            if _starts_word(self.rest, positions[count]):
                self.rest = self.rest[positions[count - 1] + 1 :]
                return
        self.rest = ""

    @property
    def has_words(self) -> bool:
        return next(_letters(self.rest), None) is not None

    @property
    def letters(self) -> int:
        return sum(1 for _ in _letters(self.rest))


def _letters(text: str) -> Iterator[int]:
    """The index of each letter or digit that is not in a tag."""
    return (found.start() for found in _TAG_OR_LETTER.finditer(text) if found[1] is None)


def _folded(text: str, positions: list[int]) -> str:
    return "".join(text[at].lower()[0] for at in positions)


def _starts_word(text: str, at: int) -> bool:
    return not text[at - 1].isalnum() or text[at] >= _FIRST_UNSPACED


def _tags(text: str) -> str:
    return "".join(f"{tag[0]} " for tag in TAG.finditer(text))
