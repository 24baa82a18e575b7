"""An engine whose agents are shared among real processes."""

from contextlib import ExitStack

import msgpack
import psutil
import pytest
import zmq

from cospeech import Engine
from cospeech_client import Client, Refused
from cospeech_client.sockets import open_socket
from service.harness import PATIENCE, RATE, assert_unbroken, config, take, until

NAMES = [f"agent{number}" for number in range(8)]


def workers(parent=None):
    children = psutil.Process(parent).children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if "cospeech.service.worker" in child.cmdline()]


def client(engine, name="default"):
    return Client(engine.listen, name, timeout=PATIENCE)


def create(engine, names):
    for name in names:
        with client(engine, name) as each:
            each.create()
            each.status()  # This waits for a worker that is starting.


@pytest.fixture(scope="module")
def crowd():
    """Its last agent is in the worker."""
    with Engine(config(processes=2, max_agents=10), source="none") as engine:
        create(engine, NAMES)
        yield engine


def test_the_status_lists_every_process_s_agents(crowd):
    with client(crowd) as asking:
        status = asking.status()
    assert status["processes"] == 2
    assert sorted(status["agents"]) == NAMES


def test_an_agent_in_a_worker_talks_as_any_other(crowd, speech):
    events = []
    with client(crowd, NAMES[-1]) as talker, crowd.subscriber(NAMES[-1], events.append) as poses:
        take(poses, 1)
        assert poses.skeleton.face_names
        cue = talker.say(speech[: 2 * RATE], RATE, [("[bow]", 0.8, 0.8)])
        seen = []
        while len(events) < 3:
            seen += take(poses, 1)
        with pytest.raises(Refused, match="no gesture 'jig'"):
            talker.gesture("jig")
    assert_unbroken(seen)
    assert [event.type for event in events] == ["started", "gesture", "ended"]
    assert events[0].frame == pytest.approx(30 * cue.time, abs=1)


def test_a_new_agent_s_first_frames_arrive_and_the_limit_counts_all_processes(crowd):
    with ExitStack() as stack:
        for name in ("ninth", "tenth"):
            poses = stack.enter_context(crowd.subscriber(name))
            with crowd.subscriber(NAMES[0]) as known:  # By now, the new subscription is in.
                take(known, 3)
            create(crowd, [name])
            assert take(poses, 1)[0].frame == 0
        extra = stack.enter_context(client(crowd, "eleventh"))
        with pytest.raises(Refused, match="10 agents already"):
            extra.create()
        for name in ("ninth", "tenth"):
            stack.enter_context(client(crowd, name)).remove()
        extra.create()
        extra.remove()
        assert sorted(extra.status()["agents"]) == NAMES


def test_a_worker_answers_nobody_but_its_parent(crowd):
    [worker] = workers()
    ports = [each.laddr.port for each in worker.net_connections() if each.status == "LISTEN"]
    assert len(ports) == 2
    with open_socket(zmq.DEALER) as requests, open_socket(zmq.SUB) as poses:
        poses.subscribe(b"")
        for port in ports:
            requests.connect(f"tcp://127.0.0.1:{port}")
            poses.connect(f"tcp://127.0.0.1:{port}")
        for _ in ports:
            requests.send(msgpack.packb({"op": "status"}), zmq.NOBLOCK)
        assert not requests.poll(700) and not poses.poll(0)


def test_a_worker_that_dies_takes_only_its_own_agents(crowd):
    events = []
    with crowd.subscriber(NAMES[0]) as kept, crowd.subscriber(NAMES[-1], events.append) as lost:
        poses, _ = take(kept, 1), take(lost, 1)
        workers()[0].kill()
        until(lambda: lost.receive(0) is None and events)
        assert events[-1].type == "removed"
        create(crowd, NAMES[-2:])
        assert take(lost, 1)[0].frame == 0
        assert_unbroken(poses + take(kept, 30))
    assert len(workers()) == 1


def test_a_killed_engine_leaves_no_worker_and_no_keys(command, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with (tmp_path / "config.toml").open("a") as settings:
        settings.write("processes = 2\n")
    running = command("run", "--source", "none", TMPDIR=str(scratch))
    [worker] = until(lambda: workers(running.process.pid))
    assert list(scratch.glob("cospeech-*"))
    running.process.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert not list(scratch.glob("cospeech-*"))
