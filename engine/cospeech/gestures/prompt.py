"""The paragraph for a system prompt that teaches an LLM to direct gestures with tags."""

from cospeech.gestures.library import Library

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


def system_prompt(library: Library) -> str:
    """Empty if the library is."""
    examples = [f', as in "{text}"' for name, text in _EXAMPLES.items() if name in library]
    rules = _RULES.format(example=examples[0] if examples else ".")
    tags = [f"[{name}] {gesture.description}" for name, gesture in library.items()]
    return "\n".join([rules, *tags]) if tags else ""
