"""Train the classifier on the sentences, and write it as an ONNX graph."""

import random
from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor
from tqdm import tqdm

from cospeech.files import written_whole
from cospeech.gestures.choice.classifier import NUMBER, Vocabulary
from cospeech.gestures.choice.context import CENTRE, OUTSIDE, UNHEARD, UNKNOWN, WIDTH
from cospeech_training.gesture_choice.network import Embedding, Network, StoredEmbedding
from cospeech_training.gesture_choice.sentences import NO_GESTURE, varied_examples
from cospeech_training.gesture_choice.vectors import word_vectors

DRAWS = 60  # of each line
_EPOCHS = 3
_BATCH = 256
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
_HIDDEN_SHARE = 0.06  # of the tokens around a keyword, which are shown as unknown


def train(lines: Sequence[str], out: Path, draws: int = DRAWS, seed: int = 0) -> None:
    rng = random.Random(seed)
    torch.manual_seed(seed)
    drawn = [example for _ in range(draws) for example in varied_examples(lines, rng)]
    keywords = {example.tokens[CENTRE] for example in drawn if example.label}
    drawn = [example for example in drawn if example.tokens[CENTRE] in keywords]
    labels = [NO_GESTURE, *sorted({example.label for example in drawn} - {NO_GESTURE})]

    seen = {token for example in drawn for token in example.tokens if not token[-1].isdigit()}
    tokens, vectors = word_vectors(seen | keywords | {NUMBER, OUTSIDE, UNHEARD, UNKNOWN})
    vocabulary = Vocabulary(tokens)
    for mark in (OUTSIDE, UNHEARD):  # These are not words, and must not read as any.
        vectors[vocabulary.ids[mark]] = torch.randn(vectors.shape[1])
    vectors[vocabulary.ids[UNKNOWN]] = 0

    contexts = torch.from_numpy(vocabulary.encode([example.tokens for example in drawn]))
    targets = torch.tensor([labels.index(example.label) for example in drawn])
    allowed = torch.zeros(len(tokens), len(labels), dtype=torch.bool)
    allowed[:, 0] = True
    allowed[contexts[:, CENTRE], targets] = True
    network = Network(vectors, allowed)
    _fit(network, contexts, targets, vocabulary.ids[UNKNOWN])
    _export(network, out, names=labels[1:], keywords=sorted(keywords), vocabulary=tokens)


def _fit(network: Network, contexts: Tensor, targets: Tensor, unknown: int) -> None:
    batches = [rows for _ in range(_EPOCHS) for rows in torch.randperm(len(targets)).split(_BATCH)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, len(batches), pct_start=0.1
    )
    for rows in tqdm(batches, "Training", disable=None):
        hidden = torch.rand(len(rows), WIDTH) < _HIDDEN_SHARE
        hidden[:, CENTRE] = False
        logits = network.logits(contexts[rows].masked_fill(hidden, unknown))
        wanted = targets[rows].repeat(len(logits))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), wanted).backward()
        optimiser.step()
        schedule.step()


def _export(network: Network, out: Path, **lists: Sequence[str]) -> None:
    """The graph's metadata holds each of the `lists`, parted by spaces."""
    assert isinstance(network.embedding, Embedding)
    network.embedding = StoredEmbedding(network.embedding)
    program = torch.onnx.export(
        network.eval(),
        (torch.zeros(2, WIDTH, dtype=torch.int64),),
        input_names=["tokens"],
        dynamic_shapes=({0: "contexts"},),
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # They hold the paths of the source files.
    onnx.helper.set_model_props(model, {key: " ".join(items) for key, items in lists.items()})
    with written_whole(out) as partial:
        onnx.save(model, partial, format="protobuf")
