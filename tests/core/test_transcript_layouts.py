"""Transcripts as other programs write them, and the ones that could be read in two ways."""

import json
import pickle
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cospeech.errors import UserError
from cospeech.speech import transcripts
from cospeech.speech.words import plain_words

SAID = [("Good", 0.25, 0.5), ("day,", 0.5, 1.0), ("7", 1.0, 1.5), ("friends!", 1.5, 2.0)]
MILLISECONDS = [(text, round(1000 * start), round(1000 * end)) for text, start, end in SAID]
WORDS = [{"word": text, "start": start, "end": end} for text, start, end in SAID]


@pytest.fixture
def read(tmp_path):
    def read(name, text, encoding="utf-8", seconds=60, **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        words = transcripts.read_words(tmp_path / name, seconds, **options)
        return [(word.text, round(word.start, 6), round(word.end, 6)) for word in words]

    return read


def table(heading, row, said=SAID):
    return heading + "".join(
        "\n" + row.format(w=w, s=s, e=e, d=e - s, n=n) for n, (w, s, e) in enumerate(said)
    )


def lines(records, **options):
    return "\n".join(json.dumps(record, **options) for record in records)


def grid(tiers):
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = 9\n'
    text += f"tiers? <exists>\nsize = {len(tiers)}\nitem []:\n"
    for number, (name, said) in enumerate(tiers, 1):
        text += f'item [{number}]:\nclass = "IntervalTier"\nname = "{name}"\nxmin = 0\nxmax = 9\n'
        text += f"intervals: size = {len(said)}"
        text += table("", 'intervals [{n}]:\nxmin = {s}\nxmax = {e}\ntext = "{w}"', said) + "\n"
    return text


def srt(*cues):
    return "".join(
        f"{n}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n".replace(".", ",") + f"{text}\n\n"
        for n, (text, start, end) in enumerate(cues, 1)
    )


def characters(said):
    timed = [(c, start, end) for text, start, end in said for c in f"{text} "]
    keys = "characters", "character_start_times_seconds", "character_end_times_seconds"
    return dict(zip(keys, zip(*timed, strict=True), strict=True))


OTHER = [("x", 3, 4)]
LAYOUTS = {
    "whisper.tsv": table("start\tend\ttext", "{s}\t{e}\t{w}", MILLISECONDS),
    "edited.tsv": table("text\tend\tstart\tnote", "{w}\t{e}.0\t{s}.0\tx", MILLISECONDS),
    "whispercpp.csv": table("start,end,text", '{s},{e}," {w}"', MILLISECONDS),
    "units.csv": table("Word,Start (ms),endMs", '"{w}",{s},{e}', MILLISECONDS),
    "duration.csv": table("word,start_time,duration", '"{w}",{s},{d}'),
    "word_first.csv": table("", '"{w}",{s},{e}'),
    "word_first.txt": table("", "{w} {s} {e}"),
    "word_id.csv": table("word_id,start,end,word", '{n},{s},{e},"{w}"'),
    "transcript.csv": table("word_id,start,end,transcript", '{n},{s},{e},"{w}"'),
    "label.csv": table("start,end,label,text", '{s},{e},SPEAKER_00,"{w}"'),
    "exact.csv": table("start_frame,ending,start,end,word", '{n},9,{s},{e},"{w}"'),
    "loose.csv": table("word_start,word_end,word_text", '{s},{e},"{w}"'),
    "french.csv": table("start,end,speaker,mot", '{s},{e},Ann,"{w}"'),
    "mfa.csv": table("Begin,End,Label,Type,Speaker", '{s},{e},"{w}",words,a\n{s},{e},N,phones,a'),
    "praat.tsv": table("tmin\ttier\ttext\ttmax", "{s}\twords\t{w}\t{e}\n{s}\tphones\tN\t{e}"),
    "exact.TextGrid": grid([("word_pos", OTHER), ("words", SAID), ("keywords", OTHER)]),
    "loose.TextGrid": grid([("keywords", OTHER), ("Ann - words", SAID)]),
    "whisperx.json": json.dumps({"segments": [{"words": [*WORDS[:2], {"word": "7"}, WORDS[3]]}]}),
    "whisperx_ends.json": json.dumps(
        {
            "segments": [
                {"start": 0.25, "end": 2, "words": [{"word": "Good"}, WORDS[1]]},
                {"start": "1", "end": "2", "words": [{"word": "7"}, {"word": "friends!"}]},
            ]
        }
    ),
    "whispercpp.json": json.dumps(
        {
            "result": {"language": "en"},
            "transcription": [
                {"offsets": {"from": s, "to": e}, "text": f" {w}"} for w, s, e in MILLISECONDS
            ],
        }
    ),
    "transformers.json": json.dumps(
        {"chunks": [{"text": f" {w}", "timestamp": [s, e if e < 2 else None]} for w, s, e in SAID]}
    ),
    "vosk.json": lines(
        [{"result": WORDS[:1]}, {"partial": "da"}, {"text": ""}, {"result": WORDS[1:]}], indent=2
    ),
    "azure.json": json.dumps(
        [
            {"Text": w, "AudioOffset": s, "Duration": e - s}
            for w, s, e in [*MILLISECONDS[:3], ("friends", 1500, 2000), ("!", 2000, 2100)]
        ]
    ),
    "polly.marks": lines(
        {"time": time, "type": kind, "start": start, "end": start + len(value), "value": value}
        for time, kind, start, value in [
            (0, "sentence", 0, "Good day, 7 friends!"),
            (250, "word", 0, "Good"),
            (250, "viseme", 0, "k"),
            (500, "word", 5, "day"),
            (1000, "word", 10, "7"),
            (1500, "word", 12, "friends"),
        ]
    ),
    "elevenlabs.json": json.dumps({"audio_base64": "", "alignment": characters(SAID)}),
    "streamed.jsonl": lines({"alignment": part} for part in (characters(SAID), None)),
    "json.txt": json.dumps({"words": WORDS}),
    "subtitles.txt": srt(*SAID),
    "rolling.vtt": "WEBVTT\nKind: captions\n\n00:00.250 --> 00:01.000\n \n"
    "Good<00:00.500><c> day,</c>\n\n00:01.000 --> 00:01.000\nGood day,\n \n\n"
    "00:01.000 --> 00:02.000\nGood day,\n7<00:01.500><c> friends!</c>\n\n"
    "00:02.000 --> 00:02.010\n7 friends!\n \n",
    "scrolling.srt": srt(SAID[0], *((f"{a[0]}\n{b[0]}", *b[1:]) for a, b in pairwise(SAID))),
    "highlighted.srt": srt(
        *(("Good day, 7 friends!".replace(w, f"<u>{w}</u>"), s, e) for w, s, e in SAID)
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_words(read, name):
    assert read(name, LAYOUTS[name]) == SAID


@pytest.mark.parametrize(
    ("name", "text", "spoken"),
    [
        ("a.csv", "start,end,text\n0,3,Well, hi, all 1,000 of you", "Well, hi, all 1,000 of you"),
        ("a.csv", "text,start,end\nWell, hi,0,3", "Well, hi"),
        ("a.csv", "0,3,Well, hi", "Well, hi"),
        ("a.txt", "start end text\n0 3 I don't know", "I don't know"),
        ("a.tsv", '0\t3\tShe said "go"', 'She said "go"'),
        ("a.tsv", "start\tend\ttext\n0\t3\tseconds", "seconds"),
        ("a.tsv", "0\t3\t[wave]", "[wave]"),
        ("a.srt", srt(("[music]", 0, 3)), "[music]"),
        ("a.srt", srt(("{\\an8}1 < 2 &amp; <b>3</b> > 2", 0, 3)), "1 < 2 & 3 > 2"),
        ("a.srt", srt(("Hi.", 0, 3), ("", 3, 4))[2:], "Hi."),
        ("a.TextGrid", grid([("words", [("[wave] Hi.", 0, 3)])]), "[wave] Hi."),
        ("a.json", json.dumps(characters([("[crowd laughs]", 0, 3)])), "[crowd laughs]"),
    ],
)
def test_the_text_is_kept_whole(read, name, text, spoken):
    assert read(name, text) == [(spoken, 0, 3)]


def test_a_line_that_is_said_twice_is_kept_twice(read):
    cues = [("No!", 0, 1), ("No!", 1, 2), ("No!\nStop.", 2, 3), ("Why?", 3, 4)]
    assert [text for text, *_ in read("a.srt", srt(*cues))] == ["No!", "No!", "No! Stop.", "Why?"]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-16", "don\u2019t"),
        ("utf-16-be", "café"),
        ("cp1252", "café"),
        ("cp1252", "don\u2019t"),
        ("cp1251", "Привет, как дела сегодня"),
        ("cp932", "こんにちは、元気ですか"),
    ],
)
def test_other_encodings(read, encoding, text):
    assert read("a.srt", srt((text, 0, 1)), encoding) == [(text, 0, 1)]
    assert read("a.TextGrid", grid([("words", [(text, 0, 1)])]), encoding) == [(text, 0, 1)]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.text(st.characters(categories=["L", "So"]), min_size=1))
def test_utf8_is_never_taken_for_another_encoding(read, text):
    assert read("a.tsv", f"0\t1\t{text}\n") == [(text, 0, 1)]


def test_an_accent_far_into_a_long_file(read):
    assert read("a.tsv", f"0\t1\t{'la ' * 999}\n" * 99 + "1\t2\tcafé")[-1] == ("café", 1, 2)


@pytest.mark.parametrize(
    ("name", "text", "choices"),
    [
        ("a.TextGrid", grid([("A - words", OTHER), ("B - words", SAID)]), "A - words|B - words"),
        ("a.TextGrid", grid([("Ann", OTHER), ("Bo", SAID)]), "Ann|Bo"),
        (
            "a.csv",
            table("Begin,End,Label,Type,Speaker", '3,4,x,words,A\n{s},{e},"{w}",words,B'),
            "A - words|B - words",
        ),
        ("a.csv", table("start,end,text,word", '{s},{e},x,"{w}"'), "text|word"),
    ],
)
def test_two_readings_are_named_and_can_be_chosen(read, name, text, choices):
    first, second = choices.split("|")
    with pytest.raises(UserError, match=f"'{first}', '{second}'.*--tier"):
        read(name, text)
    assert read(name, text, tier=second) == SAID


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.TextGrid", grid([("words", OTHER), ("words", SAID)]), "2 of its tiers are named"),
        ("a.TextGrid", grid([("words", SAID)]).partition("intervals [3]")[0], "cut short"),
        ("a.csv", table("", '{n},{s},{e},"{w}"'), "add a heading row"),
        ("a.tsv", table("", "{s}\t{e}\tSPEAKER_00\t{w}"), "add a heading row"),
        ("a.csv", table("start,begin,end,word", '{s},{s},{e},"{w}"'), "'start', 'begin'"),
        ("a.csv", "start,end,text\n0,5,1,25,Hello", "decimal commas"),
        ("a.csv", '0,1,"Hello\n1,2,there\n', "never closed"),
        ("a.tsv", "start\tend\ttext\n0\t40\t[music]", "seconds or milliseconds"),
        ("a.srt", srt(*SAID).replace("00:00:01,500 -->", "00:01,500 -->"), "is not a cue"),
        ("a.json", '{"words": [{"word": "Hi"}]}', "with start and end"),
        ("a.json", '{"words": [', "not valid JSON"),
    ],
)
def test_a_doubtful_file_is_refused(read, name, text, message):
    with pytest.raises(UserError, match=message):
        read(name, text)


def test_a_tier_that_is_not_there(read):
    with pytest.raises(UserError, match=r"no tier 'Bo'.*\['words'\]"):
        read("a.TextGrid", grid([("words", SAID)]), tier="Bo")


def test_only_a_row_of_nothing_but_the_mark_is_laughter(read):
    rows = ["#", "###", "#1", "C#", "Yeah#.", "# la la #"]
    found = read("a.tsv", "".join(f"0\t1\t{text}\n" for text in rows))
    assert [text for text, *_ in found] == ["#", "#", "#1", "C#", "Yeah#.", "la la"]
    assert [plain_words(text) == ["haha"] for text in rows] == [True, True, *[False] * 4]
    assert plain_words("We are #1") == ["we", "are", "1"]
    assert read("a.srt", srt(("#", 0, 1), ("<i>##</i>", 1, 2))) == []
    assert read("a.TextGrid", grid([("words", [("#", 0, 1)])])) == []


@pytest.mark.parametrize(
    "script",
    [
        "[wave] Hello!\nIs it café time?\n",
        "1, 2, 3, go!",
        "1 2 3 testing",
        "3, 2, 1, lift off",
        "1,200,000 people came.",
        "3.5 million people live here.",
        "2019, 2020, those were the years.",
        "The score was 3 4",
        "Here is the plan.\n9:30 10:30 is for questions.\nThen we eat.",
        "1. Start here\n2. End with a word",
        "Start, stop, repeat.",
        "From start to end the text is plain",
        '"Well, he said\nand left',
        "42",
    ],
)
def test_a_script_comes_back_as_text(read, script):
    with pytest.raises(transcripts.NoTimes, match="no times") as caught:
        read("a.txt", script.replace("\n", "\r\n"), "utf-16")
    assert pickle.loads(pickle.dumps(caught.value)).text == script


@pytest.mark.parametrize(
    "text",
    [
        "0 1 Hello\n1 soon there",
        "0.5\tsoon\tHello",
        "0.5,1,Hello\noops\n2,3,there",
        "start,end,word\nnow,later,Hello",
        "0.5 1.2.3 Hello\n1.5 x there",
        "0:05 Hello\n0:07 there",
        "2.5 1.5 backwards",
        "Ann 0.5 1.5 Hello\nAnn 1.5 2.5 there",
        "Hello\t0\t1\nthere\t1\tsoon",
        "[00:00.000 --> 00:02.000] Hello",
    ],
)
def test_a_broken_table_is_no_script(read, text):
    with pytest.raises(UserError) as caught:
        read("a.txt", text)
    assert type(caught.value) is UserError
