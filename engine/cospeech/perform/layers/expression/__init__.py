"""Blinks, eyes, brows and expressions: all of the face but the lips."""

from cospeech.perform.layers.expression.layer import ExpressionLayer

__all__ = ["ExpressionLayer"]
