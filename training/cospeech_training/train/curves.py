"""Loss curves, in TensorBoard's format."""

import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import scalar


class Curves:
    """Points wait in memory until `save`.

    PyTorch's SummaryWriter is not used, because on a full disk its thread dies with a traceback.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._events = [Event(wall_time=time.time(), file_version="brain.Event:2")]

    def add(self, name: str, value: float, step: int) -> None:
        self._events.append(Event(wall_time=time.time(), step=step, summary=scalar(name, value)))

    def save(self) -> None:
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("ab") as file:
            records = RecordWriter(file)
            for event in self._events:
                records.write(event.SerializeToString())
        self._events.clear()
