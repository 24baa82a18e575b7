"""How many cores there are to work on."""

import os

import psutil


def usable_cores() -> int:
    """Those that this process may run on, which can be fewer than the machine's."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
