"""Datasets, the denoiser, training, distillation and evaluation."""

import cospeech  # noqa: F401  # Importing it first turns off the libraries' telemetry.
