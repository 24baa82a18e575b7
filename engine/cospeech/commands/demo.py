"""Watch the model gesture to a speech sample. Needs no microphone, GPU or network."""

import argparse
import logging
import time
from contextlib import suppress

from cospeech.assets import SAMPLE
from cospeech.choices import POSE_ADDRESS, VIEW_PORT
from cospeech.errors import UserError

_RATE = 48000  # the one that every output device takes
_LEAD_SECONDS = 0.5  # of silence, while the output device opens
_PAUSE_SECONDS = 3.0

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--publish", default=POSE_ADDRESS, metavar="ADDR", help="for poses")
    parser.add_argument("--port", type=int, default=VIEW_PORT, help="the viewer's")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from cospeech.audio.devices import play
    from cospeech.audio.files import read_audio
    from cospeech.config import Config
    from cospeech.service.engine import Engine
    from cospeech.speech.transcripts import read_words

    audio = read_audio(SAMPLE, _RATE)
    words = [(word.text, word.start, word.end) for word in read_words(SAMPLE.with_suffix(".tsv"))]
    config = Config(
        publish=arguments.publish,
        listen="tcp://127.0.0.1:*",
        view=True,
        view_port=arguments.port,
        recognition=False,
    )
    audible = True
    with suppress(KeyboardInterrupt), Engine(config) as engine, engine.client() as client:
        log.info("Open %s in a browser. Ctrl-C stops the demo.", engine.url)
        while True:
            client.say(np.zeros(round(_LEAD_SECONDS * _RATE)), _RATE, [])
            cue = client.say(audio, _RATE, words)
            assert cue, "whole utterances are never held back"
            try:
                if audible:
                    play(audio, _RATE, cue.play_at)
            except UserError as error:
                log.info("The demo is silent: %s", error)
                audible = False
            end = cue.play_at + len(audio) / _RATE
            time.sleep(max(end + _PAUSE_SECONDS - time.perf_counter(), 0))
