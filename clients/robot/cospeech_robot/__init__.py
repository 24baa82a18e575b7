"""The pose stream on a robot."""

import cospeech  # noqa: F401  # Importing it first turns off the libraries' telemetry.
from cospeech_robot.controller import Controller
from cospeech_robot.robot import Robot, load_robot

__all__ = ["Controller", "Robot", "load_robot"]
