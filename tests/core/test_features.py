import numpy as np
import pytest

from cospeech.speech.features import FEATURES, FeatureExtractor, first_sample
from cospeech.speech.words import WORD_FRAMES, Word, WordTable, WordTrack


def features(audio):
    return FeatureExtractor().extract(audio[: len(audio) // 1600 * 1600].astype(np.float32), 0)


def test_frame_by_frame_equals_all_at_once(voice):
    extractor = FeatureExtractor()
    frames = [extractor.extract(voice[first_sample(f) : first_sample(f + 1)], f) for f in range(90)]
    assert np.allclose(np.concatenate(frames), features(voice)[:90], atol=1e-4)


@pytest.mark.parametrize("change", [lambda a: a / 50, lambda a: a + 0.2, lambda a: -a])
def test_gain_and_offset_change_little(voice, change):
    plain, changed = features(voice)[30:], features(change(voice))[30:]
    assert np.abs(plain - changed).mean() < 0.02


def test_pitch_follows_a_rise():
    time = np.arange(32000) / 16000
    tone = np.sin(2 * np.pi * np.where(time < 1.5, 150, 200) * time) * (time % 0.3 < 0.22)
    pitch = features(tone)[:, FEATURES.index("pitch")]
    assert np.abs(pitch[15:44]).max() < 0.2
    assert pitch[47:51].min() > 0.5


def track():
    return WordTrack(WordTable(["a", "b"], {"no": [1, 0], "no idea": [0, 1]}))


def test_the_longest_phrase_wins_from_its_last_word():
    words = track()
    words.add([Word("No, idea!", 1, 2)])
    rows = words.vectors(0, 120)[:, :2]
    assert np.flatnonzero(rows[:, 0]).tolist() == list(range(30, 45))
    assert np.flatnonzero(rows[:, 1]).tolist() == list(range(45, 45 + WORD_FRAMES))


def test_a_late_word_starts_now_and_a_stale_one_never():
    late, stale = track(), track()
    late.add([Word("no", 1, 1.2)], earliest_frame=50)
    stale.add([Word("no", 1, 1.2)], earliest_frame=100)
    assert late.vectors(0, 200)[:, 0].argmax() == 50
    assert not stale.vectors(0, 200).any()
