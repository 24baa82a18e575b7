"""The performer: audio, words and directions go in, and frames come out."""
