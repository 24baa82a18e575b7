"""Small random stand-ins for WavLM Large and the fastText vectors."""

from pathlib import Path

import numpy as np

WORDS = ["hello", "Hello", "world", "the", "a", "I", "you", "yes", "no", "big", "dont", "café"]


def tiny_encoder(folder: Path, width: int = 32) -> Path:
    """One thin layer of WavLM, with its norms where the Large variant has them."""
    import torch
    from transformers import WavLMConfig, WavLMModel

    config = WavLMConfig(
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=4,
        feat_extract_norm="layer",
        do_stable_layer_norm=True,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        WavLMModel(config).save_pretrained(folder)
    return folder


def tiny_vectors(path: Path, width: int = 300) -> Path:
    """A .vec file of WORDS."""
    rows = np.random.default_rng(0).normal(0, 0.2, (len(WORDS), width))
    lines = [f"{len(WORDS)} {width}\n"]
    for word, row in zip(WORDS, rows, strict=True):
        lines.append(" ".join([word, *(f"{value:.4f}" for value in row), "\n"]))
    path.write_text("".join(lines), "utf-8")
    return path
