import json

import pytest

from cospeech.errors import UserError
from cospeech.speech.transcripts import read_words
from cospeech.speech.words import Word

EXPECTED = [Word("Hello,", 0.5, 1.25), Word("I don't know.", 61.0, 62.5)]
SEGMENTS = [{"start": w.start, "end": w.end, "text": f" {w.text}"} for w in EXPECTED]
WORDS = [{"start": w.start, "end": w.end, "word": w.text} for w in EXPECTED]
INTERVALS = [(0, 0.5, ""), (0.5, 1.25, "Hello,"), (1.25, 61, ""), (61, 62.5, "I don't know.")]
LONG_GRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\nxmin = 0\nxmax = 62.5\ntiers? <exists>\n'
    'size = 2\nitem []:\nitem [1]:\nclass = "IntervalTier"\nname = "phones"\nxmin = 0\nxmax = 62.5'
    '\nintervals: size = 1\nintervals [1]:\nxmin = 0\nxmax = 62.5\ntext = "HH"\n'
    'item [2]:\nclass = "IntervalTier"\nname = "words"\nxmin = 0\nxmax = 62.5\n'
    "intervals: size = 4\n"
) + "".join(
    f'intervals [{n}]:\nxmin = {a}\nxmax = {b}\ntext = "{text}"\n'
    for n, (a, b, text) in enumerate(INTERVALS, 1)
)
SHORT_GRID = (
    '"ooTextFile"\n"TextGrid"\n0\n62.5\n<exists>\n1\n"IntervalTier"\n"me"\n0\n62.5\n4\n'
    + ("".join(f'{a}\n{b}\n"{text}"\n' for a, b, text in INTERVALS))
)
FORMS = {
    "genea.tsv": "0.5\t1.25\tHello,\n61\t62.5\tI don't know.\n",
    "header.tsv": "Start\tEnd\tWord\n\n0.5\t1.25\tHello,\n\t\t\n61\t62.5\tI don't know.\n",
    "spaces.txt": "0.5 1.25 Hello,\n61 62.5 I don't know.\n",
    "spaces.tsv": "0.5 1.25 Hello,\n61 62.5 I don't know.\n",
    "plain.csv": '0.5,1.25,"Hello,"\n61,62.5,I don\'t know.\n',
    "columns.csv": 'id,word,start,end,score\n1,"Hello,",0.5,1.25,9\n2,I don\'t know.,61,62.5,8\n',
    "european.csv": "My talk;;\nstart;end;word\n0,5;1,25;Hello,\n61;62,5;I don't know.\n",
    "breaks.csv": '0.5,1.25,"Hello,"\n61,62.5,"I\tdon\'t\nknow."\n',
    "unsorted.tsv": "61\t62.5\tI don't know.\n0.5\t1.25\tHello,\n",
    "long.TextGrid": LONG_GRID,
    "short.textgrid": SHORT_GRID,
    "segments.json": json.dumps({"text": "", "segments": SEGMENTS}),
    "words.json": json.dumps({"segments": [{"start": 0, "end": 63, "text": "", "words": WORDS}]}),
    "api.json": json.dumps({"words": WORDS}),
    "cues.srt": "1\n00:00:00,500 --> 00:00:01,250\n<i>Hello,</i>\n\n"
    "2\n00:01:01,000 --> 00:01:02,500\nI don't\nknow.\n",
    "cues.vtt": "WEBVTT\n\nNOTE a note\n\n00:00.500 --> 00:01.250 align:start\n<v Ann>Hello,\n\n"
    "01:01.000 --> 01:02.500\nI don&#39;t know.\n",
}


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_words(tmp_path, name, windows):
    path = tmp_path / name
    path.write_text(FORMS[name], *(("utf-8-sig", None, "\r\n") if windows else ("utf-8",)))
    assert read_words(path, 63) == EXPECTED


@pytest.mark.parametrize("name", ["a.tsv", "a.json", "a.srt", "a.TextGrid"])
def test_an_empty_file_means_no_words(tmp_path, name):
    (tmp_path / name).write_text("\n")
    assert read_words(tmp_path / name) == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", b"500\t1250\tHello\n", "times in seconds"),
        ("a.tsv", b"2\t1\tHello\n", "its start, then its end"),
        ("a.tsv", b"0\t1\tHello\n1\tsoon\tthere\n", "line 2"),
        ("a.txt", b"Hello there, how are you?\n", "no times"),
        ("a.csv", b"0.5,1.25\n", "no times with words"),
        ("a.csv", b"0,5,1,25,Hello\n", "line 1"),
        ("a.tsv", bytes(range(256)) * 4, "save it as UTF-8"),
        ("a.json", b'{"text": "Hello"}', "not Whisper's"),
        ("a.srt", b"1\nnow --> later\nHello\n", "write each cue"),
        ("a.TextGrid", SHORT_GRID[:-20].encode(), "cut short"),
    ],
)
def test_an_unclear_file_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_words(tmp_path / name, 63)


def test_real_transcripts(shared):
    grid = read_words(shared / "data/beat2/2_scott_0_1_1.TextGrid")
    table = read_words(shared / "data/genea/trn_2023_v0_057_main-agent.tsv")
    assert grid[:2] == [Word("the", 1.42, 1.52), Word("first", 1.52, 1.78)]
    assert table[4] == Word("there is", 6.05, 6.24)
