"""The paragraph for a system prompt that teaches an LLM to direct gestures with tags."""

from cospeech.gestures.library import Library
from cospeech_client import gesture_prompt


def system_prompt(library: Library) -> str:
    """Empty if the library is."""
    return gesture_prompt({name: gesture.description for name, gesture in library.items()})
