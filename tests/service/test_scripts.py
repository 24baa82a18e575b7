"""`say` with `text`, through a real engine and its aligner."""

import numpy as np
import pytest

from cospeech import Engine
from cospeech.assets import SAMPLE
from cospeech.speech.transcripts import read_words
from cospeech_client import Refused
from service.harness import RATE, config, take, until

WORDS = read_words(SAMPLE.with_suffix(".tsv"))
TAGGED = 14  # the word that gets a tag
TEXTS = [f"[bow] {word.text}" if n == TAGGED else word.text for n, word in enumerate(WORDS)]


@pytest.mark.parametrize("chunks", [1, 5])
def test_a_tag_in_the_text_lands_on_its_word(speech, chunks):
    events, settings = [], config(auto_gestures=False, publish_words=True)
    with (
        Engine(settings) as engine,
        engine.client() as client,
        engine.subscriber(on_event=events.append) as poses,
    ):
        client.say(speech[:RATE], RATE, text=WORDS[0].text)
        until(lambda: take(poses, 1) and any(event.type == "word" for event in events))
        client.interrupt()
        with client.utterance(RATE) as utterance:
            first, *rest = np.array_split(speech, chunks)
            cue = utterance.push(first, text=" ".join(TEXTS))
            for chunk in rest:
                utterance.push(chunk)
        until(lambda: take(poses, 1)[0].time > cue.time + WORDS[TAGGED].start + 1)
    [stroke] = [event for event in events if event.type == "gesture"]
    assert stroke.text == "bow"
    assert stroke.frame / 30 - cue.time == pytest.approx(WORDS[TAGGED].start, abs=0.15)
    spoken = [e.text for e in events if e.type == "word" and e.frame >= round(30 * cue.time)]
    assert spoken[:TAGGED] == " ".join(TEXTS).split()[:TAGGED]


def test_text_and_words_do_not_mix(engine, speech):
    with engine.client() as client:
        with pytest.raises(Refused, match="either words or text"):
            client.say(speech[:RATE], RATE, [("hi", 0, 1)], text="hi")
        with client.utterance(RATE) as utterance:
            utterance.push(speech[:RATE])
            with pytest.raises(Refused, match="first chunk"):
                utterance.push(speech[:RATE], text="hi")
