"""OSC bundles that are sent again and again, with only their numbers changed."""

from collections.abc import Sequence

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

_DATAGRAM_BYTES = 1472  # what one Ethernet frame carries over UDP
_HEADER_BYTES = 16  # of a bundle
_WORD_BYTES = 4  # of a float, and of a message's length. OSC pads everything to whole words.

# An address, the arguments that never change, and how many floats follow those.
Message = tuple[str, Sequence[str | int | float], int]


class BundleTemplate:
    """The messages are encoded once, in bundles that each fit a datagram."""

    def __init__(self, messages: Sequence[Message]) -> None:
        bundles: list[OscBundleBuilder] = []
        blanks: list[int] = []
        end = limit = 0  # bytes from the start of the first bundle
        for address, constants, floats in messages:
            message = build_msg(address, [*constants, *[0.0] * floats])
            size = _WORD_BYTES + message.size
            if end + size > limit:
                bundles.append(OscBundleBuilder(IMMEDIATELY))
                end, limit = end + _HEADER_BYTES, end + _DATAGRAM_BYTES
            bundles[-1].add_content(message)
            end += size
            blanks += range(end // _WORD_BYTES - floats, end // _WORD_BYTES)
        datagrams = [bundle.build().dgram for bundle in bundles]
        self._words = np.frombuffer(bytearray().join(datagrams), ">f4")
        self._blanks = np.array(blanks)
        ends = np.cumsum([len(datagram) // _WORD_BYTES for datagram in datagrams])
        self._datagrams = np.split(self._words, ends[:-1])  # views of the words

    def filled(self, floats: np.ndarray) -> list[bytes]:
        """The datagrams, given every message's floats in order."""
        self._words[self._blanks] = floats
        return [datagram.tobytes() for datagram in self._datagrams]
