"""The choices and defaults that both the settings and `--help` name. It loads nothing slow."""

from typing import Literal, get_args

BackendName = Literal["auto", "cpu", "cpu-int8", "cuda", "tensorrt", "torch"]
BACKENDS = get_args(BackendName)
PostureName = Literal["standing", "seated"]
POSTURES = get_args(PostureName)
SOURCES = ("mic", "socket", "none")
VIEW_HOST = "127.0.0.1"
VIEW_PORT = 8080
# These repeat the client's, because importing the client would load NumPy.
POSE_ADDRESS = "tcp://127.0.0.1:5556"
SPEECH_ADDRESS = "tcp://127.0.0.1:5557"
