"""The humanoid, its rotations, and other rigs."""
