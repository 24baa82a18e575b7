from importlib.util import find_spec

import onnxruntime
import pytest
import torch

from cospeech.cli import main
from cospeech.errors import UserError
from cospeech.model.backends import open_backend
from cospeech.model.backends.base import example_feed, float_graph, relative_error
from cospeech.model.backends.cuda import PROVIDER, BoundSession
from cospeech.model.bundle import STUDENT_FP16
from cospeech.model.runtime import Model

USABLE = {
    "cpu": True,
    "torch": True,
    "cuda": PROVIDER in onnxruntime.get_available_providers() and torch.cuda.is_available(),
    "tensorrt": find_spec("tensorrt") and torch.cuda.is_available(),
}
SIZES = [(1, 120), (3, 9), (1, 120)]  # batch and frames; the last replays a captured shape


def opened(name, bundle, distilled):
    if not USABLE[name]:
        pytest.skip(f"needs a GPU with {name}")
    return open_backend(name, bundle, distilled, 1)


def assert_matches_the_cpu(run, bundle, tolerance):
    exact = open_backend("cpu", bundle, True, 1)
    feeds = [example_feed(bundle, True, *size) for size in SIZES]
    feeds[-1]["noise"] *= -1
    for feed, result in zip(feeds, list(map(run, feeds)), strict=True):
        assert relative_error(result, exact.run(feed)) < tolerance


@pytest.mark.parametrize("name", ["cuda", "tensorrt"])
def test_the_student_on_a_gpu(model, name):
    assert_matches_the_cpu(opened(name, model.bundle, True).run, model.bundle, 0.02)


def test_bound_buffers_are_refilled_for_each_run(model):
    session = onnxruntime.InferenceSession(float_graph(model.bundle, True))
    assert_matches_the_cpu(BoundSession(session, "cpu").run, model.bundle, 1e-5)


def test_the_float16_graph_keeps_the_motion(model):
    session = onnxruntime.InferenceSession(model.bundle.checked(STUDENT_FP16))
    assert_matches_the_cpu(lambda feed: session.run(None, feed)[0], model.bundle, 0.01)


@pytest.mark.parametrize("name", ["cpu-int8", "cuda", "tensorrt"])
def test_a_named_backend_never_falls_back(name):
    if USABLE.get(name):
        pytest.skip(f"{name} works here")
    with pytest.raises(UserError, match=r"install|driver|int8"):
        Model(backend=name)


def test_doctor_reports_every_backend(capsys):
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert "ok       backend auto: " in printed
    for name, usable in USABLE.items():
        assert f"{'ok     ' if usable else 'missing'}  backend {name}: " in printed
