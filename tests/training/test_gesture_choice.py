import random
import subprocess
import sys

import pytest

from cospeech.errors import UserError
from cospeech.gestures.choice import Choice
from cospeech.gestures.choice.classifier import Classifier, load_classifier
from cospeech.gestures.choice.context import CENTRE, contexts
from cospeech_training.gesture_choice import evaluate, sentences
from cospeech_training.gesture_choice.baseline import WordList

LINES = [
    "The <place> is on your [left]left.",
    "<he> left the <place>.",
    "It was {really|} [big]huge.",
    "It wasn't huge.",
]
CASES = """domain\tkind\tfitting\tsentence
guide\tcalls\tleft point\tThe lifts are on your left.
guide\tcalls\tbig\tHello, it was huge.

game\tcalls\tbow\tBeets.
game\tplain\t\tBeets are red.
game\ttrap\t\tHe left.
"""


@pytest.fixture
def cases_file(tmp_path):
    path = tmp_path / "cases.tsv"
    path.write_text(CASES, encoding="utf-8-sig", newline="\r\n")
    return path


def test_the_sentences_are_well_formed_and_match_the_shipped_classifier():
    rng, labels = random.Random(0), set()
    for line in sentences.repeated(sentences.read_lines(), 1):
        for word, label in sentences.labelled_words(sentences.draw(line, rng)):
            assert word and not set(word) & set("[]{}<>|"), line
            labels.add(label)
    assert labels - {sentences.NO_GESTURE, sentences.EITHER_WAY} == set(load_classifier().names)
    assert len(load_classifier().names) == 50


def test_a_label_stays_on_its_word_in_every_variation():
    varied = list(sentences.varied_examples(LINES[:1] * 300, random.Random(0)))
    assert {(tokens[CENTRE], label) for tokens, label in varied if label} == {("left", "left")}
    assert sum(bool(label) for _, label in varied) == 300


def test_the_score_counts_sentences(cases_file):
    def by_lone_words(words):
        names = {"left.": "left", "huge.": "big", "Hello,": "wave"}
        return [Choice(at, names[word], 1) for at, word in enumerate(words) if word in names]

    cases = evaluate.read_cases(cases_file)
    assert evaluate.score(by_lone_words, cases) == ((2, 3), (2, 5), (1, 1))
    assert [line.split(":")[0] for line in evaluate.mistakes(by_lone_words, cases)] == [
        "wrong",
        "missed",
        "wrong",
    ]


def test_a_bad_row_is_named(cases_file):
    cases_file.write_text(CASES + "game\tcall\t\tHello.\n")
    with pytest.raises(UserError, match="line 8"):
        evaluate.read_cases(cases_file)


def test_the_word_list_knows_phrases_and_negation():
    choose = WordList(LINES).choose
    texts = ["Look to your left.", "He left the room.", "It was huge.", "It never was huge."]
    assert [[c.name for c in choose(text.split())] for text in texts] == [["left"], [], ["big"], []]


def test_the_command_lists_a_transcripts_choices(tmp_path):
    path = tmp_path / "words.tsv"
    path.write_text("0\t1\tHello.\n29\t30\tHe left.\n")
    command = [sys.executable, "-m", "cospeech_training.gesture_choice", "transcripts", path]
    choice, rate = subprocess.check_output(command, text=True).splitlines()
    assert "[wave" in choice
    assert rate.endswith("2.0 a minute")


def test_training_gives_a_graph_that_reads_word_sense(tmp_path, monkeypatch):
    from huggingface_hub import hf_hub_download

    from cospeech_training.gesture_choice import train, vectors

    try:
        hf_hub_download(vectors.MODEL, "model.safetensors")
    except OSError:
        pytest.skip(f"cannot download {vectors.MODEL}")
    monkeypatch.setattr(vectors, "COMMON_TOKENS", 2300)  # to keep it short
    graph = tmp_path / "classifier.onnx"
    train.train(LINES, graph, draws=1000)
    assert b"network.py" not in graph.read_bytes()

    classifier = Classifier(graph)
    words = ["It is on your left.", "She left the house.", "It was huge.", "It wasn't huge."]
    found = [c.tokens for c in contexts(" ".join(words).split())]
    keyed = [tokens for tokens in found if tokens[CENTRE] in classifier.keywords]
    assert classifier.names == ["big", "left"]
    assert classifier.probabilities(keyed).round().tolist() == [[0, 1], [0, 0], [1, 0], [0, 0]]
