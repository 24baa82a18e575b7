"""The options of commands that subscribe to the pose stream."""

import argparse
from pathlib import Path


def add_stream_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--address", metavar="ADDR", help="of the pose stream (default: the engine's default)"
    )
    parser.add_argument("--agent", help="whose poses to follow (default: the default agent)")
    parser.add_argument("--keys", type=Path, metavar="DIR", help="for an encrypted pose stream")


def chosen_stream(arguments: argparse.Namespace) -> tuple[str, str]:
    """The address and the agent. Their defaults come with ZeroMQ, which help must not wait for."""
    from cospeech_client import wire

    return arguments.address or wire.POSE_ADDRESS, arguments.agent or wire.DEFAULT_AGENT
