"""fastText vectors: a converted .vec table, or a .bin model."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cospeech.errors import needs_extra

KEYS = "word_keys.npy"  # uint64, ascending
ROWS = "word_rows.npy"  # each key's row of VECTORS
VECTORS = "word_vectors.npy"  # float16
MODEL = "words.bin"

LookUp = Callable[[str], np.ndarray]


def word_key(word: bytes) -> np.uint64:
    """Against two million others, an unknown word's key collides once in 10^13."""
    return np.uint64(int.from_bytes(hashlib.blake2b(word, digest_size=8).digest()))


def open_table(folder: Path) -> LookUp:
    """Memory-mapped, so only the words spoken are ever read. Unknown words are 0."""
    keys, rows, vectors = (np.load(folder / name, "r") for name in (KEYS, ROWS, VECTORS))

    def look_up(word: str) -> np.ndarray:
        key = word_key(word.encode())
        index = keys.searchsorted(key, "right") - 1  # of a word listed twice, the last
        return vectors[rows[index]] if keys[index] == key else np.zeros(vectors.shape[1])

    return look_up


def open_model(folder: Path) -> LookUp:
    """An unknown word gets a vector from its character n-grams."""
    with needs_extra("paper"):
        import fasttext
    return fasttext.load_model(str(folder / MODEL)).get_word_vector
