"""Train the classifier on the sentences, and write it as an ONNX graph."""

import random
from collections import defaultdict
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
from cospeech_training.gesture_choice.sentences import (
    NO_GESTURE,
    Example,
    repeated,
    varied_examples,
)
from cospeech_training.gesture_choice.vectors import word_vectors

DRAWS = 60  # of each line, for one pass
_COMMON = 40  # A keyword with more examples than this in each draw is thinned.
_MISPLACED_SHARE = 0.03  # of the examples
_BATCH = 256
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
# Shares of the tokens around a keyword that are shown as unknown, or as a similar word.
_HIDDEN_SHARE = 0.05
_SWAPPED_SHARE = 0.35
_SIMILAR_WORDS = 50
_GRAMMAR_WORDS = 120  # The commonest tokens are never swapped, since the sense turns on them.


def train(lines: Sequence[str], out: Path, draws: int = DRAWS, seed: int = 0) -> None:
    rng = random.Random(seed)
    torch.manual_seed(seed)
    keywords, drawn = _draw_examples(lines, draws, rng)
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
    contexts, targets = _with_misplaced_keywords(contexts, targets)
    swaps = _swaps(vectors, contexts, fixed=allowed[:, 1:].any(1))
    _fit(network, contexts, targets, swaps, vocabulary.ids[UNKNOWN])
    _export(network, out, names=labels[1:], keywords=sorted(keywords), vocabulary=tokens)


def _draw_examples(
    lines: Sequence[str], draws: int, rng: random.Random
) -> tuple[set[str], list[Example]]:
    """The tokens that ever carry a stroke, and examples of them. The commonest are thinned."""
    drawn = defaultdict(list)
    for example in varied_examples(repeated(lines, draws), rng):
        drawn[example.tokens[CENTRE]].append(example)
    keywords = {token for token, some in drawn.items() if any(one.label for one in some)}
    kept = []
    for keyword in sorted(keywords):
        some = drawn[keyword]
        kept += rng.sample(some, min(len(some), round((len(some) * draws * _COMMON) ** 0.5)))
    return keywords, kept


def _with_misplaced_keywords(contexts: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Adds keywords in other words' contexts, to teach that a strange context means no gesture."""
    plain = contexts[targets == 0]
    keywords = contexts[:, CENTRE].unique()
    count = round(_MISPLACED_SHARE * len(targets))
    misplaced = plain[torch.randint(len(plain), (count,))]
    misplaced[:, CENTRE] = keywords[torch.randint(len(keywords), (count,))]
    return torch.cat([contexts, misplaced]), torch.cat([targets, targets.new_zeros(count)])


def _swaps(vectors: Tensor, contexts: Tensor, fixed: Tensor) -> Tensor:
    """The tokens that may stand in for each, (tokens, _SIMILAR_WORDS). A fixed one keeps itself."""
    counts = contexts.flatten().bincount(minlength=len(vectors))
    fixed = fixed.index_fill(0, counts.topk(_GRAMMAR_WORDS).indices, True)
    free = ((counts > 0) & ~fixed).nonzero()[:, 0]
    directions = torch.nn.functional.normalize(vectors)
    likeness = (directions[free] @ directions.T).masked_fill(fixed, -1)
    swaps = torch.arange(len(vectors))[:, None].repeat(1, _SIMILAR_WORDS)
    swaps[free] = likeness.topk(_SIMILAR_WORDS).indices
    return swaps


def _fit(network: Network, contexts: Tensor, targets: Tensor, swaps: Tensor, unknown: int) -> None:
    batches = torch.randperm(len(targets)).split(_BATCH)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, len(batches), pct_start=0.1
    )
    for rows in tqdm(batches, "Training", disable=None):
        tokens = contexts[rows]
        similar = swaps[tokens, torch.randint_like(tokens, _SIMILAR_WORDS)]
        tokens = tokens.where(torch.rand(tokens.shape) > _SWAPPED_SHARE, similar)
        hidden = torch.rand(tokens.shape) < _HIDDEN_SHARE
        hidden[:, CENTRE] = False
        logits = network.logits(tokens.masked_fill(hidden, unknown))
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
