"""Datasets, the denoiser, training, distillation and evaluation."""
