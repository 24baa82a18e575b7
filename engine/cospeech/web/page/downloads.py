"""A page's download of a clip. Its avatar may be larger than a message, so all goes in parts."""

from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakKeyDictionary

import msgspec

from cospeech.errors import UserError
from cospeech.web import Page
from cospeech.web.avatars import MAX_AVATAR_MB
from cospeech.web.page.worker import Worker

_PART_BYTES = 2**22
_MOST_HELD_BYTES = 2 * MAX_AVATAR_MB * 2**20  # for all pages together


class ClipPart(msgspec.Struct):
    """The next bytes of the poses and of the avatar's file."""

    format: Literal["glb", "vrma", "bvh"]
    first: bool = True
    last: bool = True
    poses: bytes = b""
    has_face: bool = False
    avatar: bytes = b""


@dataclass
class _Download:
    poses: bytearray = field(default_factory=bytearray)
    avatar: bytearray = field(default_factory=bytearray)
    file: memoryview | bytes = b""  # what the page has yet to fetch


class Downloads:
    """What a page leaves unfinished goes when that page does."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._held: WeakKeyDictionary[Page, _Download] = WeakKeyDictionary()

    def add(self, page: Page, part: ClipPart) -> None:
        """The last part makes the file."""
        download = self._held.pop(page, None)
        if part.first:
            download = _Download()
        if not download:
            raise UserError("the clip's first part is missing; download it again")
        download.poses += part.poses
        download.avatar += part.avatar
        held = [download, *self._held.values()]
        if sum(len(one.poses) + len(one.avatar) + len(one.file) for one in held) > _MOST_HELD_BYTES:
            raise UserError("too many large clips are being made; download it again later")
        if part.last:
            arguments = f".{part.format}", download.poses, part.has_face, download.avatar
            download = _Download(file=memoryview(self._worker.do("clip", *arguments)))
        self._held[page] = download

    def take(self, page: Page) -> memoryview | bytes:
        """The file's next part, which is empty after the last."""
        if not (download := self._held.pop(page, None)):
            raise UserError("no clip has been made; download it again")
        if download.file:
            self._held[page] = _Download(file=download.file[_PART_BYTES:])
        return download.file[:_PART_BYTES]
