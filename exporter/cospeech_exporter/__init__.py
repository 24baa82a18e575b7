"""Checkpoints in, bundles out."""

import cospeech  # noqa: F401  # Importing it first turns off the libraries' telemetry.
