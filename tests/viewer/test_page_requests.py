"""The page's own requests, over a WebSocket with no browser."""

import numpy as np
import psutil
import pytest

from cospeech.formats.bvh_reader import read_bvh
from cospeech.formats.glb import read_glb
from cospeech.viewer.app import Viewer
from cospeech.web.page import jobs
from cospeech.web.page.clips import mannequin_glb
from files import rigs
from service.harness import RATE, free_address, write_wav
from web.visitors import Visitor


@pytest.fixture(scope="module")
def visitor(tmp_path_factory):
    pytest.importorskip("piper")
    voice = tmp_path_factory.mktemp("voice") / "damaged.onnx"
    for path in (voice, voice.with_suffix(".onnx.json")):
        path.write_text("cut short")
    with Viewer(free_address(), 0, voice=voice) as viewer, (visitor := Visitor(viewer)).socket:
        yield visitor


def rows(motion, frames):
    """As the page sends them."""
    flat = motion.rotations.reshape(len(motion), -1)
    return np.c_[frames, motion.root, flat].astype("<f4").tobytes()


def fetched(visitor):
    return b"".join(iter(lambda: visitor.ask("clip_file")["part"], b""))


def test_frames_that_a_slow_page_lost_are_filled_in(visitor, tmp_path):
    motion = rigs.wild_motion(3, spread=0.2)
    assert visitor.ask("clip", format="bvh", poses=rows(motion, [100, 101, 105]))["ok"]
    (tmp_path / "clip.bvh").write_bytes(fetched(visitor))
    hips = next(iter(rigs.bvh_positions(read_bvh(tmp_path / "clip.bvh")).values()))
    hips = hips * motion.root[0, 1] / hips[0, 1]  # in metres, whatever the file's unit
    expected = [motion.root[0], *np.linspace(*motion.root[1:], 5)]
    np.testing.assert_allclose(hips, expected, atol=1e-3)


def test_a_large_avatar_goes_up_and_comes_back_in_parts(visitor, tmp_path):
    (path := tmp_path / "large.glb").write_bytes(mannequin_glb())
    glb, motion = read_glb(path), rigs.wild_motion()
    glb.add_accessor(padding := np.arange(5_000_000, dtype="f4"))  # more than a message holds
    glb.write(path)
    avatar, half = path.read_bytes(), path.stat().st_size // 2
    poses = rows(motion, range(len(motion)))
    assert visitor.ask("clip", format="glb", poses=poses, avatar=avatar[:half], last=False)["ok"]
    assert visitor.ask("clip", format="glb", avatar=avatar[half:], first=False)["ok"]
    path.write_bytes(fetched(visitor))
    assert padding.tobytes() in path.read_bytes()
    assert rigs.worst_degrees(rigs.glb_positions(path), motion) < 2


@pytest.mark.parametrize(
    ("op", "fields", "cause"),
    [
        ("clip", {"format": "mp4"}, "bad request"),
        ("clip", {"format": "glb", "poses": b"odd"}, "not on this skeleton"),
        ("clip", {"format": "glb", "poses": rows(rigs.wild_motion(2), [5, 4])}, "in order"),
        ("clip", {"format": "glb", "poses": rows(rigs.wild_motion(2), [0, 1e9])}, "at most"),
        ("clip", {"format": "glb", "first": False}, "first part is missing"),
        ("clip", {"format": "bvh", "poses": rows(rigs.wild_motion(1), [0]), "avatar": b"?"}, "GLB"),
        ("clip_file", {}, "no clip"),
        ("speak", {"text": "x" * 501}, "bad request"),
        ("speak", {"text": "Hello"}, "damaged.onnx is damaged"),
        ("recording", {"playing": True}, "no recording"),
        ("model", {"name": "desk"}, "no model"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(visitor, op, fields, cause):
    assert cause in visitor.ask(op, **fields)["error"]


def test_the_work_is_done_in_other_processes_which_start_again_and_end_with_the_viewer():
    def workers():
        children = set(psutil.Process().children()) - earlier
        return [child for child in children if jobs.__name__ in child.cmdline()]

    earlier, poses = set(psutil.Process().children()), rows(rigs.wild_motion(1), [0])
    with Viewer(free_address(), 0) as viewer, (visitor := Visitor(viewer)).socket:
        assert "Wave" in visitor.ask("gestures")["descriptions"]["wave"]
        (worker,) = workers()
        worker.kill()
        # The request that meets the dying process may be refused, and the next one works.
        assert any(visitor.ask("clip", format="vrma", poses=poses)["ok"] for _ in range(2))
        assert workers() != [worker]
    assert workers() == []


def test_a_long_recording_comes_in_pieces_that_join_in_any_order(tmp_path):
    ramp = np.linspace(0, 30000, 70 * RATE).astype("<i2")
    path = str(write_wav(tmp_path / "ramp.wav", ramp))
    pieces = {index: jobs.recording(path, index) for index in (2, 0, 1, 3)}
    sound = np.frombuffer(b"".join(pieces[index]["pcm"] for index in range(4)), "<i2")
    assert pieces[3]["pcm"] == b"" and len(sound) == 70 * pieces[0]["rate"]
    np.testing.assert_allclose(sound[:-100], np.linspace(0, 30000, len(sound))[:-100], atol=3)
