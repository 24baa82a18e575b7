"""Training and evaluation of the engine's speech detector."""
