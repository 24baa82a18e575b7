"""Word vectors from all-MiniLM-L6-v2 (Apache-2.0), so that untrained words read as similar ones."""

from collections.abc import Collection

import torch
from transformers import AutoModel, AutoTokenizer

from cospeech.gestures.choice.context import spell

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
COMMON_TOKENS = 22_000  # The model's vocabulary is in order of frequency.
_COMPONENTS = 96  # of each of the two kinds of vector
_LAYERS = 2  # Later layers add little to a lone word.


@torch.no_grad()
def word_vectors(needed: Collection[str]) -> tuple[list[str], torch.Tensor]:
    """Common words and the `needed` tokens, with their vectors (tokens, 2 * _COMPONENTS).

    Half of a vector is the model's input embedding, and half is its reading of the word alone.
    """
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModel.from_pretrained(MODEL).eval()
    del model.encoder.layer[_LAYERS:]
    common = tokenizer.convert_ids_to_tokens(list(range(COMMON_TOKENS)))
    tokens = sorted({spell(w) for w in common if w.isascii() and w.isalpha()}.union(needed))
    pieces = tokenizer(tokens)["input_ids"]
    inputs, readings = torch.zeros(2, len(tokens), model.config.hidden_size)
    lengths = torch.tensor([len(ids) for ids in pieces])
    for length in lengths.unique():
        for rows in (lengths == length).nonzero()[:, 0].split(512):
            ids = torch.tensor([pieces[row] for row in rows])
            inputs[rows] = model.get_input_embeddings()(ids[:, 1:-1]).mean(1)
            readings[rows] = model(ids).last_hidden_state.mean(1)
    return tokens, torch.cat([_principal(inputs), _principal(readings)], 1)


def _principal(vectors: torch.Tensor) -> torch.Tensor:
    """The leading principal components, scaled to a mean variance of 1."""
    centred = torch.nn.functional.normalize(vectors - vectors.mean(0))
    _, axes = torch.linalg.eigh(centred.T @ centred)
    reduced = centred @ axes[:, -_COMPONENTS:]
    return reduced / reduced.std()
