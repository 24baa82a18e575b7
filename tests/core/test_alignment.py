import shutil
import subprocess
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import cospeech
from cospeech import UserError, Word
from cospeech.speech.alignment import Aligner, align
from cospeech.speech.alignment.numbers import read_number
from cospeech.speech.transcripts import read_words

RATE = 16000
TRUTH = read_words(Path(cospeech.__file__).parent / "assets" / "demo.tsv")
SCRIPT = " ".join(word.text for word in TRUTH)
OTHER = (
    "The committee postponed its annual report until the auditors had finished checking every "
    "invoice from the northern warehouses, which took most of February and some of March."
)


def stream(text, audio, chunk=RATE // 2):
    aligner = Aligner()
    aligner.add_text(text)
    words = [w for at in range(0, len(audio), chunk) for w in aligner.push(audio[at : at + chunk])]
    return words + aligner.push(audio[:0], last=True)


both_ways = pytest.mark.parametrize("run", [align, stream])


def texts(words):
    return [word.text for word in words]


def errors(run, pieces, audio):
    """Pieces are text with its true start, or None. A tag before each marks where it was put."""
    words = run(" ".join(f"[{n}]{text}" for n, (text, _) in enumerate(pieces)), audio)
    assert all(a.start <= a.end <= b.start for a, b in pairwise(words))
    starts = {word.text: word.start for word in words}
    timed = [(n, start) for n, (_, start) in enumerate(pieces) if start is not None]
    return np.array([abs(starts.get(f"[{n}]", 1e6) - start) for n, start in timed])


def assert_on_target(missed_by):
    assert np.median(missed_by) <= 0.08
    assert np.mean(missed_by <= 0.2) >= 0.9


def timed(words):
    return [(word.text, word.start) for word in words]


@pytest.fixture
def speak(tmp_path):
    """Says phrases one by one and joins them with no pause, so that their starts are known."""
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")

    def speak(language, phrases):
        parts = []
        for phrase in phrases:
            subprocess.run(
                ["espeak-ng", "-v", language, "-w", tmp_path / "a.wav", phrase], check=True
            )
            audio = cospeech.read_audio(tmp_path / "a.wav")
            first, *_, last = np.flatnonzero(abs(audio) > 0.01)
            parts.append(audio[first:last])
        return np.concatenate(parts), np.cumsum([0, *map(len, parts[:-1])]) / RATE

    return speak


@both_ways
def test_real_speech_meets_the_target(run, shared):
    grids = sorted((shared / "data" / "beat2").glob("*.TextGrid"))
    assert len(grids) == 3
    for grid in grids:
        audio = cospeech.read_audio(grid.with_suffix(".wav"))
        assert_on_target(errors(run, timed(read_words(grid)), audio))


@both_ways
@pytest.mark.parametrize(("gain", "noise"), [(1, 0), (0.01, 0), (1, 0.01)])
def test_the_demo_is_aligned_whether_loud_quiet_or_noisy(run, voice, gain, noise):
    audio = gain * voice + np.random.default_rng(0).normal(0, noise, len(voice))
    assert_on_target(errors(run, timed(TRUTH), audio.astype(np.float32)))


@both_ways
def test_tags_and_lone_punctuation_stand_at_the_next_word(run, voice):
    words = run(
        "[wave]Hello!\n[door slams] [nod] Every — move[me] you see [bow]", voice[: 3 * RATE]
    )
    expected = "[wave]|Hello!|[door slams]|[nod]|Every|—|move|[me]|you|see|[bow]"
    assert texts(words) == expected.split("|")
    for tag, word in [(0, 1), (2, 4), (3, 4), (5, 6), (7, 8)]:
        assert words[tag].start == words[tag].end == words[word].start < words[word].end
    assert words[-1].start == words[-1].end == words[-2].end
    assert words[4].start == pytest.approx(1.65, abs=0.08)


def test_text_may_come_a_word_at_a_time_before_or_after_its_audio(voice):
    for delay in (-0.5, 1.0):
        aligner, words, done = Aligner(), [], 0
        for piece in TRUTH:
            until = max(round((piece.start + delay) * RATE), done)
            words += aligner.push(voice[done:until])
            aligner.add_text(piece.text)
            done = until
        words += aligner.push(voice[done:], last=True)
        assert texts(words) == SCRIPT.split()
        del words[texts(words).index("the")]  # The demo times "from the" as one.
        assert_on_target(
            np.array([abs(a.start - b.start) for a, b in zip(words, TRUTH, strict=True)])
        )


def test_a_piece_may_end_inside_brackets(voice):
    aligner = Aligner()
    aligner.add_text("Hello! [door")
    words = aligner.push(voice[:RATE])
    aligner.add_text(" slams] Every [move you see")
    words += aligner.push(voice[RATE : 3 * RATE], last=True)
    assert texts(words) == ["Hello!", "[door slams]", "Every", "[move", "you", "see"]


def test_words_come_soon_after_their_audio_and_never_before_it(voice):
    aligner, waits = Aligner(), []
    aligner.add_text(SCRIPT)
    for end in range(1600, len(voice), 1600):
        waits += [end / RATE - word.end for word in aligner.push(voice[end - 1600 : end])]
    assert len(waits) >= len(SCRIPT.split()) - 1
    assert min(waits) > 0
    assert np.median(waits) < 0.3
    assert max(waits) < 1


def test_the_last_word_of_a_sentence_does_not_wait_for_the_next_one(voice):
    aligner = Aligner()
    aligner.add_text(SCRIPT.replace("voice.", "[me]voice."))
    assert texts(aligner.push(voice[: round(6.95 * RATE)]))[-2:] == ["[me]", "voice."]


def test_a_price_read_in_an_unforeseen_way_starts_where_its_reading_does(speak):
    audio, starts = speak("en-us", ["the ticket costs", "dollar sign", "twenty five", "on Sundays"])
    [price] = [word for word in align("the ticket costs $25 on Sundays", audio) if "$" in word.text]
    assert price.start == pytest.approx(starts[1], abs=0.2)


def test_text_far_ahead_is_not_squeezed_into_the_audio(voice):
    words = stream(SCRIPT + " [bow]", voice[: round(7.3 * RATE)])
    assert " ".join(texts(words)) == SCRIPT[: SCRIPT.index(" Is it")]


@both_ways
def test_a_script_may_differ_a_little_from_the_speech(run, voice):
    pieces = timed(TRUTH)
    pieces[40:40] = [("really", None)]
    pieces[23] = ("emphasise", None)
    del pieces[8:10]
    assert_on_target(errors(run, pieces, voice))


@both_ways
def test_a_passage_may_be_missing_from_the_script_or_from_the_speech(run, voice):
    assert_on_target(errors(run, timed(TRUTH[:10] + TRUTH[32:]), voice))
    pieces = [*timed(TRUTH[:20]), (f"{OTHER} [wave] {OTHER}", None), *timed(TRUTH[20:])]
    assert_on_target(errors(run, pieces, voice))


def test_words_that_were_not_spoken_are_reported_and_cue_nothing(voice, caplog):
    words = align(SCRIPT.replace("No!", f"No! [wave] {OTHER}"), voice)
    assert texts(words) == SCRIPT.split()
    assert f"{len(OTHER.split())} words of the script were not found" in caplog.text


@both_ways
def test_numbers_abbreviations_and_unknown_words(run, speak):
    said = {
        "Dr. Okonkwo-Szymanski": "doctor Okonkwo Szymanski",
        "paid": "paid",
        "$1,250": "one thousand two hundred and fifty dollars",
        "in 1987": "in nineteen eighty seven",
        "for 3.5%": "for three point five percent",
        "of Zyxqualor": "of Zyxqualor",
        "on the 22nd": "on the twenty second",
        "at 9:05": "at nine oh five",
        "e.g. by HTTPS": "for example by H T T P S",
        "from a café": "from a cafe",
        "12 km": "twelve kilometers",
        "away.": "away",
    }
    audio, starts = speak("en-us", said.values())
    assert errors(run, list(zip(said, starts, strict=True)), audio).max() < 0.2


@pytest.mark.parametrize(
    ("number", "reading"),
    [
        ("0", "zero"),
        ("1905", "nineteen oh five"),
        ("2,000,017", "two million and seventeen"),
        ("40th", "fortieth"),
        ("101st", "one hundred first"),
        ("4.99", "four ninety nine"),
        ("911", "nine one one"),
    ],
)
def test_numbers_are_read_as_people_read_them(number, reading):
    assert reading in read_number(number)


LANGUAGES = {
    "de": "Guten Tag|und willkommen|im Museum.|Die Aufzüge|sind links,|gleich hinter|dem Eingang.",
    "es": "Buenos días|y bienvenidos.|Los ascensores|están|a la izquierda,|detrás de|la puerta 3.",
    "ru": "Добрый день,|наши лифты|находятся|слева,|сразу за|главным|входом.",
    "hi": "नमस्ते|आपका|स्वागत है।|लिफ्ट|मुख्य द्वार|के ठीक|पीछे है।",
    "ko": "안녕하세요,|박물관에|오신 것을|환영합니다.|엘리베이터는|왼쪽에|있습니다.",
    "cmn-latn-pinyin": "大家好。|欢迎来到|我们的|博物馆。|电梯在|你的左边|请跟我来。",
    "ja": "こんにちは、|はくぶつかんへ|ようこそ。|エレベーターは|ひだりがわの|うしろに|あります。",
}


@both_ways
@pytest.mark.parametrize("language", LANGUAGES)
def test_tags_find_their_place_in_other_languages(run, speak, language):
    phrases = LANGUAGES[language].split("|")
    audio, starts = speak(language, phrases)
    missed_by = errors(run, list(zip(phrases, starts, strict=True)), audio)
    assert np.median(missed_by) <= 0.08
    assert missed_by.max() < 0.4


def test_text_with_no_spaces_is_kept_whole_and_kanji_need_no_reading(speak):
    audio, starts = speak("ja", ["でんしゃは", "ひだりがわの", "いりぐちに", "あります"])
    text = "「電車は[left]左側の入口にあります。」"
    words = align(text, audio)
    assert "".join(texts(words)) == text
    assert words[texts(words).index("[left]")].start == pytest.approx(starts[1], abs=0.2)


@pytest.mark.parametrize("text", [OTHER, OTHER * 3, "Quarterly spreadsheets", LANGUAGES["ru"] * 6])
def test_the_script_of_other_audio_is_refused_in_a_file_and_harmless_in_a_stream(voice, text):
    with pytest.raises(UserError, match="does not match the speech"):
        align(text, voice)
    assert all(0 <= word.start <= word.end <= len(voice) / RATE for word in stream(text, voice))


@pytest.mark.parametrize("audio", [np.zeros(0), np.zeros(9), np.zeros(RATE), np.full(RATE, np.nan)])
def test_audio_with_no_speech(audio):
    with pytest.raises(UserError, match="does not match the speech"):
        align("Hello there", audio)
    assert texts(stream("Hello there", audio)) == ["Hello", "there"]
    assert align(" \n", audio) == []
    assert align("[wave]", audio) == [Word("[wave]", 0, 0)]


def test_odd_text_is_kept_as_it_is(voice):
    for odd in [
        "9" * 5000,
        "x" * 5000,
        "²½",
        "٣٤",
        "🙂",
        "\0",
        "[",
        "]",
        "$",
        "00",
        "'",
        "ー",
        "0th",
    ]:
        for text in (f"Hello! {odd} Every move you see", f"Привет {odd}"):
            assert texts(stream(text, voice[: 3 * RATE], 3 * RATE)) == text.split()


def test_a_long_script_neither_drifts_nor_fills_the_memory(voice):
    aligner, held = Aligner(), []
    aligner.add_text(" ".join([SCRIPT] * 130))  # an hour's worth
    aligner.push(voice)
    tracemalloc.start()
    for repeat in range(1, 3):
        [start] = [word.start for word in aligner.push(voice) if word.text == "avatar?"]
        assert start == pytest.approx(19.82 + repeat * len(voice) / RATE, abs=0.1)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held) < 3e6  # The scores of all the audio would be over 10 MB.
