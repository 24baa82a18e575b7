"""Answer `avatar` requests. Each file is read in a process of its own, away from the engine."""

import asyncio
import hashlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from cospeech.errors import UserError
from cospeech.web import maps

MAX_AVATAR_MB = 256
_MOST_HELD_BYTES = 2 * MAX_AVATAR_MB * 2**20  # of all pages' files together
_MOST_BONE_MAP_BYTES = 5000  # It goes on a command line.
_READING_SECONDS = 120.0
_REMEMBERED = 16  # replies, so that a page that is loaded again need not wait


class Avatars:
    """A file may come in parts, which are kept under their sender until the last."""

    def __init__(self) -> None:
        self._parts: dict[object, list[memoryview]] = {}
        self._held_bytes = 0
        self._replies: dict[bytes, bytes] = {}  # by the file's hash
        self._reader = ThreadPoolExecutor(1, "avatar")
        self._process: subprocess.Popen[bytes] | None = None

    async def answer(self, sender: object, fields: dict[str, Any]) -> dict[str, Any]:
        try:
            self._add(sender, fields)
            if maps.field(fields, "more", bool):
                return {"ok": True}
            if len(fields.get("bone_map", b"")) > _MOST_BONE_MAP_BYTES:
                raise UserError("the bone map is too long; name only the humanoid's joints")
            bone_map = json.dumps(maps.field(fields, "bone_map", dict[str, str | int | None], {}))
        except UserError:
            self.drop(sender)
            raise
        parts = self._parts.pop(sender)
        try:
            reading = self._reader.submit(self._read, parts, bone_map)
            return maps.fields_of(await asyncio.wrap_future(reading))
        finally:
            self._held_bytes -= _size(parts)

    def drop(self, sender: object) -> None:
        self._held_bytes -= _size(self._parts.pop(sender, []))

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)
        if self._process:
            self._process.kill()

    def _add(self, sender: object, fields: dict[str, Any]) -> None:
        part = maps.field(fields, "file", memoryview)
        if not part or fields.keys() - {"file", "more", "bone_map", "agent"}:
            raise UserError("avatar takes the bytes of a GLB or VRM as `file`; see docs/web.md")
        parts = self._parts.setdefault(sender, [])
        if len(parts) >= 4096 or _size(parts) + len(part) > MAX_AVATAR_MB * 2**20:
            raise UserError(
                f"an avatar may have {MAX_AVATAR_MB} MB, in up to 4,096 parts; leave its images out"
            )
        if self._held_bytes + len(part) > _MOST_HELD_BYTES:
            raise UserError("too many avatars are being read; send it again later")
        parts.append(part)
        self._held_bytes += len(part)

    def _read(self, parts: Sequence[memoryview], bone_map: str) -> bytes:
        digest = hashlib.sha256(bone_map.encode())
        for part in parts:
            digest.update(part)
        if not (reply := self._replies.pop(digest.digest(), None)):
            reply = self._run_reader(parts, bone_map)
        self._replies[digest.digest()] = reply
        if len(self._replies) > _REMEMBERED:
            del self._replies[next(iter(self._replies))]
        return reply

    def _run_reader(self, parts: Sequence[memoryview], bone_map: str) -> bytes:
        # -P keeps a file in the working folder from standing in for a package.
        process = self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cospeech.web.avatar_reader", bone_map],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # The reply carries its warnings.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # The engine needs the cores.
            start_new_session=True,  # Ctrl-C is the engine's alone to handle.
        )
        assert process.stdin and process.stdout
        timer = threading.Timer(_READING_SECONDS, process.kill)
        timer.start()
        with suppress(OSError), process.stdin:  # If it has died, its exit code says so.
            process.stdin.writelines(parts)
        with process.stdout:
            reply = process.stdout.read()
        failed = process.wait()
        timer.cancel()
        if failed:
            raise UserError("the avatar is damaged, or too large to read; export it again")
        return reply


def _size(parts: Sequence[memoryview]) -> int:
    return sum(map(len, parts))
