"""What the Unity and Unreal clients send, and make of the answers, with a scripted engine."""

import time

import msgpack
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clients import peers
from clients.editors import UNITY, UNREAL, Editor, Puppet
from cospeech.pose.humanoid import HUMANOID
from cospeech_client import wire
from files import rigs
from files.sounds import voice

pytestmark = pytest.mark.parametrize("editor", [UNITY, UNREAL], ids=["unity", "unreal"])
SHOULDERS = ("leftUpperArm", "rightUpperArm")
TARGET = np.array([-1.3, 0.4, 2.1])  # to the character's right, low and in front


def humanoid_figure():
    points = HUMANOID.offsets.astype(float)
    for joint, parent in enumerate(HUMANOID.parents[1:], 1):
        points[joint] += points[parent]
    return rigs.Character(list(HUMANOID.joints), list(HUMANOID.parents), points)


def middle(figure, *joints):
    return figure.points[[figure.joints.index(joint) for joint in joints]].mean(0)


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.fixture
def engine():
    with peers.ScriptedEngine() as engine:
        yield engine


@pytest.fixture
def game(editor, engine, tmp_path):
    with Puppet(editor, humanoid_figure(), tmp_path).directing(engine.addresses) as game:
        engine.wait_for_listener()
        yield game


def next_request(game, engine):
    """The next request, which is the gesture `marker` if the game had nothing else to send."""
    game.do("gesture", "marker")
    request = engine.answer()
    return request.get("name", request["op"])


def test_a_long_clip_arrives_as_the_parts_of_one_mono_chunk(game, engine):
    mono, script = voice(13, 44100), "[wave] Grüß dich, 世界"
    utterance = game.say(mono[:, None] * (1.5, 0.5), 44100, script)
    parts = [engine.answer(), engine.answer(), engine.answer(delay=0)]
    pcm = np.frombuffer(b"".join(part.pop("pcm") for part in parts), "<i2")
    assert np.abs(pcm / 32767 - mono).max() < 1e-4
    assert [part.pop("part") for part in parts] == [0, 1, 2]
    common = {"op": "say", "agent": "default", "utterance": utterance, "rate": 44100}
    assert parts == [common | {"more": True, "text": script}, common | {"more": True}, common]
    assert game.next("play ").split()[0] == utterance


def test_a_short_clip_is_one_message_with_its_wild_samples_tamed(game, engine):
    game.say(np.array([0.5, np.nan, 3, -3]))
    request = engine.answer(delay=0)
    assert set(request) == {"op", "agent", "utterance", "part", "rate", "pcm"}
    assert np.frombuffer(request["pcm"], "<i2") == pytest.approx([16384, 0, 32767, -32767], abs=1)


def test_a_refused_part_ends_the_clip_unplayed(game, engine):
    utterance = game.say(voice(40))
    engine.answer()
    engine.answer(ok=False, error="too much is queued")
    assert game.until(f"event ended|{utterance}|failed") == ["error too much is queued"]
    assert next_request(game, engine) == "marker"


def test_an_empty_clip_fails_without_a_request(game, engine):
    utterance = game.say(np.zeros(0))
    assert "empty" in game.until(f"event ended|{utterance}|failed")[0]
    assert next_request(game, engine) == "marker"


def test_a_sound_waits_for_its_delay_and_for_the_pose_buffer(game, engine):
    game.say(voice(5))
    engine.request()
    replied = time.monotonic()
    engine.reply(delay=0.4)
    assert float(game.next("play ").split()[1]) >= replied + 0.45


def test_a_clip_with_no_time_yet_plays_when_it_starts(game, engine):
    utterance = game.say(voice(5))
    engine.answer(time=None, delay=None)
    engine.publish(type="started", utterance="another sender's")
    assert game.until("event started") == []
    engine.publish(type="started", utterance=utterance)
    assert game.next("play ").split()[0] == utterance


@pytest.mark.parametrize("cause", ["own interrupt", "another's interrupt", "removal"])
def test_dropped_clips_fall_silent_or_never_play(cause, game, engine):
    playing, waiting = game.say(voice(15)), game.say(voice(15))
    engine.answer(delay=0)
    engine.answer(delay=None)
    assert next_request(game, engine) == "marker"
    game.next("play ")
    if cause == "own interrupt":
        game.do("interrupt")
        assert engine.answer() == {"op": "interrupt", "agent": "default"}
    elif cause == "removal":
        engine.publish(type="removed")
    else:
        for utterance in (playing, waiting):
            engine.publish(type="ended", utterance=utterance, reason="interrupted")
    game.next("silence")
    engine.publish(type="started", utterance=waiting)
    assert not any(line.startswith("play") for line in game.until("event started"))


def test_a_clip_that_passed_during_a_pause_is_not_played_over_the_next(game, engine):
    game.say(voice(0.1))
    later = game.say(voice(15))
    game.do("gesture", "marker")
    game.do("pause")
    game.next("paused")
    engine.answer(delay=0)
    engine.answer(delay=0.1)
    engine.answer()
    time.sleep(0.5)
    game.do("resume")
    assert game.next("play ").split()[0] == later


def test_calls_return_while_the_engine_keeps_silent(game, engine):
    game.say(voice(1))
    engine.request()
    game.say(voice(1))
    engine.publish(type="word", text="still")
    assert game.next() == "event word|||still"
    game.do("stop")
    assert game.next() == "stopped"


def test_stopping_withdraws_the_speech_and_the_gaze(game, engine):
    game.do("look", 1, 2, 3)
    engine.answer()
    game.say(voice(15))
    while engine.answer(delay=0)["op"] != "say":
        pass
    game.do("stop")
    while engine.answer()["op"] != "interrupt":
        pass
    assert engine.answer() == {"op": "look", "agent": "default", "target": None}


def test_stopping_with_nothing_to_withdraw_leaves_other_senders_alone(game, engine):
    assert next_request(game, engine) == "marker"
    game.do("stop")
    game.next("stopped")
    assert not engine.router.poll(200)


def test_the_partners_audio_arrives_whole_as_mono(game, engine):
    mono = voice(7, 44100)
    game.hear(mono[:, None] * (1.5, 0.5), 44100)
    parts = [engine.answer(), engine.answer()]
    heard = np.frombuffer(b"".join(part.pop("pcm") for part in parts), "<i2")
    assert heard / 32767 == pytest.approx(mono, abs=1e-4)
    assert parts == [{"op": "hear", "agent": "default", "rate": 44100}] * 2


def test_the_partners_audio_does_not_pile_up_and_its_refusal_is_reported_once(game, engine):
    for _ in range(130):
        game.hear(voice(0.02))
    game.do("gesture", "marker")
    game.do("pause")
    game.next("paused")
    count = 0
    while engine.request()["op"] == "hear":
        engine.reply(ok=False, error="deaf")
        count += 1
    engine.reply(ok=False, error="done")
    game.do("look")
    assert count == 100
    assert game.until("error done") == ["error deaf"]


def test_an_accepted_posture_goes_along_and_stopping_withdraws_it_and_the_thought(game, engine):
    game.do("posture", "seated")
    assert engine.answer() == {"op": "posture", "agent": "default", "name": "seated"}
    game.do("posture", "lying")
    engine.answer(ok=False, error="no such posture")
    assert game.next() == "error no such posture"
    game.hear(voice(0.02))
    game.do("think")
    restore = {"posture": "seated"}
    assert engine.answer()["restore"] == restore
    assert engine.answer() == {"op": "think", "agent": "default", "restore": restore}
    game.do("stop")
    assert engine.answer()["op"] == "interrupt"
    assert engine.answer() == {"op": "posture", "agent": "default", "name": "standing"}


def test_a_gesture_needs_no_target_and_its_refusal_is_reported(game, engine):
    game.do("gesture", "Wave")
    request = engine.answer(ok=False, error="no such gesture")
    assert request == {"op": "gesture", "agent": "default", "name": "Wave"}
    assert game.next() == "error no such gesture"


def test_a_request_states_its_timeout_and_goes_again_when_asked(game, engine):
    game.do("gesture", "nod")
    first = engine.answer(ok=False, error="held up", retry=True)
    assert wire.timeout_in(engine.envelope[1:]) == 10
    assert engine.answer(ok=False, error="final") == first
    assert game.next() == "error final"


def sent_targets(editor, figure, point, engine, folder):
    """What `gesture` and `look` send for a point that is given in our axes, like the figure."""
    with Puppet(editor, figure, folder).directing(engine.addresses) as game:
        game.do("gesture", "point", *editor.axes @ point)
        game.do("look", *editor.axes @ point)
        return [np.array(engine.answer()["target"]) for _ in range(2)]


@pytest.mark.parametrize("turn", [(0, 0, 0), (0, 90, 0), (0, 180, 0), (-90, 0, 90)], ids=str)
def test_targets_allow_for_the_rigs_place_facing_and_size(turn, editor, engine, tmp_path):
    turned = editor.axes @ Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    figure, size, place = humanoid_figure(), 0.6, np.array([0.3, -0.9, 0.2])
    figure.points = size * figure.points + place
    editor = Editor(editor.probe, editor.name, turned)
    for target in sent_targets(editor, figure, size * TARGET + place, engine, tmp_path):
        assert target == pytest.approx(TARGET, abs=2e-3)


def test_aim_is_true_for_a_body_of_other_proportions(editor, engine, tmp_path):
    ours, figure = humanoid_figure(), rigs.character(a_pose=True)
    figure.points[:, 1] = np.interp(figure.points[:, 1], [0, 0.72, 1.5], [0, 0.25, 1.2])
    figure.points[figure.joints.index("head")] += 0, 0.2, 0.1
    pointed, looked = sent_targets(editor, figure, TARGET, engine, tmp_path)
    for target, joints in ((pointed, SHOULDERS), (looked, ["head"])):
        wanted = unit(TARGET - middle(figure, *joints))
        assert unit(target - middle(ours, *joints)) == pytest.approx(wanted, abs=1e-3)


def test_the_editors_own_right_is_the_characters_right(editor, game, engine):
    """Unity's characters face +Z with +X to their right. Unreal's meshes face +Y, with -X."""
    game.do("gesture", "point", *((1, 2, 3) if editor is UNITY else (-100, 300, 200)))
    assert engine.answer()["target"] == pytest.approx([-1, 2, 3], abs=2e-3)


def test_looks_do_not_pile_up_behind_a_slow_engine(editor, game, engine):
    game.do("look", *editor.axes @ TARGET)
    engine.request()
    for step in range(1, 51):
        game.do("look", *editor.axes @ (step, 1, 2))
    game.say(np.zeros(0))  # it returns once the game has had all the looks
    engine.reply()
    assert engine.answer()["target"] == pytest.approx([50, 1, 2], abs=0.02)
    game.do("look")
    while engine.answer()["target"] is not None:
        pass
    assert not engine.router.poll(1200)


def test_a_restarted_engine_gets_the_gaze_again_and_its_absence_is_reported_once(editor, tmp_path):
    addresses = peers.free_address(), peers.free_address()
    with Puppet(editor, humanoid_figure(), tmp_path).directing(addresses) as game:
        game.do("look", *editor.axes @ TARGET)
        game.next("error ")
        time.sleep(1.2)
        with peers.ScriptedEngine(addresses) as engine:
            engine.answer()
            engine.wait_for_listener()
            engine.publish(type="word")
            assert game.until("event word") == []
        with peers.ScriptedEngine(addresses) as engine:
            assert engine.answer()["target"] == pytest.approx(TARGET, abs=2e-3)


def test_the_first_request_after_a_restart_arrives(editor, tmp_path):
    addresses = peers.free_address(), peers.free_address()
    with Puppet(editor, humanoid_figure(), tmp_path).directing(addresses) as game:
        for _ in range(2):
            with peers.ScriptedEngine(addresses) as engine:
                game.do("gesture", "nod")
                engine.answer(ok=False, error="heard")
                assert game.next() == "error heard"


def test_unknown_events_and_fields_do_no_harm(game, engine):
    extras = {"list": [[[1.5, None]]], "map": {1: True}, "stamp": msgpack.Timestamp(1, 2)}
    extras["own"] = msgpack.ExtType(5, b"abc")
    engine.publish(type="sneeze", text=7, **extras)
    for broken in (b"", b"\x91" * 5000, msgpack.packb({"v": 2, "type": "ended"}), b"\x81\xa1v\1"):
        engine.stream.send_multipart([b"event/default/", broken])
    engine.publish(**extras, type="gesture", frame=9, text="wave")
    engine.publish(type="ended", utterance="u", reason="finished", text="")
    wanted = ["event sneeze|||", "event gesture|||wave", "event ended|u|finished|"]
    assert [game.next() for _ in wanted] == wanted


@pytest.mark.usefixtures("game")
def test_it_stays_subscribed_while_its_agent_does_not_exist(engine):
    """A client that reconnected could miss the agent's first events."""
    while engine.stream.poll(3500):
        assert engine.stream.recv()[0] == 1, "it unsubscribed"


def test_swapped_addresses_are_explained(editor, engine, tmp_path):
    puppet = Puppet(editor, humanoid_figure(), tmp_path)
    with puppet.directing(engine.addresses[::-1]) as game:
        game.do("interrupt")
        assert "other socket" in game.next("error ")
    with puppet.following(engine.addresses[1]) as probe:
        assert any("other socket" in status for status in probe.lines("stale "))
