import numpy as np
import pytest

from cospeech.speech import foresight
from cospeech.speech.features import first_sample, whole_frames
from cospeech.speech.hearing import ProsodyHearing, hear
from cospeech.speech.prosody import COLUMN, COMING, DICE, ProsodyExtractor, extract_together
from released.archive import unpacked
from released.signals import recording

HEARING = ProsodyHearing()


def live(audio, seed=0):
    return hear(HEARING, audio.astype("f"), seed=seed, sighted=False)


def beats(rows):
    return np.flatnonzero(rows[:, COLUMN["beat"]] == 1)


@pytest.fixture(scope="module")
def rows(voice):
    return live(voice)


def test_any_chunking_and_any_batch_give_the_same_rows(voice, rows):
    streams, parts, frame = [ProsodyExtractor(), ProsodyExtractor(5)], [], 0
    for count in [1, 2, 7, 1, 120, 3, 40] * 2:
        block = slice(first_sample(frame), first_sample(frame + count))
        parts.append(extract_together(streams, [voice[block], voice[::-1][block]], [frame] * 2)[0])
        frame += count
    assert np.allclose(np.concatenate(parts), rows[:frame], atol=1e-3)


def test_gain_changes_little(voice, rows):
    quiet = live(voice / 30)
    assert np.isin(beats(rows), beats(quiet)).mean() > 0.85
    assert np.abs(quiet - rows)[:, COLUMN["arousal"]].mean() < 0.03


def test_silence_has_no_beats_and_no_dice():
    rows = live(np.zeros(32000))
    assert not len(beats(rows))
    assert not rows[:, DICE].any()


def test_a_louder_syllable_has_more_stress(voice, rows):
    gained = []
    for beat in beats(rows)[2:14:2]:
        louder = voice[: first_sample(beat + 9)].copy()
        louder[first_sample(beat - 1) :] *= 2.5
        gained.append(live(louder)[-3, COLUMN["stress"]] - rows[beat + 6, COLUMN["stress"]])
    assert np.median(gained) > 0.15


def test_dice_change_only_at_beats_and_depend_on_the_seed_and_the_voice(voice, rows):
    changes = 1 + np.flatnonzero(np.diff(rows[:, DICE], axis=0).any(1))
    assert len(changes) > 10
    assert np.isin(changes, beats(rows)).all()
    higher = np.interp(np.arange(0, len(voice), 1.1), np.arange(len(voice)), voice)
    for other in (live(voice, seed=1), live(higher)):
        assert np.mean(other[30:500, DICE] == rows[30:500, DICE]) < 0.5


def test_foresight_announces_a_beat_with_its_dice_and_stress(voice, rows):
    ahead = hear(HEARING, voice)
    assert not rows[:, [COLUMN[name] for name in COMING]].any()
    late = beats(rows)[1:][np.diff(beats(rows)) > foresight.NOTICE + 1]
    assert len(late) > 5
    for beat in late:
        unaware, told = ahead[beat - foresight.NOTICE - 1], ahead[beat - foresight.NOTICE]
        assert unaware[COLUMN["countdown"]] == 0 < told[COLUMN["countdown"]]
        assert np.array_equal(told[DICE], rows[beat, DICE])
        assert told[COLUMN["next_stress"]] == pytest.approx(2 * rows[beat + 6, COLUMN["stress"]])


def test_foresight_reaches_exactly_as_far_as_it_says(voice):
    ahead = hear(HEARING, voice)
    for end in range(200, 260, 7):
        cut = hear(HEARING, voice[: first_sample(end)])
        assert np.allclose(cut[: -foresight.FRAMES], ahead[: end - foresight.FRAMES], atol=1e-4)


def test_audio_that_is_taken_back_leaves_no_choices_behind(voice, rows):
    extractor, kept = ProsodyExtractor(), beats(rows)[5] - 1
    extractor.extract(voice[: first_sample(kept + 25)], 0)
    HEARING.go_back(extractor, rows[kept])
    silence = np.zeros(first_sample(kept + 31) - first_sample(kept + 1), "f")
    after = extractor.extract(silence, kept + 1)
    assert len(after) == whole_frames(len(silence) + 1)
    assert (after[:, DICE] == rows[kept, DICE]).all()
    assert after[0, COLUMN["since_beat"]] == pytest.approx(
        rows[kept, COLUMN["since_beat"]] + 1 / 30
    )


def test_the_values_that_stored_models_depend_on_have_not_changed(tmp_path):
    """A change to these needs a new version of the hearing in `model/parts.py`."""
    audio = recording(np.load(unpacked(tmp_path) / "golden.npz")["pcm"])
    rows = hear(HEARING, audio, seed=1)
    assert beats(rows).tolist() == [17, 65, 152, 200]
    means = [
        0.293,
        0.474,
        0.33,
        1.116,
        0.127,
        0.433,
        -0.171,
        -0.04,
        0.052,
        0.038,
        1.0,
        0.726,
        0.296,
        0.092,
        0.035,
        0.018,
    ]
    assert rows[:, : DICE.start].mean(0) == pytest.approx(means, abs=0.003)
    assert (
        "".join("-0+"[round(2 * die) + 1] for die in rows[-1, DICE])
        == "0-+-+--++++-+000-++000+-++-+-0"
    )
