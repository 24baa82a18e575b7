"""The lips' network: mel bands in, and a blend of visemes for this frame and the last few out."""

import copy
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from cospeech.face.lips import LOOK_AHEAD, MEMORY_SIZE, WINDOW, WINDOWS
from cospeech.face.lips_shapes import VISEMES
from cospeech.files import written_whole
from cospeech.speech.features import SAMPLE_RATE
from cospeech_training.half_weights import store_as_halves

BANDS = 40
_BINS_HZ = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE)
_EDGES_HZ = np.geomspace(700 + 50, 700 + 7600, BANDS + 2) - 700
_QUIETEST = 1e-12  # a band's power; about the noise of 16-bit audio
_WIDE = 192
LAGS = LOOK_AHEAD + 1
# These two were chosen on held-out readers. See `decisive`.
_SHARPNESS = 1.25
_FAVOURED = {"PP": 0.7, "FF": 0.4, "U": 0.3}  # added to the logits


def mel_filters(warp: np.ndarray | float = 1.0) -> np.ndarray:
    """(bins, BANDS). A `warp` above 1, for all or for each bin, makes a voice sound smaller."""
    hz = (_BINS_HZ * warp)[:, None]
    low, middle, high = _EDGES_HZ[:-2], _EDGES_HZ[1:-1], _EDGES_HZ[2:]
    slopes = np.minimum((hz - low) / (middle - low), (high - hz) / (high - middle))
    return np.maximum(slopes, 0).astype(np.float32)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(WINDOWS * BANDS, _WIDE)
        self.second = nn.Linear(_WIDE, MEMORY_SIZE)
        self.lstm = nn.LSTM(MEMORY_SIZE, MEMORY_SIZE)
        self.third = nn.Linear(MEMORY_SIZE, _WIDE)
        self.visemes = nn.Linear(_WIDE, LAGS * len(VISEMES))
        self.speech = nn.Linear(_WIDE, LAGS)

    def forward(self, power: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`power` is (frames, agents, WINDOWS, BANDS), and `memory` is (2, agents, MEMORY_SIZE).

        Returns logits for the visemes and for speech, with a row for each frame, agent and lag,
        and then the new memory. Flat rows make a graph of fewer nodes, which a live step notices.
        """
        levels = (power + _QUIETEST).log().reshape(-1, WINDOWS * BANDS)
        # This centres and scales the levels, and takes out most of their mean, which would drown
        # the spectrum's shape. It is done to the weights so that it costs nothing once exported.
        weight = self.first.weight
        bias = self.first.bias + 1.4 * weight.sum(1)
        hidden = functional.linear(levels, 0.4 * (weight - 0.8 * weight.mean(1, True)), bias)
        hidden = self.second(hidden.relu()).relu().reshape(power.shape[0], -1, MEMORY_SIZE)
        hidden, states = self.lstm(hidden, memory.split(1))
        hidden = self.third(hidden.reshape(-1, MEMORY_SIZE)).relu()
        visemes = self.visemes(hidden).reshape(-1, len(VISEMES))
        return visemes, self.speech(hidden).reshape(-1, 1), torch.cat(states)


@torch.no_grad()
def decisive(network: Network) -> Network:
    """A copy that commits further to its best guess, and to closed or rounded lips when in doubt.

    Lips that nearly close on "p" look wrong, while lips that close on "t" are seldom noticed.
    """
    network = copy.deepcopy(network)
    favour = torch.tensor([_FAVOURED.get(name, 0.0) for name in VISEMES])
    network.visemes.weight.mul_(_SHARPNESS)
    network.visemes.bias.mul_(_SHARPNESS).add_(favour.repeat(LAGS))
    return network


class _Graph(nn.Module):
    """The network as the engine runs it. See `cospeech.face.lips.hear_visemes`."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.filters = nn.Buffer(torch.from_numpy(mel_filters()))

    def forward(self, spectra: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        visemes, speech, memory = self.network((spectra * spectra) @ self.filters, memory)
        # The mouth is shut where speech has a chance of under 38%, and free from 82% on.
        return visemes.softmax(1) * (0.5 * speech + 0.25).clamp(0, 1), memory


def export(network: Network, out: Path) -> None:
    example = torch.zeros(4, 3, WINDOWS, len(_BINS_HZ)), torch.zeros(2, 3, MEMORY_SIZE)
    with written_whole(out) as scratch, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Graph(decisive(network)).eval(),
            example,
            scratch,
            input_names=["spectra", "memory"],
            output_names=["weights", "new_memory"],
            dynamic_axes={"spectra": {0: "frames", 1: "agents"}, "memory": {1: "agents"}},
            dynamo=False,
        )
        model = onnx.load(scratch)
        store_as_halves(model.graph)
        onnx.save(model, scratch)
