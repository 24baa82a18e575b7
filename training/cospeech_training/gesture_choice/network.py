"""The classifier's network: a word and the tokens around it in, a gesture or none out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cospeech.gestures.choice.context import CENTRE, WIDTH

_TOKEN_SIZE = 64
_HIDDEN_SIZE = 128
_NEAR = 2  # tokens on each side, which are read in their exact places
_DROPOUT = 0.2
_NOISE = 0.15  # on the tokens' vectors in training, so that near words come to read alike
_READERS = 3  # Their mean is less sure than any one of them about an unfamiliar context.


class Embedding(nn.Module):
    """A learnt projection of fixed, pretrained vectors, which so reaches untrained words too."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.pretrained = nn.Embedding.from_pretrained(vectors)
        self.projection = nn.Linear(vectors.shape[1], _TOKEN_SIZE)

    def forward(self, tokens: Tensor) -> Tensor:
        distinct, places = tokens.unique(return_inverse=True)
        return functional.embedding(places, self.projection(self.pretrained(distinct)))


class StoredEmbedding(nn.Module):
    """A trained `Embedding` as a table of bytes, with a scale for each token."""

    def __init__(self, embedding: Embedding) -> None:
        super().__init__()
        table = embedding.projection(embedding.pretrained.weight).detach()
        self.scales = nn.Buffer(table.abs().amax(1, keepdim=True) / 127)
        self.table = nn.Buffer((table / self.scales).round().to(torch.int8))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.table[tokens].float() * self.scales[tokens]


class Reader(nn.Module):
    """Scores each label from the nearest tokens, and from phrases anywhere on either side."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.near = nn.Linear((2 * _NEAR + 1) * _TOKEN_SIZE, _HIDDEN_SIZE)
        self.pairs = nn.Linear(2 * _TOKEN_SIZE, _TOKEN_SIZE)
        self.places = nn.Parameter(torch.zeros(WIDTH - 1, _TOKEN_SIZE))
        self.focus = nn.Linear(_TOKEN_SIZE, _TOKEN_SIZE)
        self.far = nn.Linear(2 * _TOKEN_SIZE, _HIDDEN_SIZE)
        self.gate = nn.Linear(_TOKEN_SIZE, _HIDDEN_SIZE)
        self.head = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(_HIDDEN_SIZE, labels),
        )

    def forward(self, embedded: Tensor) -> Tensor:
        """(contexts, WIDTH, token size) -> (contexts, labels), as logits."""
        centre = embedded[:, CENTRE]
        near = self.near(embedded[:, CENTRE - _NEAR : CENTRE + _NEAR + 1].flatten(1))
        pairs = self.pairs(torch.cat([embedded[:, :-1], embedded[:, 1:]], 2))
        pairs = (pairs + self.places + self.focus(centre)[:, None]).relu()
        far = self.far(torch.cat([pairs[:, :CENTRE].amax(1), pairs[:, CENTRE:].amax(1)], 1))
        return self.head((near + far).relu() * self.gate(centre).sigmoid())


class Network(nn.Module):
    """Label 0 is no gesture. A keyword can be given only the labels that it has in training."""

    def __init__(self, vectors: Tensor, allowed: Tensor) -> None:
        """`vectors` is (tokens, size), and `allowed` is boolean, (tokens, labels)."""
        super().__init__()
        self.embedding: nn.Module = Embedding(vectors)
        self.readers = nn.ModuleList(Reader(allowed.shape[1]) for _ in range(_READERS))
        masks, rows = allowed.unique(dim=0, return_inverse=True)
        self.penalties = nn.Buffer(torch.where(masks, 0.0, -1e4))
        self.penalty_rows = nn.Buffer(rows)

    def logits(self, tokens: Tensor) -> Tensor:
        """(contexts, WIDTH) -> (readers, contexts, labels)."""
        embedded = self.embedding(tokens)
        if self.training:
            embedded = embedded + _NOISE * torch.randn_like(embedded)
        logits = torch.stack([reader(embedded) for reader in self.readers])
        return logits + self.penalties[self.penalty_rows[tokens[:, CENTRE]]]

    def forward(self, tokens: Tensor) -> Tensor:
        """The probability of each gesture, (contexts, labels - 1)."""
        return self.logits(tokens).softmax(2).mean(0)[:, 1:]
