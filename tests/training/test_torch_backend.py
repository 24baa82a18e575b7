import numpy as np
import pytest
import torch

from core.test_backends import SIZES, USABLE, opened
from cospeech.model.backends.base import example_feed, relative_error
from cospeech.model.runtime import Model
from cospeech_training.model.clip_model import TeacherStep
from cospeech_training.train.checkpoint import teacher_of_bundle


@pytest.mark.parametrize("name", USABLE)
def test_the_teacher_matches_pytorch(model, name):
    backend = opened(name, model.bundle, distilled=False)
    reference = TeacherStep(teacher_of_bundle(model.bundle.folder).model("teacher"))
    for scale, size in enumerate(SIZES, 1):
        feed = example_feed(model.bundle, False, *size)
        feed["seed"] *= scale
        with torch.no_grad():
            expected = reference(**{key: torch.from_numpy(array) for key, array in feed.items()})
        tolerance = 1e-5 if backend.name in ("cpu", "torch-cpu") else 5e-3  # GPUs use TF32
        assert relative_error(backend.run(feed), expected.numpy()) < tolerance


def test_sampling_in_torch_matches_onnx(model):
    feed = example_feed(model.bundle, True)
    conditions = feed["seed"], feed["speech"], feed["speaker"]
    in_torch, in_onnx = (
        Model(None, "ddpm", 10, backend=name).sample(*conditions, [np.random.default_rng(0)])
        for name in ("torch", "cpu")
    )
    assert relative_error(in_torch, in_onnx) < 5e-3
