from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cospeech import Performer
from cospeech_client import gesture_prompt
from cospeech_client.prompt import BUILT_IN_GESTURES
from cospeech_client.voice.text import Script, VoiceTagStripper

WRITTEN = (
    "[wave] Hi [Laughs] [[sigh]] see [our site](https://a.b) [smile] on the [left] left. [bow]"
)
SPOKEN = "Hi [Laughs] [[sigh]] see [our site](https://a.b) on the left."


@given(st.sets(st.integers(0, len(WRITTEN))))
def test_only_the_pipelines_own_brackets_are_kept_wherever_the_tokens_split(cuts):
    stripper, edges = VoiceTagStripper(keep=["laughs"]), [0, *sorted(cuts), len(WRITTEN)]
    spoken = [stripper.feed(WRITTEN[a:b]) for a, b in pairwise(edges)]
    assert "".join(spoken) + stripper.flush() == SPOKEN


@pytest.mark.parametrize(
    ("written", "said", "tagged"),
    [
        ("It is [big] big. [nod] Yes.", ["It is big.", "Yes."], ["It is [big] big.", "[nod] Yes."]),
        ("Don't [stop] stop!", ["DONT", "stop"], ["Don't", "[stop] stop"]),
        ("Banana, [one] an apple", ["an"], ["[one] an"]),
        ("No [shake] no", ["No", "no", "no"], ["No", "[shake] no", None]),
        ("电梯在你的[left]左边。", ["电梯在", "的", "左"], ["电梯在", "的", "[left] 左"]),
        ("`x = 1` Then [ok] go.", ["Then go."], ["Then [ok] go."]),
    ],
)
def test_tags_are_put_back_into_what_the_voice_reports(written, said, tagged):
    script = Script(written)
    assert [script.take(piece) for piece in said] == tagged


def test_a_script_can_be_joined_in_the_middle():
    script = Script("Hello [wave] there, it is [big] big.")
    script.skip(len("Hellothereiti"))
    assert script.rest == " [big] big."


def test_the_prompt_needs_no_engine():
    performer = Performer()
    assert sorted(BUILT_IN_GESTURES) == sorted(performer.library)
    described = {name: gesture.description for name, gesture in performer.library.items()}
    assert gesture_prompt(described) == performer.prompt()
    assert gesture_prompt(["nod", "wave"]).endswith("The tags are:\n[nod]\n[wave]")
    assert "[left]" not in gesture_prompt(["nod"]) and not gesture_prompt([])
