"""Words, gestures and promised times stay with their audio, whatever happens to it."""

import numpy as np
import psutil
import pytest

from cospeech import UserError
from cospeech.audio.resampler import Resampler
from cospeech.gestures.choice import Chooser
from cospeech.perform.timeline import Timeline
from service.harness import RATE, arm_speed, assert_unbroken, rotations
from service.simulation import Simulation

FRAME = 1 / 30


def test_an_abandoned_utterance_takes_its_words_with_it(model, speech):
    simulation = Simulation(model, publish_words=True)
    words = [("well", 0.1, 0.3), ("[wave] Goodbye!", 4.0, 4.5), ("[bow] Goodbye!", 9.0, 9.5)]
    simulation.send("say", speech[: RATE // 2], utterance="a", last=False, words=words)
    simulation.run(11)
    assert [event.reason for event in simulation.happenings("ended")] == ["abandoned"]
    assert [event.text for event in simulation.happenings("word")] == ["well"]
    assert not simulation.happenings("gesture")
    assert arm_speed(simulation.poses["default"][90:]) < 5


def test_words_sent_up_front_move_with_a_late_chunk(model, speech):
    simulation = Simulation(model, publish_words=True)
    words = [("first", 0.2, 0.4), ("[wave] second", 1.5, 1.9)]
    simulation.send("say", speech[: RATE // 2], utterance="a", last=False, words=words)
    simulation.run(3)
    cue = simulation.send("say", speech[RATE // 2 : 2 * RATE], utterance="a", index=1)
    simulation.run(2)
    first, second = simulation.happenings("word")
    [stroke] = simulation.happenings("gesture")
    assert first.frame == 6
    assert second.frame == stroke.frame == round(30 * cue["time"]) + 30
    assert simulation.published_at(stroke) == pytest.approx(cue["at"] + cue["delay"] + 1, abs=0.01)


def test_after_a_stall_the_motion_keeps_to_the_promised_times_and_says_so(model, speech):
    simulation = Simulation(model)
    words = [("[nod] skipped", 1.2, 1.4), ("[wave] kept", 5.0, 5.5)]
    first = simulation.send("say", speech[: 6 * RATE], words=words)
    second = simulation.send("say", speech[:RATE], utterance="b")
    simulation.run(0.3)
    simulation.now += 2.5
    third = simulation.send("say", speech[:RATE], utterance="c")
    simulation.run(6)
    assert_unbroken(simulation.poses["default"])
    [stalled] = simulation.happenings("stalled")
    assert stalled.seconds == pytest.approx(2.5, abs=FRAME)
    [stroke] = simulation.happenings("gesture")
    start = first["at"] + first["delay"]
    assert (stroke.text, simulation.published_at(stroke)) == (
        "wave",
        pytest.approx(start + 5, abs=FRAME),
    )
    promised = [cue["at"] + cue["delay"] for cue in (first, second, third)]
    started = [simulation.published_at(event) for event in simulation.happenings("started")]
    ended = [simulation.published_at(event) for event in simulation.happenings("ended")]
    assert started == pytest.approx(promised, abs=1.1 * FRAME)
    assert ended == pytest.approx([start + 6, start + 7, start + 8], abs=1.1 * FRAME)


def test_a_stall_longer_than_the_speech_ends_it(model, speech):
    simulation = Simulation(model)
    simulation.send("say", speech[: 2 * RATE])
    simulation.run(0.3)
    simulation.now += 5
    simulation.run(0.4)
    assert [event.reason for event in simulation.happenings("ended")] == ["finished"]


def test_a_gesture_that_was_under_way_does_not_outlive_a_stall(model, speech):
    simulation = Simulation(model)
    simulation.send("say", speech[: 2 * RATE], words=[("[wave] bye", 1.0, 1.3)])
    simulation.run(0.3)
    simulation.now += 5
    simulation.run(2)
    assert not simulation.happenings("gesture")


def test_a_stall_is_announced_though_an_interrupt_follows(model, speech):
    simulation = Simulation(model)
    simulation.send("say", speech[: 8 * RATE])
    simulation.run(0.495)
    simulation.now += 2.5
    simulation.post("say", speech[:RATE])
    simulation.post("interrupt")
    simulation.run(0.5)
    assert len(simulation.happenings("stalled")) == 1


@pytest.mark.parametrize("chunks", range(5))
def test_a_stall_in_live_audio_is_announced(model, speech, chunks):
    simulation = Simulation(model)
    simulation.speak_live(speech[: RATE // 4 + 320 * chunks])
    simulation.now += 3
    for chunk in np.split(speech[: 3 * RATE], 150):
        simulation.post("audio", chunk)
    simulation.run(0.3)
    assert simulation.happenings("stalled")


def test_a_stall_skips_a_window_that_was_already_made(model, speech):
    simulation = Simulation(model, mode="window")
    simulation.speak_live(speech[: 5 * RATE])
    cue = simulation.send("say", speech[:RATE])
    simulation.run(0.2)
    simulation.now += 3
    simulation.run(3)
    [started] = simulation.happenings("started")
    assert simulation.published_at(started) == pytest.approx(cue["at"] + cue["delay"], abs=0.1)


def test_live_words_stay_with_their_audio_in_window_mode(model, speech):
    simulation = Simulation(model, mode="window", publish_words=True)
    simulation.speak_live(speech[: 6 * RATE])
    simulation.send("words", text="hello")
    simulation.speak_live(speech[: 5 * RATE])
    assert [event.frame for event in simulation.happenings("word")] == [180]


@pytest.mark.parametrize("text", ["[wave] na mein Freund", "hello and welcome to the museum"])
def test_a_whole_phrase_of_live_words_cues_its_gesture(model, text):
    simulation = Simulation(model)
    simulation.send("create")
    simulation.run(2)
    simulation.send("words", text=text)
    simulation.run(1.5)
    assert simulation.happenings("gesture")


def test_no_word_follows_the_end_of_its_utterance(model, speech):
    simulation = Simulation(model, publish_words=True)
    simulation.send("say", speech[: RATE + 400], words=[("table", 1.1, 1.2)])
    simulation.run(1.5)
    assert [event.type for event in simulation.events["default"]] == ["started", "word", "ended"]


@pytest.fixture
def charged(model, monkeypatch):
    """A simulation that also charges for resampling and for reading words, as a slow core would."""
    simulation = Simulation(model, publish_words=True)
    convert, choose, announce = Resampler.convert, Chooser.choose, Timeline.announce

    def slow_convert(resampler, samples, last=False):
        simulation.now += 0.002 + len(samples) * 4e-8
        return convert(resampler, samples, last)

    def slow_choose(chooser, words, complete=True):
        simulation.now += 1e-4 * len(words)
        return choose(chooser, words, complete)

    def slow_announce(timeline, event):
        simulation.now += 1e-5
        announce(timeline, event)

    monkeypatch.setattr(Timeline, "announce", slow_announce)
    monkeypatch.setattr(Resampler, "convert", slow_convert)
    monkeypatch.setattr(Chooser, "choose", slow_choose)
    return simulation


def test_the_delay_counts_from_the_reply(charged, speech):
    charged.send("create")
    charged.run(0.5)
    cue = charged.send("say", np.resize(speech, 120 * 44100), rate=44100)
    charged.run(0.5)
    [started] = charged.happenings("started")
    assert charged.published_at(started) == pytest.approx(cue["at"] + cue["delay"], abs=0.008)


LARGE = np.zeros(2**23 - 500, np.int16)
ODD = {"op": "say", "samples": LARGE[:100], "rate": 383_999}
HEAVY = {
    "16 MB to say": [{"op": "say", "samples": LARGE, "rate": 44100}],
    "16 MB live": [{"op": "audio", "samples": LARGE, "rate": 44100}],
    "long words": [{"op": "say", "samples": LARGE[:RATE], "words": [("#" * 1000, 0, 1)] * 49}],
    "many words": [{"op": "say", "samples": LARGE[:RATE], "words": [("I " * 500, 0, 1)] * 49}],
    "words ahead of their audio": [
        *[
            {"op": "say", "samples": LARGE[:0], "utterance": "a", "index": index, "last": False}
            | {"words": [("a", 0.5, 0.6)] * 4999}
            for index in range(5)
        ],
        {"op": "say", "samples": LARGE[:RATE], "utterance": "a", "index": 5},
    ],
    "many behind one that is abandoned": [ODD | {"utterance": "a", "last": False}, *[ODD] * 255],
    "many utterances": [
        ODD | {"utterance": "a", "last": False},
        *[ODD] * 255,
        ODD | {"utterance": "a", "index": 1},
    ],
}


@pytest.mark.parametrize("requests", HEAVY.values(), ids=HEAVY)
def test_no_request_holds_up_another_agent(charged, speech, requests):
    charged.send("say", speech, agent="witness")
    charged.run(0.1)
    for request in requests:
        charged.send(**request)
    charged.run(6 if len(requests) == 256 else 1)
    assert np.diff(charged.times["witness"]).max() < 0.05
    assert charged.poses["default"]


def test_a_blocked_loop_shows_in_the_simulation(model, speech):
    simulation = Simulation(model)
    simulation.send("say", speech)
    simulation.run_cost = 0.08
    simulation.run(0.5)
    assert np.diff(simulation.times["default"]).max() > 0.08


def test_long_speech_is_converted_as_if_it_were_done_at_once(model, speech):
    audio = np.resize(speech, 10 * 44100)
    whole = Resampler(44100).convert(audio / np.float32(32768), last=True)
    sliced, reference = Simulation(model), Simulation(model)
    sliced.send("say", audio, rate=44100)
    reference.send("say", whole, format="float32")
    for simulation in (sliced, reference):
        simulation.run(3.5)
    np.testing.assert_allclose(
        *(rotations(each.poses["default"][:100]) for each in (sliced, reference)), atol=1e-4
    )


def test_open_utterances_take_little_memory(model):
    simulation = Simulation(model)
    simulation.send(**ODD)
    before = psutil.Process().memory_info().rss
    for number in range(250):
        simulation.send(**ODD, utterance=str(number), last=False)
    assert psutil.Process().memory_info().rss - before < 30e6


def test_a_refusal_changes_nothing(model, speech):
    simulation = Simulation(model)
    simulation.send("create")
    words = [("x" * 999, 0.0, 1.0)] * 40
    with pytest.raises(UserError, match="start at index 0"):
        simulation.send("say", speech, index=1, words=words, restore={"intensity": 0.2})
    assert simulation.status()["intensity"] is None
    simulation.send("say", speech, words=words)


def test_a_chunk_in_parts_is_queued_whole_or_not_at_all(model, speech):
    simulation, part = Simulation(model, max_queued_seconds=10), speech[: 4 * RATE]
    assert "time" not in simulation.send("say", part, utterance="a", more=True, part=0)
    simulation.run(0.2)
    assert not simulation.send("status")["agents"]
    assert simulation.send("say", part, utterance="a", part=1)["time"] == 0
    simulation.send("say", part, utterance="b", more=True)
    with pytest.raises(UserError, match="over 10 s"):
        simulation.send("say", part[:10], utterance="b")
    assert simulation.status()["utterances"] == ["a"]
    simulation.send("say", part[:10], utterance="c", more=True, part=0)
    simulation.run(6)
    with pytest.raises(UserError, match="from part 0"):
        simulation.send("say", part[:10], utterance="c", part=1)


def test_parts_are_held_only_for_as_many_agents_as_are_allowed(model, speech):
    simulation = Simulation(model, max_agents=2)
    for agent in "aab":
        simulation.send("say", speech[:RATE], agent=agent, more=True)
    with pytest.raises(UserError, match="max_agents"):
        simulation.send("say", speech[:RATE], agent="c", more=True)


class Seats:
    """Stands in for the recogniser, and notes whose audio it is offered."""

    state = "running"

    def __init__(self):
        self.heard = {}

    def hear(self, key, samples, end, useful_until):
        self.heard.setdefault(key, []).append(samples)

    def words(self):
        return ()


@pytest.mark.parametrize("mode", ["live", "window"])
def test_silent_microphones_are_kept_from_the_recogniser(model, speech, mode):
    simulation = Simulation(model, hop=6, mode=mode)
    seats = simulation.stage.listeners.recognition = Seats()
    hiss = np.random.default_rng(0).normal(0, 300, 3 * RATE).astype(np.int16)
    hum = (3000 * np.sin(np.arange(3 * RATE) * 2 * np.pi * 50 / RATE)).astype(np.int16)
    quiet_speech = np.concatenate([0 * hiss[:RATE], speech[: 2 * RATE] // 50]) + hiss // 100
    microphones = {"zero": 0 * hiss, "hiss": hiss, "hum": hum + hiss // 30, "talker": quiet_speech}
    for agent, samples in microphones.items():
        simulation.send("audio", samples, agent=agent)
    keys = {agent.tape.key: name for name, agent in simulation.stage.agents.items()}
    simulation.run(0.3 if mode == "live" else 0)
    simulation.run(4.8 if mode == "window" else 2.5)
    assert [keys[key] for key in seats.heard] == ["talker"]
    [heard] = seats.heard.values()
    assert (np.concatenate(heard) ** 2).sum() > 0.98 * ((quiet_speech / 32768) ** 2).sum()
