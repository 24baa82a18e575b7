"""The detector's network: convolutions along the spectrum, then a GRU along time."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from cospeech.files import written_whole
from cospeech.speech.detector import BANDS, MEMORY, PAST_FRAMES
from cospeech_training.half_weights import store_as_halves

_SILENCE = 1e-7  # a band's power at about one step of 16-bit audio
_RANGE = 1e-4  # Bands this far below the frame's mean power count as empty.


class Network(nn.Module):
    """Few operations, because a live step of one frame pays for each whatever its size."""

    def __init__(self) -> None:
        super().__init__()
        # Filters that slide along the spectrum learn harmonics once, for voices of every pitch.
        self.harmonics = nn.Conv2d(1, 16, (1 + PAST_FRAMES, 10), stride=(1, 2))
        self.regions = nn.Conv2d(16, 24, (1, 4), stride=(1, 4))
        self.summary = nn.Conv2d(24, MEMORY, (1, 11))
        self.memory = nn.GRU(MEMORY, MEMORY)
        self.score = nn.Linear(MEMORY, 1)

    def forward(self, bands: Tensor, past: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(frames, streams, 1) log odds of speech, and the next `past` and `memory`.

        `bands` is (streams, 1, frames, bands) of power. `start` gives the other shapes.
        """
        floor = bands @ torch.full((BANDS, 1), _RANGE / BANDS / _SILENCE) + 1
        history = torch.cat([past, torch.log(bands / _SILENCE + floor)], 2)
        x = self.summary(self.regions(self.harmonics(history).relu()).relu()).relu()
        x, memory = self.memory(x.squeeze(3).permute(2, 0, 1), memory)
        return self.score(x), history[:, :, -PAST_FRAMES:], memory


class IgnoringGain(nn.Module):
    """Makes the first filters sum to nearly zero, so that they see shapes more than loudness."""

    def forward(self, filters: Tensor) -> Tensor:
        return 0.6 * (filters - 0.9 * filters.mean((2, 3), keepdim=True))


def start(streams: int) -> tuple[Tensor, Tensor]:
    """The `past` and `memory` of new streams."""
    return torch.zeros(streams, 1, PAST_FRAMES, BANDS), torch.zeros(1, streams, MEMORY)


def export(network: Network, path: Path) -> None:
    """Write the ONNX graph. Its weights are stored as float16, and widened as it loads."""
    file = io.BytesIO()
    inputs = {
        "bands": {0: "streams", 2: "frames"},
        "past": {0: "streams"},
        "memory": {1: "streams"},
    }
    outputs = {
        "scores": {0: "frames", 1: "streams"},
        "next_past": inputs["past"],
        "next_memory": inputs["memory"],
    }
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.ones(1, 1, 3, BANDS), *start(1)),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            dynamo=False,  # The newer exporter unrolls a GRU for one number of frames.
        )
    model = onnx.load_from_string(file.getvalue())
    store_as_halves(model.graph, larger_than=1000)
    with written_whole(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
