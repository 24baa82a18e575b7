"""The pose stream on a robot."""
