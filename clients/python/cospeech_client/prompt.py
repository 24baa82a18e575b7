"""The paragraph for a system prompt that teaches an LLM to direct gestures with tags."""

from collections.abc import Collection, Mapping

BUILT_IN_GESTURES = tuple(
    """wave bow thanks sorry welcome clap cheer thumbs_up thumbs_down ok hush
    nod shake shrug laugh think offer stop calm_down beckon warn
    me you we here point left right up down behind ahead
    big small grow shrink all none together apart cycle compare precise
    one two three four five phone time""".split()  # noqa: SIM905
)
_RULES = (
    "Your replies are spoken aloud by a character who can gesture. To make a gesture, put its tag "
    "right before the word that it should land on{example} Tags are not spoken, so each sentence "
    "must be complete without them. Use them sparingly: at most one in a sentence unless you are "
    "counting, none in most sentences, and only where the gesture adds meaning. The hands move "
    "naturally without tags. Tags work in any language, but never translate them: write them "
    "exactly as listed. Put nothing else in square brackets. The tags are:"
)
_EXAMPLES = {  # The first whose gesture is in the library is used.
    "left": "The lifts are on your [left] left.",
    "big": "The hall is [big] enormous.",
    "wave": "Well, [wave] goodbye!",
}


def gesture_prompt(gestures: Collection[str] | Mapping[str, str] = BUILT_IN_GESTURES) -> str:
    """For these names, such as `status()["gestures"]`, or for a map from names to descriptions.

    It is empty if there are no gestures.
    """
    examples = [f', as in "{text}"' for name, text in _EXAMPLES.items() if name in gestures]
    rules = _RULES.format(example=examples[0] if examples else ".")
    descriptions = gestures if isinstance(gestures, Mapping) else {}
    tags = [f"[{name}] {descriptions.get(name, '')}".rstrip() for name in gestures]
    return "\n".join([rules, *tags]) if tags else ""
