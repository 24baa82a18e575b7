import pytest
from hypothesis import given
from hypothesis import strategies as st

from cospeech_client import TAG, TagStripper, strip_tags
from cospeech_client.tags import LONGEST_TAG

EXAMPLES = [
    ("[wave] Hello there.", "Hello there."),
    ("It is on your [left] left.", "It is on your left."),
    ("It is on your [left]left.", "It is on your left."),
    ("Goodbye [wave]. Take care [bow]", "Goodbye. Take care"),
    ("Well [think] [door slams]  [music] no.", "Well no."),
    ("Hello[wave]there.[nod]Yes", "Hello there. Yes"),
    ('She said "[wave]hello" ([nod] twice [nod])', 'She said "hello" (twice)'),
    ("One [one]\n[two] Two\r\n\r\nThree", "One\nTwo\r\n\r\nThree"),
    ("[wave]你好。[left]电梯在[point]左边", "你好。电梯在左边"),
    ("こんにちは[bow]ありがとう [nod]。", "こんにちはありがとう。"),
    ("สวัสดี[wave]ครับ", "สวัสดีครับ"),
    ("नमस्ते[bow]दोस्त", "नमस्ते दोस्त"),
    ("مرحبا [wave] بك [музыка]", "مرحبا بك"),
    ("a [ b [wave] c ] d", "a [ b c ] d"),
    ("Cut off [wa", "Cut off [wa"),
    (" [music] ", ""),
]
texts = st.lists(
    st.sampled_from([*"[] \n.a好", "[wave]", "[door slams]", "x" * 79, " " * 79]), max_size=20
).map("".join)


def streamed(chunks):
    stripper = TagStripper()
    return "".join(map(stripper.feed, chunks)) + stripper.flush()


@pytest.mark.parametrize(("text", "spoken"), EXAMPLES)
def test_tags_go_and_spacing_is_tidy(text, spoken):
    assert strip_tags(text) == spoken
    assert streamed(text) == spoken  # a character at a time


def test_the_pattern_gives_the_inner_text():
    assert TAG.findall("[wave] Hi [door slams] [x" + "x" * LONGEST_TAG + "]") == [
        "wave",
        "door slams",
    ]


@given(texts, st.lists(st.integers(0, 300)))
def test_any_chunking_gives_the_same_text(text, cuts):
    cuts = [0, *sorted(cuts), None]
    chunks = [text[cuts[at] : cuts[at + 1]] for at in range(len(cuts) - 1)]
    assert streamed(chunks) == streamed(text) == strip_tags(text)


@given(texts)
def test_only_tags_and_spaces_are_removed(text):
    assert strip_tags(text).replace(" ", "") == TAG.sub("", text).replace(" ", "")


@given(st.text().filter(lambda text: "]" not in text))
def test_text_without_tags_is_unchanged(text):
    assert strip_tags(text) == text


def test_speech_is_passed_on_at_once():
    stripper = TagStripper()
    assert [stripper.feed(chunk) for chunk in ["Hi.", " [wa", "ve] Come", " in"]] == [
        "Hi.",
        "",
        " Come",
        " in",
    ]


@pytest.mark.parametrize("text", ["[" + "word " * 100, "a" + " " * 500, "[" * 500])
def test_little_is_held_back(text):
    stripper, given_out = TagStripper(), ""
    for count, character in enumerate(text, 1):
        given_out += stripper.feed(character)
        assert count - len(given_out) <= LONGEST_TAG + 1
    assert given_out + stripper.flush() == text


def test_flush_starts_a_new_text():
    stripper = TagStripper()
    assert stripper.feed("One [tw") + stripper.flush() == "One [tw"
    assert stripper.feed("[wave] o]") + stripper.flush() == "o]"
