"""A process that reads an avatar's bytes from its input, and writes the reply to `avatar`.

Its one argument is the bone map, in JSON.
"""

import json
import logging
import logging.handlers
import struct
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgpack

from cospeech.errors import UserError
from cospeech.formats.avatar import Avatar
from cospeech.formats.avatar_plan import avatar_plan
from cospeech.formats.bone_map import BoneMap
from cospeech.formats.glb import Glb
from cospeech.pose.humanoid import HUMANOID

_MOST_MEMORY = 4 * 2**30  # bytes; a small file can claim a huge mesh


def reply_to(content: bytes, bones: Mapping[str, str | int | None]) -> dict[str, Any]:
    try:
        if unknown := bones.keys() - HUMANOID.joints:
            raise UserError(f"the humanoid has no {min(unknown)!r}; use VRM 1's names for bones")
        # That path is only what the bone map's errors call it.
        avatar = Avatar(_whole_glb(content), BoneMap(Path("the bone map"), bones))
        return {"ok": True, **avatar_plan(avatar)}
    except UserError as error:
        return {"ok": False, "error": str(error).replace(" (--bone-map)", "")}
    except (LookupError, TypeError, ValueError, AttributeError, struct.error) as error:
        problem = f"the file has no readable skeleton or face ({error!r:.200}); export it again"
        return {"ok": False, "error": problem}


def _whole_glb(content: bytes) -> Glb:
    """Unlike `read_glb`, this has no folder to look in, so the file can make it open nothing."""
    size, text_size = struct.unpack_from("<II", content.ljust(16), 8)
    if not content.startswith(b"glTF\2\0\0\0") or size > len(content):
        raise UserError("that is not a whole GLB or VRM file; export it as binary glTF 2.0")
    document = json.loads(content[20 : 20 + text_size])
    if any("uri" in buffer for buffer in document.get("buffers", [])):
        raise UserError("the avatar's data lies in other files; export it as one GLB or VRM")
    return Glb(document, [content[28 + text_size : size]])


def main() -> None:
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, hard))
    logging.getLogger().addHandler(logged := logging.handlers.BufferingHandler(1000))
    reply = reply_to(sys.stdin.buffer.read(), json.loads(sys.argv[1]))
    if reply["ok"]:
        reply["warnings"] += [record.getMessage() for record in logged.buffer]
    sys.stdout.buffer.write(msgpack.packb(reply, unicode_errors="replace"))


if __name__ == "__main__":
    main()
