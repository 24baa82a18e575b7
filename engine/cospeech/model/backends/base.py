"""What every backend offers."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from cospeech.model import bundle as files

Feed = Mapping[str, np.ndarray]


class Backend(Protocol):
    """Runs one graph: all of the student's steps, or one step of the teacher."""

    name: str

    def run(self, feed: Feed) -> np.ndarray: ...


def float_graph(bundle: files.Bundle, distilled: bool) -> str:
    if distilled:
        return str(bundle.checked(files.STUDENT_GRAPH))
    bundle.checked(files.TEACHER_WEIGHTS)
    return str(bundle.checked(files.TEACHER_GRAPH))
