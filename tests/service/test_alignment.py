import os
import subprocess
import sys
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import cospeech
from cospeech.service import alignment
from cospeech.service.alignment import Alignment
from cospeech.speech.transcripts import read_words
from service.harness import RATE, until

TRUTH = read_words(Path(cospeech.__file__).parent / "assets" / "demo.tsv")
SCRIPT = " ".join(word.text for word in TRUTH)


class Listener:
    """Collects what an `Alignment` gives."""

    def __init__(self, service):
        self.service, self.words, self.ended, self.order = service, defaultdict(list), [], []

    def poll(self):
        for key, words, last in self.service.words():
            assert key not in self.ended
            self.words[key] += words
            self.order.append(key)
            self.ended += [key] * last
        return self

    def wait_for(self, *keys):
        until(lambda: set(keys) <= set(self.poll().ended))

    def text(self, key):
        return " ".join(word.text for word in self.words[key])

    def start(self, key, text):
        [start] = [word.start for word in self.words[key] if word.text == text]
        return start


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr("cospeech.service.child._RESTART_SECONDS", 0.001)
    with closing(Alignment()) as service:
        yield service
    until(lambda: not children())


def children():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):  # It may die while it is being looked at.
            found += [child] if alignment.__name__ in child.cmdline() else []
    return found


def test_nothing_starts_or_loads_until_it_is_needed(service):
    assert not list(service.words())
    assert not children()
    service.warm_up()
    until(children)
    code = f"import sys, {alignment.__name__}; sys.exit('cospeech.speech.alignment' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ)


def test_utterances_take_turns_and_each_gets_its_own_words(service, voice):
    service.feed(0, SCRIPT[: SCRIPT.index(" Can it")], voice[: 18 * RATE], True)
    for key in range(1, 25):
        delayed = np.concatenate([np.zeros(key * RATE // 50), voice[:RATE]])
        service.feed(key, f"[{key}]Hello!", delayed, True)
    heard = Listener(service)
    heard.wait_for(*range(25))
    assert heard.ended[-1] == 0, "the long one holds nobody up"
    assert heard.start(0, "talking,") == pytest.approx(14.26, abs=0.1)
    for key in range(1, 25):
        assert heard.text(key) == f"[{key}] Hello!"
        assert heard.start(key, "Hello!") == pytest.approx(0.02 + key / 50, abs=0.08)


def test_words_come_before_the_end_and_text_may_come_in_pieces(service, voice):
    heard = Listener(service)
    service.feed(7, "Hello!", voice[:RATE], False)
    until(lambda: heard.poll().text(7) == "Hello!")
    service.feed(7, "Every move", voice[RATE : 2 * RATE], False)
    service.feed(7, "you see \ud83d", voice[2 * RATE : 3 * RATE], False)
    service.feed(7, "", voice[:0], True)
    heard.wait_for(7)
    assert heard.text(7) == "Hello! Every move you see ?"


def test_a_forgotten_utterance_gives_nothing_and_its_key_is_free(service, voice):
    heard = Listener(service)
    service.feed(1, SCRIPT, voice[: 10 * RATE], False)
    until(lambda: heard.poll().words[1])
    service.forget(1)
    heard = Listener(service)
    service.feed(1, "Goodbye!", voice[26 * RATE :], True)
    heard.wait_for(1)
    assert heard.text(1) == "Goodbye!"
    assert heard.start(1, "Goodbye!") == pytest.approx(0.62, abs=0.1)


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_an_utterance_carries_on_after_a_crash_or_a_hang(
    service, voice, fault, monkeypatch, caplog
):
    heard = Listener(service)
    service.feed(1, SCRIPT, voice[: 10 * RATE], False)
    until(lambda: heard.poll().text(1).endswith("No!"))
    with monkeypatch.context() as patch:
        patch.setattr(alignment, "_HUNG_SECONDS", 0.2)
        getattr(children()[0], fault)()
        service.feed(1, "", voice[10 * RATE : 11 * RATE], False)
        until(lambda: heard.poll() and "starting it again" in caplog.text)
    service.feed(1, "", voice[11 * RATE :], True)
    heard.wait_for(1)
    assert heard.text(1) == SCRIPT
    assert heard.start(1, "avatar?") == pytest.approx(19.82, abs=0.1)


def test_a_backlog_is_passed_over_and_the_later_words_keep_their_times(service, voice):
    service.feed(1, SCRIPT, voice, True)  # 8 s more than may wait
    heard = Listener(service)
    heard.wait_for(1)
    assert "Every" not in heard.text(1)
    assert heard.start(1, "avatar?") == pytest.approx(19.82, abs=0.1)


def test_utterances_beyond_the_limit_of_aligners_still_get_their_words(service, voice, monkeypatch):
    monkeypatch.setattr(alignment, "_MOST_ALIGNERS", 1)
    heard = Listener(service)
    for key in (1, 2):
        service.feed(key, "Hello! Every move you see", voice[:RATE], False)
        until(lambda key=key: heard.poll().words[key])
    service.feed(1, "", voice[RATE : 3 * RATE], True)
    heard.wait_for(1)
    assert heard.text(1) == "Hello! Every move you see"
    assert heard.start(1, "move") == pytest.approx(2.03, abs=0.1)


def test_utterances_still_end_when_the_child_cannot_start(service, voice, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    service.feed(1, "Hello!", voice[:RATE], True)
    heard = Listener(service)
    heard.wait_for(1)
    assert heard.words[1] == []
    assert "the aligner does not start" in caplog.text
