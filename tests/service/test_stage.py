"""The scheduler, on a made-up clock, so that its times can be checked exactly."""

import copy
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cospeech import LIVE, WINDOW, GestureStream, UserError, read_audio
from cospeech.assets import SAMPLE
from cospeech_client.wire import to_int16
from service.harness import RATE, arm_speed, assert_unbroken, largest_arm_step, rotations
from service.simulation import Simulation

FRAME = 1 / 30


def story(simulation):
    return [(e.type, e.utterance, e.reason) for e in simulation.events["default"]]


@pytest.mark.parametrize(
    ("mode", "schedule", "chunk"),
    [("live", LIVE, 160), ("live", LIVE, 4001), ("window", WINDOW, 777)],
)
def test_live_audio_gives_the_offline_poses(model, speech, mode, schedule, chunk):
    audio = speech[: (8 if mode == "window" else 2) * RATE]
    offline = GestureStream(model, schedule)
    offline.push_audio(audio / 32768)
    expected = offline.pull().rotations
    simulation = Simulation(model, mode=mode)
    simulation.speak_live(audio, chunk)
    simulation.run(9 if mode == "window" else 1)
    poses = simulation.poses["default"]
    assert len(poses) > len(expected) + 10, "it idles on after the audio"
    np.testing.assert_allclose(rotations(poses[: len(expected)]), expected, atol=1e-4)


@pytest.mark.parametrize(("hop", "limit"), [(1, 0.052), (3, 0.14)])
def test_live_poses_are_prompt_and_evenly_spaced(model, speech, hop, limit):
    simulation = Simulation(model, hop)
    simulation.speak_live(speech[: 3 * RATE])
    times = np.array(simulation.times["default"])
    oldest_arrival = (np.arange(len(times)) * RATE // 30 // 320 + 1) * 0.02
    assert (times - oldest_arrival)[30:].max() < limit
    np.testing.assert_allclose(np.diff(times[30:]), FRAME, atol=1e-3)


def test_a_change_of_hop_drops_no_audio_and_the_latency_follows_it(model, speech):
    simulation = Simulation(model)
    for hop, second in zip([1, 6, 1, 1], np.split(speech[: 4 * RATE], 4), strict=True):
        simulation.load.hop = hop
        simulation.speak_live(second)
        latency = simulation.status()["latency_ms"]
        assert 33 * (hop - 1) < latency < 33 * hop + 40
    assert simulation.stage.agents["default"].stream.samples == 4 * RATE


def test_window_mode_idles_without_a_gap_while_the_first_window_fills(model, speech):
    simulation = Simulation(model, mode="window")
    simulation.send("create")
    simulation.run(0.5)
    simulation.speak_live(speech[: 6 * RATE])
    simulation.run(6)
    assert np.diff(simulation.times["default"]).max() < 0.25
    assert_unbroken(simulation.poses["default"])


def test_audio_sent_all_at_once_is_played_in_full_at_real_speed(model, speech):
    simulation = Simulation(model)
    for chunk in np.split(speech[: 3 * RATE], 30):
        simulation.send("audio", chunk)
    simulation.run(2)
    assert len(simulation.poses["default"]) == pytest.approx(60, abs=2)
    assert simulation.status()["queued_seconds"] > 0.9


def test_the_backlog_of_a_stalled_sender_is_shed(model, speech, caplog):
    simulation = Simulation(model)
    simulation.speak_live(speech[:RATE])
    simulation.run(1)
    for chunk in np.split(speech[RATE : 2 * RATE], 50):
        simulation.send("audio", chunk)
    simulation.speak_live(speech[2 * RATE : 5 * RATE])
    status = simulation.status()
    assert status["latency_ms"] < 55
    assert status["frame"] == pytest.approx(5 * 30, abs=2)
    assert "skipping" in caplog.text


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_an_utterance_starts_at_once_and_on_its_cue(model, rate):
    speech = to_int16(read_audio(SAMPLE, rate)[:rate])
    simulation = Simulation(model)
    simulation.send("create")
    simulation.run(0.51)
    cue = simulation.send("say", speech[: rate // 10], rate=rate, utterance="a", last=False)
    assert 0 < cue["delay"] < 2 * FRAME
    simulation.send("say", speech[rate // 10 :], rate=rate, utterance="a", index=1)
    simulation.run(1.5)
    started, ended = simulation.events["default"]
    assert started.frame == round(cue["time"] * 30)
    assert simulation.times["default"][started.frame] == pytest.approx(
        cue["at"] + cue["delay"], abs=1e-3
    )
    assert (ended.frame - started.frame, ended.reason) == (30, "finished")


def test_an_utterance_is_heard_ahead(model, speech):
    def first_frames(tail):
        simulation = Simulation(model)
        simulation.send("say", np.concatenate([np.zeros(RATE // 5, np.int16), tail]))
        simulation.run(0.2)
        return rotations(simulation.poses["default"][:5])

    assert np.abs(first_frames(speech[:RATE]) - first_frames(0 * speech[:RATE])).max() > 1e-5


def test_utterances_queue_in_the_order_that_they_began(model, speech):
    simulation, half = Simulation(model), speech[: RATE // 2]
    simulation.send("say", half, utterance="a", last=False)
    assert simulation.send("say", half, utterance="b")["time"] is None
    assert simulation.send("say", half, utterance="a", index=1)["time"] == 0.5
    assert simulation.send("say", half, utterance="c")["time"] == 1.5
    simulation.run(2.2)
    assert [(e.type, e.utterance, e.frame) for e in simulation.events["default"]] == [
        *[("started", "a", 0), ("ended", "a", 30), ("started", "b", 30)],
        *[("ended", "b", 45), ("started", "c", 45), ("ended", "c", 60)],
    ]


def test_a_late_chunk_moves_its_cue_and_its_words(model, speech):
    simulation, half = Simulation(model, publish_words=True), speech[: RATE // 2]
    simulation.send("say", half, utterance="a", last=False, words=[])
    simulation.run(1)
    cue = simulation.send("say", half, utterance="a", index=1, words=[("late", 0.7, 0.9)])
    simulation.run(1)
    [word] = [event for event in simulation.events["default"] if event.type == "word"]
    assert cue["time"] == pytest.approx(1, abs=2 * FRAME)
    assert word.frame == round(30 * (cue["time"] + 0.2))


def test_words_cue_gestures_and_are_not_published_by_default(model, speech):
    def run(text):
        simulation = Simulation(model)
        simulation.send("say", speech[: 2 * RATE], words=[(text, 1.0, 1.4)])
        simulation.run(2)
        assert simulation.status()["words"] == text
        assert not simulation.happenings("word")
        return [(event.text, event.frame) for event in simulation.happenings("gesture")]

    assert run("Hello!") == [("wave", 30)]
    assert run("zzz") == []


def test_live_words_take_effect_at_the_next_frame(model, speech):
    def run(text):
        simulation = Simulation(model)
        simulation.speak_live(speech[: RATE // 2 + 320])
        simulation.send("words", text=text)
        simulation.speak_live(speech[RATE // 2 + 320 : RATE])
        return rotations(simulation.poses["default"])

    assert np.flatnonzero((run("Hello!") != run("zzz")).any((1, 2)))[0] == 15


def test_an_interrupt_drops_the_queue_and_eases_into_idle(model, speech):
    simulation = Simulation(model)
    simulation.send("say", speech[int(1.5 * RATE) :], utterance="a", last=False)
    simulation.send("say", speech, utterance="b")
    simulation.run(3)
    frame = simulation.send("interrupt")["frame"]
    with pytest.raises(UserError, match="has ended"):
        simulation.send("say", speech, utterance="a", index=1)
    simulation.run(4)
    poses = simulation.poses["default"]
    assert simulation.times["default"][frame] < 3 + 2 * FRAME
    assert story(simulation)[1:] == [("ended", name, "interrupted") for name in "ab"]
    assert largest_arm_step(poses) < 25
    assert arm_speed(poses[-30:]) < min(10, arm_speed(poses[30:frame]))


def test_style_changes_the_motion_without_a_jump(model, speech):
    def run(**look):
        simulation = Simulation(model)
        simulation.send("say", speech[2 * RATE : 5 * RATE])
        simulation.run(1.04)
        simulation.send("style", **look)
        simulation.run(1)
        return simulation.poses["default"]

    plain, lively = run(), run(style={model.bundle.speakers[-1]: 1}, intensity=2)
    np.testing.assert_array_equal(rotations(plain[:30]), rotations(lively[:30]))
    assert np.abs(rotations(plain) - rotations(lively)).max() > 1e-3
    assert largest_arm_step(lively[29:36]) < largest_arm_step(plain[29:36]) + 10


def test_motion_does_not_depend_on_who_else_is_in_the_batch(model, speech):
    def run(others):
        simulation = Simulation(model)
        for other in range(others):
            simulation.send("say", speech[(other + 2) * RATE :], agent=f"other{other}")
        simulation.send("say", speech, agent="me")
        simulation.run(1)
        return rotations(simulation.poses["me"])

    np.testing.assert_allclose(run(0), run(5), atol=1e-4)


def test_a_vanished_sender_gives_way_and_its_agent_is_forgotten(model, speech):
    simulation = Simulation(model, hop=6)
    simulation.send("create", agent="kept")
    simulation.send("say", speech[:RATE], utterance="a", last=False)
    simulation.send("say", speech[:RATE], utterance="b")
    simulation.run(7)
    assert story(simulation)[1:] == [
        *[("ended", "a", "abandoned"), ("started", "b", ""), ("ended", "b", "finished")]
    ]
    simulation.now += 600
    simulation.run(1)
    assert list(simulation.send("status")["agents"]) == ["kept"]
    assert story(simulation)[-1][0] == "removed"
    assert len(simulation.poses["kept"]) < 9 * 30, "lost time is not made up in a flood"


def test_limits_refuse_and_leave_nothing_behind(model, speech):
    simulation = Simulation(model, max_agents=2, max_queued_seconds=10)
    with pytest.raises(UserError, match="over 10 s"):
        simulation.send("say", speech, agent="greedy")
    with pytest.raises(UserError, match="far past the audio"):
        simulation.send("say", speech[:RATE], words=[("milliseconds", 100, 400)])
    with pytest.raises(UserError, match="choose from"):
        simulation.send("style", style="nobody")
    assert not simulation.send("status")["agents"]
    with pytest.raises(UserError, match="256 utterances"):
        for _ in range(300):
            simulation.send("say", speech[:320], agent="a")
    with pytest.raises(UserError, match="more words"):
        for _ in range(60):
            simulation.send("words", text="word " * 200, agent="b")
    with pytest.raises(UserError, match="max_agents"):
        simulation.send("create", agent="c")
    simulation.send("remove", agent="a")
    simulation.send("create", agent="c")


def test_a_pose_that_is_not_finite_is_never_published(model, speech, caplog):
    def sample(seed, speech, speaker, generators):  # fails for whoever turns the intensity up
        plans = model.sample(seed, speech, speaker, generators)
        plans[speaker[:, -1] > 0] = np.nan
        return plans

    faulty = copy.copy(model)
    faulty.sample = sample
    simulation = Simulation(faulty)
    for agent in ("default", "other"):
        simulation.send("say", speech, agent=agent)
    simulation.run(0.49)
    simulation.send("style", intensity=2)
    simulation.run(0.5)
    assert [len(poses) for poses in simulation.poses.values()] == [15, 30]
    for poses in simulation.poses.values():
        assert_unbroken(poses)
    assert story(simulation)[-1][0] == "removed"
    assert "not finite" in caplog.text
    faulty.sample = lambda *given: model.sample(*given) * np.nan
    with pytest.raises(UserError, match="not finite"):
        Simulation(faulty)


ACTIONS = st.one_of(
    st.tuples(st.just("wait"), st.floats(0, 0.3)),
    st.tuples(st.just("wait"), st.floats(3.2, 5)),  # long enough to doze
    st.tuples(st.just("hop"), st.integers(1, 6)),
    st.tuples(st.just("interrupt"), st.none()),
    st.tuples(st.just("gesture"), st.sampled_from(["wave", "nod"])),
    st.tuples(st.just("audio"), st.integers(0, 4000)),
    st.tuples(
        st.just("say"),
        st.tuples(st.integers(0, 4000), st.sampled_from("abc"), st.integers(0, 1), st.booleans()),
    ),
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None, phases=[Phase.generate])
@given(actions=st.lists(ACTIONS, min_size=5, max_size=25), mode=st.sampled_from(["live", "window"]))
def test_any_requests_leave_the_stream_whole_and_end_every_utterance(model, speech, actions, mode):
    simulation, begun = Simulation(model, mode=mode), []
    simulation.send("create")
    simulation.run(0.1)
    for op, value in [*actions, ("interrupt", None)]:
        with suppress(UserError):
            if op == "wait":
                simulation.run(value)
            elif op == "hop":
                simulation.load.hop = value
            elif op == "gesture":
                simulation.send(op, name=value)
            elif op == "say":
                count, name, index, last = value
                simulation.send(op, speech[:count], utterance=name, index=index, last=last)
                begun += [] if index else [name]
            else:
                simulation.send(op, None if value is None else speech[:value])
    simulation.load.hop = 6
    simulation.run(4.7 if mode == "window" else 0.7)
    poses = simulation.poses["default"]
    assert_unbroken(poses)
    assert len(poses) == pytest.approx(30 * simulation.now, abs=15)
    events = simulation.events.get("default", [])
    assert [event.utterance for event in events if event.type == "ended"] == begun
    assert not simulation.status()["utterances"]
