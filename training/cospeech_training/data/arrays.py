"""Write a .npy file that may be larger than memory."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array_header_1_0


def write_array(
    path: Path, dtype: str, shape: tuple[int, ...], blocks: Iterable[np.ndarray]
) -> None:
    """`blocks` are runs of rows that add up to `shape`.

    These are plain writes, so a full disk raises OSError. A memory map would die of SIGBUS.
    """
    with path.open("wb") as file:
        write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
        for block in blocks:
            file.write(block.astype(dtype).tobytes())
