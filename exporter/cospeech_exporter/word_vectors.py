"""Bring fastText vectors into a hearing folder."""

import shutil
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cospeech.errors import UserError
from cospeech.speech.paper import vectors
from cospeech_training.data.arrays import write_array

_BATCH = 10_000  # lines
_MODEL_MAGIC = 793712314
_MODEL_HEADER = struct.Struct("<i4xi28xi24xi")  # magic, width, n-gram buckets, words


def write_word_vectors(source: Path, folder: Path) -> int:
    """Returns the vectors' width."""
    try:
        return (_copy_model if source.suffix == ".bin" else _convert_table)(source, folder)
    except OSError as error:
        raise UserError(
            f"cannot convert {source} ({error.strerror}); check the path and the free disk space"
        ) from error
    except (ValueError, struct.error) as error:
        raise UserError(
            f"{source} is not a whole fastText .vec or .bin file; unpack it, or download it again"
        ) from error


def _convert_table(source: Path, folder: Path) -> int:
    with source.open("rb") as file:
        count, width = map(int, file.readline(100).split())
        if min(count, width) < 1 or 2 * count * width > source.stat().st_size:
            raise ValueError("the header does not describe this file")
        keys = np.empty(count, np.uint64)

        def blocks() -> Iterator[np.ndarray]:
            for at in tqdm(range(0, count, _BATCH), "word vectors", disable=None, leave=False):
                size = min(_BATCH, count - at)
                lines = (line.split(b" ", 1) for line in islice(file, size))
                words, numbers = zip(*lines, strict=True)
                rows = np.loadtxt(numbers, np.float32, comments=None).reshape(size, width)
                if not np.abs(rows).max() <= np.finfo(np.float16).max:
                    raise ValueError("a value is out of range")
                keys[at : at + size] = [vectors.word_key(word) for word in words]
                yield rows

        write_array(folder / vectors.VECTORS, "<f2", (count, width), blocks())
    order = keys.argsort(kind="stable")
    write_array(folder / vectors.KEYS, "<u8", (count,), [keys[order]])
    write_array(folder / vectors.ROWS, "<i8", (count,), [order])
    return width


def _copy_model(source: Path, folder: Path) -> int:
    with source.open("rb") as file:
        magic, width, buckets, words = _MODEL_HEADER.unpack(file.read(_MODEL_HEADER.size))
    # fastText itself reads past the end of a file that was cut short.
    if magic != _MODEL_MAGIC or source.stat().st_size < 4 * width * (buckets + words):
        raise ValueError("the header does not describe this file")
    shutil.copyfile(source, folder / vectors.MODEL)
    return width
