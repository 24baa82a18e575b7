"""Stored models were trained on the values of release 0.1.0, so those must never change.

To change them on purpose, add a version of the hearing in `cospeech/model/parts.py`.
"""

from itertools import pairwise

import numpy as np
import pytest

from cospeech.model.bundle import Bundle
from cospeech.speech.features import FEATURES
from cospeech.speech.hearing import hear
from released.archive import unpacked
from released.signals import FRAMES, UNEVEN, WORDS, in_chunks, recording

CHUNKINGS = {
    "whole": [0, FRAMES],
    "frames": range(FRAMES + 1),
    "tokens": range(0, FRAMES + 1, 3),
    "uneven": UNEVEN,
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpacked(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module")
def golden(released):
    return dict(np.load(released / "golden.npz"))


@pytest.fixture(scope="module")
def causal(released):
    return Bundle(released / "starter" / "bundle").hearing


@pytest.fixture(scope="module")
def paper(released):
    return Bundle(released / "paper" / "bundle").hearing


def assert_same_causal(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-4)


def assert_same_paper(actual, expected):
    # These are stored in float16, which rounds by up to 5e-4 of a value.
    np.testing.assert_allclose(actual, expected.astype(np.float32), rtol=1e-3, atol=2e-3)


def test_the_recording_moves_every_feature(golden):
    assert (golden["causal"][:, : len(FEATURES)].std(0) > 0.1).all()
    assert golden["causal"][:, len(FEATURES) :].any(1).sum() > 100
    assert (golden["paper"].astype(np.float32).std(0) > 0).all()


def test_a_recording_is_heard_as_released(causal, golden):
    assert_same_causal(hear(causal, recording(golden["pcm"]), WORDS), golden["causal"])


@pytest.mark.parametrize("edges", CHUNKINGS.values(), ids=CHUNKINGS)
def test_causal_values_are_as_released_in_any_chunks(causal, golden, edges):
    track = causal.word_track()
    track.add(WORDS)
    words = np.concatenate([track.vectors(a, b - a) for a, b in pairwise(edges)])
    features = in_chunks(causal, recording(golden["pcm"]), edges)
    assert_same_causal(np.hstack([features, words]), golden["causal"])


def test_the_paper_hears_a_recording_as_released(paper, golden):
    assert_same_paper(hear(paper, recording(golden["pcm"]), WORDS), golden["paper"])


@pytest.mark.parametrize(
    ("edges", "name"),
    [([0, FRAMES], "paper"), ([0, 120, FRAMES], "paper"), (UNEVEN, "paper_uneven")],
)
def test_the_papers_values_are_as_released_in_chunks(paper, golden, edges, name):
    """They look ahead within a chunk, so uneven chunks have golden values of their own."""
    actual = in_chunks(paper, recording(golden["pcm"]), edges)
    assert_same_paper(actual, golden[name][:, : paper.feature_count])
