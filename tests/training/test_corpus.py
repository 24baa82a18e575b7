import numpy as np
import pytest

from cospeech.gestures.standing import standing
from cospeech.pose import measures
from cospeech.speech.hearing import ProsodyHearing, hear
from cospeech.speech.prosody import COLUMN
from cospeech_training.corpus import body, speech
from cospeech_training.corpus.build import make_take
from cospeech_training.corpus.choreography import Choreographer
from cospeech_training.corpus.library import Library, Strokes, cut_strokes, load_library, texture
from cospeech_training.data.accents import accents, loudness, speaking
from cospeech_training.evaluation import kinematics, variety
from training.tiny import motion_for

NATURAL, CALM, LIVELY = np.eye(3)


@pytest.fixture(scope="module")
def audio(voice):
    return speech.monologue([voice], 90, np.random.default_rng(0))


@pytest.fixture(scope="module")
def choreographer(model, voice):
    """With the starter's own motion in place of motion capture."""
    poses = body.from_motion(motion_for(model, np.tile(voice, 2), 0))
    sway = np.zeros((180, *poses.shape[1:]), "f")
    sway[:, 0, 0] = 0.02 * np.sin(np.linspace(0, 4 * np.pi, 180))
    strokes = Strokes(*np.swapaxes(cut_strokes(poses), 0, 1))
    return Choreographer(Library(strokes, [texture(poses)], [sway]))


def perform(choreographer, heard, style=NATURAL, intensity=1, seed=0):
    poses = choreographer.perform(heard, style, intensity, np.random.default_rng(seed))
    return body.to_motion(poses)


def test_beats_fall_on_the_loudest_syllables(audio):
    levels = loudness(audio)
    near = np.abs(np.arange(len(levels))[:, None] - accents(levels)).min(1) <= 2
    beats = hear(ProsodyHearing(), audio)[:, COLUMN["beat"]] == 1
    assert near[beats].mean() > 1.7 * near[speaking(levels)].mean()


@pytest.mark.parametrize("sighted", [True, False])
def test_the_hips_sway_over_planted_feet_and_the_hands_stay_outside(choreographer, audio, sighted):
    motion = perform(choreographer, hear(ProsodyHearing(), audio, sighted=sighted))
    assert np.ptp(motion.root[:, 0]) > 0.03
    assert measures.foot_speed(motion.positions()) < 0.3
    assert kinematics.hand_clearance(motion).min() > 1


def test_a_foreseen_stroke_ends_on_its_beat_and_a_live_one_starts_there(choreographer, audio):
    speeds = {}
    for sighted in (True, False):
        heard = hear(ProsodyHearing(), audio, sighted=sighted)
        beats = np.flatnonzero(heard[:-9, COLUMN["beat"]] == 1)[1:]
        speed = measures.speed(perform(choreographer, heard))
        speeds[sighted] = {lag: speed[beats + lag].mean() for lag in (-4, 0, 4)}
    assert speeds[True][-4] > 1.8 * speeds[True][0]
    assert speeds[False][4] > 1.8 * speeds[False][0]


def test_live_motion_owes_nothing_to_later_speech(choreographer, audio):
    """But for a beat's stress, which settles in the six frames after it."""
    heard = hear(ProsodyHearing(), audio, sighted=False)
    beat = np.flatnonzero(heard[:, COLUMN["beat"]] == 1)[30]
    other = heard.copy()
    other[beat:] = heard[::-1][: len(heard) - beat]
    wrists = [measures.wrist_paths(perform(choreographer, rows)) for rows in (heard, other)]
    apart = np.linalg.norm(wrists[0] - wrists[1], axis=-1).max(1)  # cm
    # The small motion is drawn anew, and accounts for a few centimetres.
    assert apart[:beat].max() < 8 < apart[beat:].max() / 3


def test_styles_and_intensity_set_the_pace(choreographer, audio):
    heard = hear(ProsodyHearing(), audio)
    calm, natural, lively, still = (
        measures.speed(perform(choreographer, heard, *look)).mean()
        for look in [(CALM, 1), (NATURAL, 1), (LIVELY, 1), (NATURAL, 0)]
    )
    assert still < 1 < calm < natural < lively
    assert lively > 2 * calm


def test_silence_is_the_rest_pose(choreographer):
    motion = perform(choreographer, hear(ProsodyHearing(), np.zeros(48000, "f")))
    assert np.abs(measures.wrist_paths(motion) - measures.wrist_paths(standing(1))).max() < 0.1


def test_a_take_depends_only_on_its_generator(choreographer, audio):
    first, again, other = (
        make_take(choreographer, audio[:160000], np.random.default_rng(seed)) for seed in (1, 1, 2)
    )
    assert np.array_equal(first.rows, again.rows)
    assert not np.array_equal(first.rows, other.rows)


def test_mirroring_swaps_the_hands(model, voice):
    motion = motion_for(model, voice, 0)
    mirrored = body.to_motion(body.mirrored(body.from_motion(motion)))
    wrists, swapped = (m.positions()[:, measures.WRISTS] for m in (motion, mirrored))
    assert np.allclose(swapped[:, ::-1] * [-1, 1, 1], wrists, atol=1e-4)


def test_the_real_library_gives_varied_hands(shared, audio):
    library = load_library(shared / "data")
    assert len(library.strokes.direction) > 200
    motion = perform(Choreographer(library), hear(ProsodyHearing(), audio))
    assert variety.hand_shapes([motion]) >= 9
    assert variety.one_armed([motion]) > 0.1
