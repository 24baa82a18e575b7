import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cospeech.errors import UserError
from cospeech.gestures.choice import WORDS_AFTER, WORDS_BEFORE, Chooser
from cospeech.gestures.choice.classifier import load_classifier
from cospeech.gestures.choice.context import contexts
from cospeech.speech.transcripts import read_words

NAMES = load_classifier().names
TRIGGERS = {
    "roar": ["dragon", "Here be monsters!"],
    "fly": ["dragon rider"],
    "toast": ["to the health of all who sail", "thank you kindly"],
    "knock": ["room 101", "до свидания"],
}
CHOOSER = Chooser([*NAMES, *TRIGGERS], TRIGGERS)
CALLS = [
    ("The lifts are on your left.", "left", "left"),
    ("Turn right at the bakery.", "right", "right"),
    ("It was huge!", "huge", "big"),
    ("There are three things to pack.", "three", "three"),
    ("There are 3 things to pack.", "3", "three"),
    ("Good morning, everyone.", "morning", "wave"),
    ("I\u2019m so sorry about your luggage.", "sorry", "sorry"),
    ("I honestly don't know.", "know", "shrug"),
    ("No, we stopped making those.", "No", "shake"),
    ("No problem.", "problem", "ok"),
]
TRAPS = [
    "He left.",
    "She left the umbrella in a taxi.",
    "It's no big deal.",
    "You are #5 in line.",
    "She wears Chanel No. 5.",
    "That's not okay.",
    "It isn't funny.",
    "The garden wasn't huge.",
    "I'll be right back.",
    "Turn to page three.",
    "We saw Big Ben and the Tiny Tim museum.",
    "They have a hi- a hierarchy.",
    '"Thank you" is "merci" in French.',
    "",
]
SCRIPT = " ".join([text for text, *_ in CALLS] + TRAPS + ["Not a dragon, a dragon rider!"]).split()
SCRIPT += TRIGGERS["toast"][0].replace("of", "of,").split()


def chosen(text, chooser=CHOOSER, complete=True):
    words = text.split()
    return [(words[at].strip(".,!?"), name) for at, name, _ in chooser.choose(words, complete)]


def recognised(text):
    return "".join(letter for letter in text.lower() if letter not in ".,!?'\u2019")


@pytest.mark.parametrize(("text", "word", "name"), CALLS)
def test_a_gesture_lands_on_its_word(text, word, name):
    assert chosen(text) == [(word, name)]
    assert chosen(text.upper()) == [(word.upper(), name)]
    assert chosen(recognised(text)) == [(word.lower(), name)]


@pytest.mark.parametrize("text", TRAPS)
def test_traps_cue_nothing(text):
    assert chosen(text) == []


@pytest.mark.parametrize("text", TRAPS[:4] + TRAPS[5:10])
def test_traps_cue_nothing_without_punctuation(text):
    assert chosen(recognised(text)) == []


@pytest.mark.parametrize("form", [str, recognised])
def test_a_phrase_does_not_run_across_sentences(form):
    assert "wave" not in dict(chosen(form("That was good. Morning shifts start at six."))).values()


def test_a_line_in_quotation_marks_is_still_meant():
    assert [name for _, name in chosen('"Thank you!"')] == ["thanks"]


def test_a_gesture_that_is_switched_off_gives_way_to_beats():
    without_ok = Chooser(set(NAMES) - {"ok"}, TRIGGERS)
    assert chosen("No problem. It was huge, that dragon.", without_ok) == [("huge", "big")]


@pytest.mark.parametrize("text", ["no", "turn right", "you have three", "a dragon", "here be"])
def test_a_choice_that_the_next_word_could_overturn_is_held_back(text):
    assert chosen(text, complete=False) == []


def test_a_safe_choice_is_not_held_back():
    assert chosen("no") == chosen("no.", complete=False) == [("no", "shake")]
    assert chosen("thank you so", complete=False) == [("thank", "thanks")]
    assert chosen("a dragon flew", complete=False) == [("dragon", "roar")]


@settings(deadline=None, max_examples=40)
@given(st.integers(0, len(SCRIPT)), st.lists(st.sampled_from([*SCRIPT, "-", "no,no", "#"])))
def test_a_word_depends_only_on_those_near_it(start, extra):
    words = SCRIPT[start : start + 20] + extra + SCRIPT[start + 20 : start + 40]
    streamed = []
    for index in range(len(words)):
        first, end = max(index - WORDS_BEFORE, 0), index + WORDS_AFTER + 1
        choices = CHOOSER.choose(words[first:end], complete=end > len(words))
        streamed += [(index, name, sure) for at, name, sure in choices if at + first == index]
    whole = CHOOSER.choose(words)
    assert streamed == [(at, name, pytest.approx(sure, abs=1e-4)) for at, name, sure in whole]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A DRAGON appeared.", [("DRAGON", "roar")]),
        ("We met the Dragon.", [("Dragon", "roar")]),
        ("here, be monsters", [("here", "roar")]),
        ("She is a dragon rider.", [("dragon", "fly")]),
        ("It was a dragon. Rider or not, it flew.", [("dragon", "roar")]),
        ("A dragonfly sat on the snapdragon.", []),
        ("That is not a dragon.", []),
        ("I don't think it's a dragon.", []),
        ("It's not a bird but a dragon.", [("dragon", "roar")]),
        ("It did not. A dragon did.", [("dragon", "roar")]),
        ("Thank you kindly.", [("Thank", "toast")]),
        ("To the health of all who sail!", [("health", "toast")]),
        ("To the health, of all, who sail!", [("of", "toast")]),
        ("It's in room 101.", [("room", "knock")]),
        ("It's in room 102.", []),
        ("До свидания!", [("До", "knock")]),
    ],
)
def test_trigger_phrases(text, expected):
    assert chosen(text) == expected


@pytest.mark.parametrize("phrase", ["", " ?! ", "word " * 10, "x" * 100])
def test_a_trigger_that_could_never_match_is_refused(phrase):
    with pytest.raises(UserError, match=r"gesture roar .* 1 to 9 words"):
        Chooser(["roar"], {"roar": [phrase]})


@pytest.mark.parametrize(
    "word", ["a" * 10**6, "no," * 21, "\ufdfa" * 64, "_." * 32, "\0", "\ud800"]
)
def test_an_absurd_word_makes_little_work(word):
    assert len(list(contexts([word] * 40))) <= 40
    assert CHOOSER.choose([word] * 40) == []


@given(st.lists(st.text(), max_size=10), st.booleans())
@settings(deadline=None)
def test_any_text_gives_choices_in_order(words, complete):
    indices = [choice.index for choice in CHOOSER.choose([*words, ".", "Hello!"], complete)]
    assert indices == sorted(set(indices))
    assert indices[-1] == len(words) + 1


def test_it_loads_late_and_needs_no_torch():
    program = """
import sys
from cospeech.gestures.choice import Chooser, classifier
chooser = Chooser(["wave"])
assert classifier.load_classifier.cache_info().currsize == 0
assert chooser.choose(["Hello!"]) and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_real_talk_gets_a_few_gestures_a_minute(shared):
    for pattern in ("beat2/*.TextGrid", "genea/trn*.tsv"):
        takes = [read_words(path) for path in (shared / "data").glob(pattern)]
        count = sum(len(chosen(" ".join(word.text for word in take))) for take in takes)
        assert 3 <= count / sum(take[-1].end / 60 for take in takes) <= 12
