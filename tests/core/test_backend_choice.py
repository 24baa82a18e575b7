"""Choosing, checking and warming up a GPU backend, with stand-ins that compute on the CPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from cospeech import LIVE, WINDOW, Config, Engine, GestureStream, Model, UserError
from cospeech.assets import SAMPLE
from cospeech.cli import main
from cospeech.model import backends
from cospeech.model.backends.base import example_feed, float_graph, output_shape, shapes
from cospeech.model.backends.cpu import CpuBackend
from cospeech.model.backends.cuda import PROVIDER, BoundSession
from cospeech.perform.draft import fill_orders
from cospeech.perform.schedule import AHEAD, Schedule
from cospeech.speech.features import first_sample

ANY_PORT = {"publish": "tcp://127.0.0.1:*", "listen": "tcp://127.0.0.1:*"}


@pytest.fixture
def gpu(monkeypatch):
    """Stands in for the CUDA backend. `runs` has the shapes of each run."""

    class Gpu(CpuBackend):
        def __init__(self, bundle, distilled):
            super().__init__(bundle, distilled, 1)
            self.name = "cuda"

        def run(self, feed):
            Gpu.runs.append(shapes(feed))
            return Gpu.spoil(super().run(feed))

    Gpu.runs, Gpu.spoil = [], lambda output: output
    monkeypatch.setattr(backends, "CudaBackend", Gpu)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: [PROVIDER, "CPUExecutionProvider"]
    )
    return Gpu


@pytest.fixture
def timed(monkeypatch):
    """Makes the GPU win every timing, and lists the number of tokens in each step timed."""
    tokens = []

    def repeat(run, **_):
        tokens.append(output_shape(*run.args)[1])
        return [1 if run.func.__self__.name == "cuda" else 2]

    monkeypatch.setattr(backends.timeit, "repeat", repeat)
    return tokens


@pytest.mark.parametrize("garbage", [0, np.nan])
def test_auto_drops_a_backend_whose_graph_another_shape_corrupts(gpu, timed, garbage):
    assert Model().backend == "cuda"
    gpu.runs.clear()
    gpu.spoil = lambda output: (
        output * (garbage if gpu.runs[-1] == gpu.runs[0] and len(set(gpu.runs)) > 1 else 1)
    )
    assert Model().backend == "cpu"


@pytest.mark.parametrize(("mode", "tokens"), [("live", 1), ("window", 40)])
def test_auto_is_timed_on_the_step_that_the_mode_takes(gpu, timed, mode, tokens, tmp_path):
    with Engine(Config(source="none", mode=mode, recognition=False, max_hop=1, **ANY_PORT)):
        assert set(timed) == {tokens}
    timed.clear()
    words, output = str(SAMPLE.with_suffix(".tsv")), str(tmp_path / "out.npz")
    assert main(["generate", str(SAMPLE), "--words", words, "--mode", mode, "-o", output]) == 0
    assert set(timed) == {tokens}


def test_an_engine_meets_no_new_shape_after_it_has_started(gpu):
    settings = Config(source="none", mode="window", backend="cuda", recognition=False, **ANY_PORT)
    with Engine(settings):
        captured = set(gpu.runs)
    model = Model(backend="cuda")
    gpu.runs.clear()
    for batch in (1, 3, 8):
        streams = [GestureStream(model) for _ in range(batch)]
        for stream in streams:
            stream.push_audio(np.zeros(first_sample(150), np.float32))
        # After the first step, each of the others starts inside a token.
        for schedule in (LIVE, AHEAD, Schedule(settings.max_hop, settings.max_hop), WINDOW):
            for stream in streams:
                stream.schedule = schedule
            fill_orders([stream.order() for stream in streams])
    assert len(set(gpu.runs)) == 12
    assert set(gpu.runs) <= captured


def test_a_cpu_has_nothing_to_warm_up(model, monkeypatch):
    monkeypatch.setattr(CpuBackend, "run", lambda *_: pytest.fail("start-up would be slower"))
    model.warm_up([3, 120], range(1, 9))


def test_graphs_are_replayed_on_the_thread_that_captured_them(model):
    threads = set()

    class Session(onnxruntime.InferenceSession):
        def run_with_iobinding(self, *arguments):
            threads.add(threading.get_ident())
            super().run_with_iobinding(*arguments)

    bound = BoundSession(Session(float_graph(model.bundle, True)), "cpu")
    feed = example_feed(model.bundle, True, 1, 3)
    with ThreadPoolExecutor(1) as loop:
        np.testing.assert_array_equal(bound.run(feed), loop.submit(bound.run, feed).result())
    assert len(threads) == 1


@pytest.mark.parametrize("version", ["1.9.0", "1.29.0"])
def test_cuda_refuses_a_runtime_that_corrupts_its_graphs(monkeypatch, version):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [PROVIDER])
    monkeypatch.setattr(onnxruntime, "__version__", version)
    with pytest.raises(UserError, match=rf"{version} .*onnxruntime-gpu\[cuda,cudnn\]>=1.30"):
        Model(backend="cuda")
