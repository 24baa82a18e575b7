"""Read data sets, and prepare them for training."""
