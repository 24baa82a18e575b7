"""What the adapters for Pipecat and LiveKit share. It imports neither."""
