"""Files that release 0.1.0 made. `make_0_1_0.py` says how."""

import tarfile
from pathlib import Path


def unpacked(folder):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "0.1.0"
