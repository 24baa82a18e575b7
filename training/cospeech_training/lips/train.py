"""Train the lips' network. A run that is stopped carries on from its checkpoint."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from cospeech.errors import UserError
from cospeech.face.lips import LOOK_AHEAD, MEMORY_SIZE
from cospeech.face.lips_shapes import VISEME_SHAPES, VISEMES
from cospeech.files import check_format, written_whole
from cospeech.pose.face import SHAPE
from cospeech_training.lips.examples import CLIP_FRAMES, Clip, Examples
from cospeech_training.lips.network import LAGS, Network
from cospeech_training.train.muon import Muon

_FORMAT = 1  # of the checkpoint
_BATCH = 40  # clips
_PIECE = 64  # frames of each clip in one update; the memory carries on to the next
_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.04
_SAVE_EVERY = 50  # batches
# The lags between the first and the last are used only where the known audio runs out.
_LAG_SHARES = torch.tensor([1, *[0.2] * (LOOK_AHEAD - 1), 1])
# The values that are compared, and how much each counts.
_VALUES = {"jawOpen": 3, "mouthPucker": 1, "mouthFunnel": 1, "mouthRollLower": 1}
_VALUES |= {"mouthPressLeft": 1, "mouthStretchLeft": 1, "mouthLowerDownLeft": 1}
_SHAPES = torch.from_numpy(
    np.stack([VISEME_SHAPES[:, SHAPE[n]] * w for n, w in _VALUES.items()], 1)
)
# A closure or a rounding that is missed shows far more than any other mistake.
_SALIENCE = torch.tensor([{"PP": 3, "FF": 3, "U": 2, "O": 1.5}.get(name, 1.0) for name in VISEMES])


def train(examples: Examples, checkpoint: Path, batches: int) -> Network:
    torch.manual_seed(0)
    network = Network()
    inner = [network.first, network.second, network.lstm, network.third]
    matrices = [weight for part in inner for weight in part.parameters() if weight.ndim == 2]
    others = [weight for weight in network.parameters() if all(weight is not m for m in matrices)]
    optimisers = [
        Muon(matrices, _LEARNING_RATE, _WEIGHT_DECAY),
        torch.optim.AdamW(others, _LEARNING_RATE, weight_decay=0, fused=True),
    ]
    parts: list[Network | torch.optim.Optimizer] = [network, *optimisers]
    done, memory = 0, torch.zeros(2, _BATCH, MEMORY_SIZE)
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        check_format(checkpoint, "checkpoint", saved.get("format"), _FORMAT)
        done, memory = saved["done"], saved["memory"]
        if done > batches:
            raise UserError(f"{checkpoint} has had {done} batches; ask for at least as many")
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)

    progress = tqdm(range(done, batches), "Training", batches, initial=done, mininterval=5)
    for number in progress:
        rate = _LEARNING_RATE * min((number + 1) / 20, 1, (batches - number) / (0.6 * batches))
        batch = examples.batch(_BATCH, np.random.default_rng(number))
        memory[:, ::2] = 0  # Half start as a stream does, and half after other audio.
        for first in range(0, CLIP_FRAMES, _PIECE):
            loss, memory = _loss(network, batch, first, memory)
            network.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
        progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
        if (number + 1) % _SAVE_EVERY == 0 or number + 1 == batches:
            states = [part.state_dict() for part in parts]
            with written_whole(checkpoint) as scratch:
                saved = {"format": _FORMAT, "done": number + 1, "memory": memory, "states": states}
                torch.save(saved, scratch)
    return network


def _loss(network: Network, batch: Clip, first: int, memory: Tensor) -> tuple[Tensor, Tensor]:
    """For the piece of the clips that starts at frame `first`. Also returns the new memory."""
    frames = np.arange(first, first + _PIECE)[:, None] - np.arange(LAGS)  # (frames, lags)
    wanted, speech = (
        torch.from_numpy(values[frames.clip(0)]).transpose(1, 2).float().contiguous()
        for values in (batch.visemes, batch.speech)
    )
    power = torch.from_numpy(batch.power[first : first + _PIECE])
    logits, speech_logits, memory = network(power, memory)
    log_weights = logits.view_as(wanted).log_softmax(3)

    counted = _LAG_SHARES * torch.from_numpy(frames >= 0)[:, None]
    heard = functional.binary_cross_entropy_with_logits(
        speech_logits.view_as(speech), speech, counted * (2 - speech)
    )
    # Cross-entropy alone would blur every doubt into an average, half-open shape. The absolute
    # error picks the likelier shape, and the error in its movement keeps that from fluttering.
    error = (log_weights.exp() - wanted) @ _SHAPES
    losses = error.abs().sum(3) - 0.7 * (wanted * log_weights).sum(3)
    counted = counted * (0.1 + 0.9 * speech)
    flutter = error.diff(dim=0).square().sum(3) * counted[1:]
    shaped = (losses * counted * (wanted @ _SALIENCE)).mean() + 2 * flutter.mean()
    return shaped + heard, memory.detach()
