"""Gestures that mean something: the library, and how its gestures are timed and posed."""

from cospeech.gestures.gesture import Gesture
from cospeech.gestures.library import Library, load_library

__all__ = ["Gesture", "Library", "load_library"]
