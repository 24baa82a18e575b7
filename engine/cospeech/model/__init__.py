"""Bundles, and sampling from them."""
