import numpy as np
import pytest

from cospeech.audio.files import write_wav
from cospeech_training.data.recordings import find_recordings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("take.tsv", "0\tsoon\tHello\n"),
        ("take.tsv", "500\t900\tHello\n"),  # It ends long after the audio.
        ("take.csv", "frame,jawOpen\n0,0.5\n"),
        ("take.json", '{"camera": 2}'),
        ("take.tsv", ""),
    ],
)
def test_a_good_transcript_wins_over_an_unusable_one(tmp_path, name, text):
    write_wav(tmp_path / "take.wav", np.zeros(16000))
    (tmp_path / name).write_text(text)
    (tmp_path / "take.srt").write_text("1\n00:00:00,500 --> 00:00:00,900\nHello\n")
    (recording,) = find_recordings(tmp_path).recordings
    assert recording.words == tmp_path / "take.srt"
