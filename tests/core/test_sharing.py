"""Jobs that are shared out among helper processes."""

import logging
import os
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

from cospeech.files import written_whole
from cospeech.sharing import shared_out


@pytest.fixture(autouse=True)
def helpers_can_import_this_file(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))


def work(owner, folder, in_helper, job):
    """The owner's first job lasts until a helper has begun one, so that both take part."""
    begun = folder / "begun"
    if os.getpid() != owner:
        in_helper(begun, job)
    for _ in range(3000):
        if begun.exists():
            return job, os.getpid()
        time.sleep(0.01)
    raise TimeoutError("no helper began")


def run(folder, in_helper):
    return shared_out(partial(work, os.getpid(), folder, in_helper), range(6), helpers=1)


def talk(begun, job):
    print("a library's chatter", flush=True)
    logging.getLogger("cospeech").warning("Job %d is odd", job)
    begun.touch()


def crash(begun, job):
    begun.touch()
    os._exit(1)


def write_for_ever(begun, job):
    with written_whole(begun.with_name("output")) as scratch:
        scratch.touch()
        begun.touch()
        time.sleep(600)


def test_results_come_in_order_with_the_helpers_warnings(tmp_path, caplog):
    results = list(run(tmp_path, talk))
    helped = [job for job, process in results if process != os.getpid()]
    assert [job for job, _ in results] == list(range(6))
    assert helped and caplog.messages == [f"Job {job} is odd" for job in helped]


def test_the_job_of_a_helper_that_crashes_is_done_here(tmp_path):
    assert list(run(tmp_path, crash)) == [(job, os.getpid()) for job in range(6)]


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without letting it tidy up")
def test_stopping_early_leaves_no_helper_and_no_half_written_file(tmp_path):
    before = psutil.Process().children()
    with closing(run(tmp_path, write_for_ever)) as results:
        next(results)
    assert psutil.Process().children() == before
    assert [path.name for path in tmp_path.iterdir()] == ["begun"]
