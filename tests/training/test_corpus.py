import numpy as np
import pytest

from cospeech.pose import measures
from cospeech.speech.words import WORD_FRAMES
from cospeech_training.corpus import body, speech
from cospeech_training.corpus.choreography import Choreographer
from cospeech_training.corpus.library import (
    PAIRED_TAKES,
    Emblem,
    Library,
    cut_strokes,
    load_library,
)
from cospeech_training.data.accents import accents, loudness, speaking
from cospeech_training.evaluation import figures
from training.emblems import emblems_in
from training.tiny import motion_for


@pytest.fixture(scope="module")
def levels(voice):
    return loudness(speech.monologue([voice], 120, np.random.default_rng(0)))


def perform(library, levels, emblems=(), seed=0):
    choreographer, rng = Choreographer(library), np.random.default_rng(seed)
    speech = speaking(levels), accents(levels) - 1
    return body.to_motion(choreographer.perform(*speech, np.eye(3)[0], 1, list(emblems), rng))


def test_strokes_land_on_accents_over_planted_feet(model, voice, levels):
    poses = body.from_motion(motion_for(model, np.tile(voice, 6), 0))
    sway = np.zeros((90, *poses.shape[1:]), "f")
    sway[:, 0, 0] = 0.02 * np.sin(np.linspace(0, 2 * np.pi, 90))
    nod = Emblem(poses[:WORD_FRAMES], body.HEAD)
    library = Library(poses[0], {}, cut_strokes("own", poses), [sway], {"nod": nod})
    motion = perform(library, levels)
    assert figures.listening([(levels, motion)])["listening, standard deviations"] > 3
    assert np.ptp(motion.root[:, 0]) > 0.03
    assert measures.foot_speed(motion.positions()) < 0.3
    assert np.array_equal(perform(library, levels).rotations, motion.rotations)
    assert not np.array_equal(perform(library, levels, seed=1).rotations, motion.rotations)


def test_mirroring_swaps_the_hands(model, voice):
    motion = motion_for(model, voice, 0)
    mirrored = body.to_motion(body.mirrored(body.from_motion(motion)))
    wrists, swapped = (m.positions()[:, measures.WRISTS] for m in (motion, mirrored))
    assert np.allclose(swapped[:, ::-1] * [-1, 1, 1], wrists, atol=1e-4)


def test_the_real_library_gives_each_emblem(shared, levels):
    library = load_library(shared / "data")
    assert not any("0_3_3" in name for name in PAIRED_TAKES)
    for name in library.emblems:
        assert emblems_in(perform(library, levels[:300], [(100, name)])) == {name}
