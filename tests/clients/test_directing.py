"""The Unity and Unreal clients' requests and events, with the real engine."""

import time

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clients import peers
from clients.editors import UNITY, UNREAL, Puppet
from cospeech_client import Client, Subscriber
from files import rigs
from files.sounds import voice

pytestmark = pytest.mark.parametrize("editor", [UNITY, UNREAL], ids=["unity", "unreal"])


@pytest.fixture
def puppet(editor, tmp_path):
    return Puppet(editor, rigs.character(a_pose=True), tmp_path)


@pytest.fixture
def client(running_engine):
    with Client(running_engine[1], timeout=peers.TIMEOUT) as client:
        yield client


@pytest.fixture
def game(puppet, running_engine):
    with puppet.directing(running_engine) as game:
        yield game
        game.do("stop")
        game.next("stopped")


def queued_seconds(client):
    return client.status()["agents"]["default"]["queued_seconds"]


def test_clips_play_in_turn_and_the_game_hears_each_start_and_end(game):
    first, second = game.say(voice(1)), game.say(np.tile(voice(0.5, 44100)[:, None], 2), 44100)
    lines = game.until(f"event ended|{second}|finished")
    plays = [line.split()[1:] for line in lines if line.startswith("play")]
    assert [utterance for utterance, _ in plays] == [first, second]
    assert [line for line in lines if line.startswith("event")] == [
        f"event started|{first}||",
        f"event ended|{first}|finished|",
        f"event started|{second}||",
    ]


def test_long_clips_queue_whole_and_can_be_interrupted(game, client):
    first, second = game.say(voice(40)), game.say(voice(40))
    game.do("gesture", "no such gesture")
    game.next("error ")  # requests keep their order, so both clips are in
    assert 65 < queued_seconds(client) < 81
    game.do("interrupt")
    assert {game.next("event ended|") for _ in range(2)} == {
        f"{utterance}|interrupted|" for utterance in (first, second)
    }


def test_a_clip_over_the_limit_is_refused_and_leaves_nothing_queued(game, client):
    utterance = game.say(np.zeros(4000 * 301), 4000)
    (error,) = game.until(f"event ended|{utterance}|failed")
    assert "300" in error
    assert queued_seconds(client) == 0
    utterance = game.say(voice(0.2))
    assert game.next("event ended|") == f"{utterance}|finished|"


def test_the_engines_refusal_reaches_the_game(game):
    game.say(np.zeros(100), rate=3)
    assert "rate" in game.next("error ")


def test_a_clip_behind_another_senders_open_utterance_is_played(game, running_engine):
    with peers.requester(running_engine[1]) as request:
        chunk = {"op": "say", "utterance": "theirs", "rate": 16000, "pcm": bytes(3200)}
        assert request(chunk | {"last": False})["ok"]
        utterance = game.say(voice(1))
        game.do("gesture", "no such gesture")
        assert not any(line.startswith("play") for line in game.until("error "))
        assert request(chunk | {"index": 1})["ok"]
    assert game.next("play ").split()[0] == utterance


def test_a_game_that_stops_leaves_no_speech_for_the_next(puppet, running_engine, client):
    with puppet.directing(running_engine) as game:
        game.say(voice(200))
        game.next("play ")
        game.do("stop")
        game.next("stopped")
        deadline = time.monotonic() + peers.TIMEOUT
        while queued_seconds(client) > 1:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_new_agent_is_made_by_its_first_clip(puppet, running_engine):
    with puppet.directing(running_engine, "tour guide") as game:
        utterance = game.say(voice(0.3))
        assert game.next("event ended|") == f"{utterance}|finished|"
    with peers.requester(running_engine[1]) as request:
        assert request({"op": "remove", "agent": "tour guide"})["ok"]


def head_yaw(puppet, probe):
    """Degrees to its left that the character's own head is turned, as the median of a few poses."""
    puppet.shown(probe, 20)
    head = bone = puppet.figure.joints.index("head")
    turn = puppet.turns[head].inv()
    while bone >= 0:
        turn = Rotation.from_quat(puppet.rotations[:, bone]) * turn
        bone = puppet.figure.parents[bone]
    axes = puppet.editor.axes
    ahead = turn.apply(axes @ (0, 0, 1)) @ np.linalg.inv(axes).T
    return np.median(np.degrees(np.arctan2(ahead[:, 0], ahead[:, 2])))


def test_the_character_faces_its_target_and_then_ahead(game, puppet, running_engine):
    with puppet.following(running_engine[0]) as probe:
        for point, degrees in (((2, 1.3, 2), 45), ((-1.5, 1.3, 2.6), -30), (None, 0)):
            game.do("look", *(puppet.editor.axes @ point if point else ()))
            deadline = time.monotonic() + peers.TIMEOUT / 2
            while abs((yaw := head_yaw(puppet, probe)) - degrees) > 8:
                assert time.monotonic() < deadline, f"it faces {yaw}, not {degrees}"


def test_the_engine_takes_the_requests_of_a_conversation(game, client):
    game.do("posture", "seated")
    game.hear(voice(0.5, 48000), 48000)
    game.do("think")
    game.do("gesture", "no such gesture")
    assert "no such gesture" in game.next("error ")  # Requests keep their order, so none failed.
    status = client.status()["agents"]["default"]
    assert (status["posture"], status["thinking"]) == ("seated", True)


def test_the_game_fits_the_arms_to_its_rig_until_it_stops(puppet, running_engine, client):
    def wait_until(is_so):
        deadline = time.monotonic() + peers.TIMEOUT
        while not is_so():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def hands_apart():
        _, found = puppet.shown(probe, 10)
        return found["leftHand"][-1, 0] - found["rightHand"][-1, 0]

    with puppet.directing(running_engine) as game, puppet.following(running_engine[0]) as probe:
        game.do("body", 1)
        wait_until(lambda: client.status()["agents"]["default"]["body"])
        wait_until(lambda: hands_apart() < 0.55)
        game.do("body", 3)
        wait_until(lambda: hands_apart() > 0.7)
        game.do("body", 30)
        assert "width" in game.next("error ")
        game.do("stop")
        game.next("stopped")
        wait_until(lambda: not client.status()["agents"]["default"]["body"])


def test_a_body_makes_no_agent_and_needs_no_engine(puppet, running_engine, client):
    for addresses in (running_engine, (running_engine[0], peers.free_address())):
        with puppet.directing(addresses, "nobody") as game:
            game.do("body", 1)
            time.sleep(0.3)
            game.do("stop")
            assert not game.until("stopped")
    assert "nobody" not in client.status()["agents"]


def test_a_requested_gesture_reports_its_stroke(game):
    game.do("gesture", "shrug")
    assert game.next("event gesture|").endswith("|shrug")


def test_a_tag_in_the_script_of_a_long_clip_cues_its_gesture(game):
    game.say(voice(3, 96000), 96000, "[bow] La la la la.")
    assert game.next("event gesture|").endswith("|bow")


@pytest.mark.parametrize("point", [(2.5, 1.9, 2), (-3, 0.5, 1.5)], ids=["left", "right"])
def test_the_character_points_at_its_target(point, game, puppet, running_engine):
    with puppet.following(running_engine[0]) as probe:
        puppet.shown(probe, 1)
        game.do("gesture", "point", *puppet.editor.axes @ point)
        game.next("event gesture|")
        with Subscriber(running_engine[0]) as subscriber:
            stroke = subscriber.receive(peers.TIMEOUT).time
        misses, now = [], 0
        while now < stroke + 0.3:
            (now,), found = puppet.shown(probe, 1)
            for side in ("left", "right"):
                knuckle, tip = found[side + "IndexProximal"][0], found[side + "IndexDistal"][0]
                misses.append(Rotation.align_vectors(tip - knuckle, point - tip)[0].magnitude())
    assert np.degrees(min(misses)) < 8
