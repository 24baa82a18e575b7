"""The scheduler: push audio and words in, take poses out."""
