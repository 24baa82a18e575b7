"""The demo's tour while no page is open to give it, so that other clients have motion to show."""

import itertools
import json
import logging
import time
from collections.abc import Callable

import numpy as np

from cospeech.assets import TOUR
from cospeech.audio.devices import play
from cospeech.audio.files import read_audio
from cospeech.errors import UserError
from cospeech_client import Client

_RATE = 48000  # the one that every output device takes
_LEAD_SECONDS = 0.4  # of silence before the character speaks, while the output device opens
_PAUSE_SECONDS = 3.0  # between tours
_POLL_SECONDS = 0.05

log = logging.getLogger(__name__)


def give_tours(client: Client, page_is_open: Callable[[], bool], aloud: bool) -> None:
    """Over and over. After a page has been open it is silent, so closing that starts no voice."""
    audio, turns = read_audio(TOUR, _RATE), json.loads(TOUR.with_suffix(".json").read_bytes())
    gaps = [after["start"] - turn["end"] for turn, after in itertools.pairwise(turns)]

    def wait_until(moment: float) -> bool:
        """False if a page opens first."""
        while not page_is_open() and (left := moment - time.perf_counter()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
        return not page_is_open()

    while True:
        for turn, gap in zip(turns, [*gaps, _PAUSE_SECONDS], strict=True):
            sound = audio[round(turn["start"] * _RATE) : round(turn["end"] * _RATE)]
            if speaks := turn["speaker"] == "character":
                client.say(np.zeros(round(_LEAD_SECONDS * _RATE)), _RATE, [])
                cue = client.say(sound, _RATE, turn["words"])
            else:
                client.hear(sound, _RATE)
            start = cue.play_at if speaks and cue else time.perf_counter()
            try:
                if aloud:
                    play(sound, _RATE, start, cancelled=page_is_open)
            except UserError as error:
                log.info("The demo is silent until its page is open: %s", error)
                aloud = False
            end = start + len(sound) / _RATE
            if wait_until(end) and not speaks:
                client.think()
            if not wait_until(end + gap - (0 if speaks else _LEAD_SECONDS)):
                break
        while page_is_open():
            aloud = False
            time.sleep(_POLL_SECONDS)
