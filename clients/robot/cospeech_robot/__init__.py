"""The pose stream on a robot."""

import cospeech  # noqa: F401  # Importing it first turns off the libraries' telemetry.
