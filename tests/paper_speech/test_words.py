import numpy as np
import pytest

from cospeech.errors import UserError
from cospeech.speech.paper import PaperHearing, vectors
from cospeech.speech.words import Word
from cospeech_exporter import word_vectors
from cospeech_exporter.word_vectors import write_word_vectors
from paper_speech.stand_ins import WORDS


@pytest.fixture
def track(hearing_folder):
    return PaperHearing(hearing_folder).word_track()


@pytest.fixture
def spoken(hearing_folder):
    """Names each row: its word, ? for an unknown one, . for silence, and # for laughter."""
    lines = (hearing_folder.parent / "words.vec").read_text("utf-8").splitlines()[1:]
    table = np.array([line.split()[1:] for line in lines] + [[0] * 300], float)

    def name(row):
        (index,) = np.flatnonzero(np.abs(table - row[:300]).max(1) < 1e-3)
        assert not (row[301] and row[:301].any())
        return "." if row[301] else [*WORDS, "?"][index] + "#" * int(row[300])

    return lambda rows: " ".join(map(name, rows))


def word(text, start, end):
    return Word(text, (start + 0.5) / 30, (end + 0.5) / 30)


def test_words_keep_their_case_and_lose_their_punctuation(track, spoken):
    texts = ["Hello,", "hello", "don't", "don\u2019t", "café!", "zebra", "#", "yes#", "\ud800"]
    track.add([word(text, at, at + 1) for at, text in enumerate(texts)])
    rows = track.vectors(-2, 12)
    assert (rows.shape, rows.dtype) == ((12, 302), np.float32)
    assert spoken(rows) == ". . Hello hello dont dont café ? ?# yes# ? ."


def test_several_words_share_their_time(track, spoken):
    track.add([word("the big  world", 1, 8)])
    assert spoken(track.vectors(0, 9)) == ". the the big big world world world ."


def test_the_later_word_wins_whatever_the_order_of_arrival(track, spoken):
    track.add([word("no", 2, 3), word("yes", 0, 4)])
    assert spoken(track.vectors(1, 4)) == "yes no yes ."


def test_late_words_count_from_the_earliest_frame(track, spoken):
    track.add([word("no", 0, 2), word("yes", 2, 5)], earliest_frame=3)
    assert spoken(track.vectors(0, 6)) == ". . . yes yes ."


def test_recognised_words_lead_up_to_their_instant(track, spoken):
    track.add([word("big", 20, 20), word("world", 20, 20)])
    assert spoken(track.vectors(0, 21)).split() == [".", ".", *["big"] * 9, *["world"] * 9, "."]


def test_dropping_cuts_a_word_short(track, spoken):
    track.add([word("yes", 0, 4), word("no", 4, 6)])
    track.drop_from(2)
    assert spoken(track.vectors(0, 6)) == "yes yes . . . ."


def test_past_words_are_forgotten(track, spoken):
    track.add([word("yes", 0, 2), word("no", 2, 4)])
    track.vectors(3, 1)
    assert spoken(track.vectors(0, 4)) == ". . no no"


def test_a_table_converts_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(word_vectors, "_BATCH", 2)
    source = tmp_path / "odd.vec"
    source.write_bytes(b"5 2\r\n# 1 2\r\na 0 0 \n\xff 5 6 \na\xc2\xa0b 7 8 \na -3 4e-1")
    assert write_word_vectors(source, tmp_path) == 2
    found = list(map(vectors.open_table(tmp_path), ["#", "a\xa0b", "a", "b"]))
    np.testing.assert_allclose(found, [[1, 2], [7, 8], [-3, 0.4], [0, 0]], rtol=1e-3)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"PK\3\4",
        b"a 1 2\n",
        b"2 2\na 1 2\n",
        b"1 2\na 1 x\n",
        b"1 2\na 1 nan\n",
        b"1 2\na 1 2 3\n",
        b"9999999999 300\na 1\n",
        b"0 2\n",
    ],
)
@pytest.mark.parametrize("name", ["bad.vec", "bad.bin"])
def test_bad_vectors_are_the_users_mistake(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match="not a whole fastText"):
        write_word_vectors(tmp_path / name, tmp_path)


def test_a_bin_model_covers_unknown_words(tmp_path, encoder_folder):
    import fasttext

    from cospeech_exporter.hearing import write_hearing

    source = tmp_path / "words.bin"
    (tmp_path / "text").write_text("the hands wave while the speaker talks\n" * 200)
    # With fewer than ten threads, fastText leaves part of its matrix uninitialised.
    options = {"dim": 10, "bucket": 500, "epoch": 1, "thread": 10, "verbose": 0}
    model = fasttext.train_unsupervised(str(tmp_path / "text"), **options)
    model.save_model(str(source))
    write_hearing(tmp_path / "hearing", source, str(encoder_folder), int8=False)
    track = PaperHearing(tmp_path / "hearing").word_track()
    track.add([word("hands waving", 0, 2)])
    rows = track.vectors(0, 2)
    np.testing.assert_array_equal(rows[:, :-2], [model["hands"], model["waving"]])
    assert "waving" not in model.words and rows[1].any()

    source.write_bytes(source.read_bytes()[:10_000])
    with pytest.raises(UserError, match="not a whole fastText"):
        write_word_vectors(source, tmp_path)


def test_only_geneas_marks_set_the_laughter_flag(track):
    texts = ["#", "###", "Yeah#.", "#1", "C#", "# la #", "#tag"]
    track.add([word(text, at, at + 1) for at, text in enumerate(texts)])
    assert track.vectors(0, 7)[:, 300].tolist() == [1, 1, 1, 0, 0, 0, 0]
