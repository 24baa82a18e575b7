import numpy as np
import pytest

from cospeech import GestureStream, Model
from cospeech.model import parts
from released.archive import unpacked
from released.signals import WORDS, recording


@pytest.mark.parametrize(
    ("recipe", "codec", "hearing"),
    [("starter", parts.SPLINE, parts.CAUSAL), ("paper", parts.JOINT_MATRICES, parts.PAPER)],
)
def test_a_released_bundle_moves_as_it_did(tmp_path, recipe, codec, hearing):
    released = unpacked(tmp_path)
    golden, model = np.load(released / "golden.npz"), Model(released / recipe / "bundle")
    assert model.bundle.stated["format"] == 1
    assert (model.bundle.manifest.codec, model.bundle.manifest.hearing) == (codec, hearing)
    stream = GestureStream(model, seed=1, native=True)
    stream.push_words(WORDS)
    stream.push_audio(recording(golden["pcm"]))
    expected = golden[f"{recipe}_rotations"]
    assert expected.std(0).max() > 0.005
    np.testing.assert_allclose(stream.pull().rotations[::30], expected, atol=2e-4)
