"""Send a running engine's poses to a VMC app, such as VSeeFace, Warudo, EVMC4U or VRM4U."""

import argparse
import socket
import time
from pathlib import Path

from cospeech.commands._stream_options import add_stream_options, chosen_stream
from cospeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stream_options(parser)
    parser.add_argument("--host", default="127.0.0.1", help="of the app (default: %(default)s)")
    parser.add_argument("--port", type=int, default=39539, help="of the app (default: %(default)s)")
    parser.add_argument(
        "--vrm", type=Path, metavar="FILE", help="the app's avatar, for its build and its face"
    )
    parser.add_argument(
        "--bone-map", type=Path, metavar="FILE", help="its bones, where the guess is wrong"
    )
    parser.add_argument(
        "--body-fit",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="fit the arms to its body (default on)",
    )
    parser.add_argument(
        "--blend-shapes",
        choices=("vrm0", "vrm1", "arkit"),
        help="the names to send the face by (default: the avatar's own, or else vrm0)",
    )


def run(arguments: argparse.Namespace) -> None:
    from cospeech.formats.avatar import read_avatar
    from cospeech.formats.avatar_body import measure_avatar
    from cospeech.formats.bone_map import read_bone_map
    from cospeech.formats.vmc import VmcEncoder
    from cospeech.subscription import subscribe

    if arguments.bone_map and not arguments.vrm:
        raise UserError("--bone-map names an avatar's bones; give --vrm too")
    bone_map = read_bone_map(arguments.bone_map) if arguments.bone_map else None
    avatar = read_avatar(arguments.vrm, bone_map) if arguments.vrm else None
    body = measure_avatar(avatar) if avatar and arguments.body_fit else None
    encoder = VmcEncoder(avatar, arguments.blend_shapes, body)
    if not 0 < arguments.port < 2**16:
        raise UserError(f"there is no port {arguments.port}; choose 1 to 65535")
    try:
        target = (socket.gethostbyname(arguments.host), arguments.port)
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"cannot find the host {arguments.host!r}; give its IPv4 address"
        ) from error
    address, agent = chosen_stream(arguments)
    with (
        subscribe(address, agent, arguments.keys) as poses,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        print(f"Sending {address} to {target[0]}:{target[1]} as VMC. Ctrl-C stops.", flush=True)
        start = time.perf_counter()
        for pose in poses:
            for datagram in encoder.encode(pose, time.perf_counter() - start):
                sender.sendto(datagram, target)
