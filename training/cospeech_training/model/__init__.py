"""The denoiser, and what wraps it."""
