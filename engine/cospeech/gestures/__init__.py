"""The library of meaningful gestures, and the choice of one from the words."""
