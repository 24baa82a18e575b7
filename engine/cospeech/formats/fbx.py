"""The binary FBX container: a tree of records, each with a name and a list of values.

Values stay as they were stored until they are asked for, so a file is written back unchanged.
"""

import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAGIC = b"Kaydara FBX Binary  \0\x1a\0"
_NUMBERS = {"Y": "<h", "C": "<B", "B": "<B", "Z": "<b", "I": "<i", "F": "<f", "D": "<d", "L": "<q"}
_ARRAYS = {"f": "<f4", "d": "<f8", "l": "<i8", "i": "<i4", "b": "u1", "c": "u1"}
_SEPARATOR = "\0\x01"  # between an object's name and its class
_FOOTER_START, _FOOTER_END = 16, 140  # bytes before its run of zeros, and after it


def stored(value: Any) -> bytes:
    """A Python int is stored in 32 bits, and a NumPy int64 in 64, as IDs and times must be."""
    if isinstance(value, np.ndarray):
        code = next(code for code, dtype in _ARRAYS.items() if dtype == value.dtype)
        data = zlib.compress(value.tobytes(), 1)
        is_packed = len(data) < value.nbytes
        data = data if is_packed else value.tobytes()
        return code.encode() + struct.pack("<III", value.size, is_packed, len(data)) + data
    if isinstance(value, str):
        text = value.encode(errors="surrogateescape")
        return b"S" + struct.pack("<I", len(text)) + text
    code = "L" if isinstance(value, np.int64) else "I" if isinstance(value, int) else "D"
    return code.encode() + struct.pack(_NUMBERS[code], value)


@dataclass(eq=False)
class Record:
    kind: str
    values: list[bytes] = field(default_factory=list)  # as stored
    children: list["Record"] = field(default_factory=list)
    is_block: bool = False  # whether it ends with an empty record even if it has no children

    @classmethod
    def of(cls, kind: str, *values: Any, children: Sequence["Record"] | None = None) -> "Record":
        return cls(kind, list(map(stored, values)), list(children or ()), children is not None)

    def __getitem__(self, index: int) -> Any:
        code, data = chr(self.values[index][0]), self.values[index][1:]
        if code in _NUMBERS:
            return struct.unpack(_NUMBERS[code], data)[0]
        if code in _ARRAYS:
            count, is_packed, _ = struct.unpack_from("<III", data)
            data = zlib.decompressobj().decompress(data[12:], 8 * count) if is_packed else data[12:]
            return np.frombuffer(data, _ARRAYS[code], count)
        return data[4:].decode(errors="surrogateescape") if code == "S" else data[4:]

    @property
    def name(self) -> str:
        """Of an object, whose values are its ID, its name and class, and its type."""
        return str(self[1].partition(_SEPARATOR)[0])

    @name.setter
    def name(self, name: str) -> None:
        self.values[1] = stored(name + _SEPARATOR + self[1].partition(_SEPARATOR)[2])

    def all(self, kind: str) -> list["Record"]:
        return [child for child in self.children if child.kind == kind]

    def child(self, kind: str) -> "Record":
        """The first of this kind, which is added if there is none."""
        if not self.all(kind):
            self.children.append(Record(kind, is_block=True))
        return self.all(kind)[0]

    def properties(self) -> dict[str, list[Any]]:
        rows = [row for table in self.all("Properties70") for row in table.children]
        return {row[0]: [row[at] for at in range(4, len(row.values))] for row in rows}

    def set_property(self, name: str, *rest: Any) -> None:
        """`rest` holds its type, its label, its flags and then its values."""
        rows = self.child("Properties70").children
        at = next((at for at, row in enumerate(rows) if row[0] == name), len(rows))
        rows[at : at + 1] = [Record.of("P", name, *rest)]


class Fbx:
    def __init__(self, content: bytes) -> None:
        """Raises ValueError if it is damaged."""
        self.root = Record("")
        try:
            (self.version,) = struct.unpack_from("<I", content, len(MAGIC))
            self._header = struct.Struct("<QQQB" if self.version >= 7500 else "<IIIB")
            at = self._read_children(self.root, content, len(MAGIC) + 4, len(content))
        except (struct.error, IndexError, RecursionError) as error:
            raise ValueError("it is cut short or damaged") from error
        # The footer's start is a checksum of the time of creation, which is left as it is.
        self._footer = content[at : at + _FOOTER_START], content[-_FOOTER_END:]

    def objects(self) -> dict[int, Record]:
        return {record[0]: record for record in self.root.child("Objects").children}

    def links(self) -> dict[int, list[int]]:
        """For each object, those that are connected to it, such as a model's children."""
        links = defaultdict(list)
        for link in self.root.child("Connections").children:
            if link[0] == "OO":
                links[link[2]].append(link[1])
        return links

    def to_bytes(self) -> bytes:
        content = bytearray(MAGIC + struct.pack("<I", self.version))
        self._write_children(self.root, content)
        content += self._footer[0]
        return bytes(content + bytes(16 - len(content) % 16 + 4) + self._footer[1])

    def _read_children(self, parent: Record, content: bytes, at: int, end: int) -> int:
        while at < end:
            stop, count, _, length = self._header.unpack_from(content, at)
            at += self._header.size
            if not stop:
                parent.is_block = True
                return at
            if not at <= stop <= end:
                raise ValueError("it is cut short or damaged")
            record = Record(content[at : at + length].decode())
            at += length
            for value in _values(content, at, count):
                record.values.append(value)
                at += len(value)
            self._read_children(record, content, at, stop)
            parent.children.append(record)
            at = stop
        return at

    def _write_children(self, parent: Record, content: bytearray) -> None:
        for record in parent.children:
            start, kind, values = len(content), record.kind.encode(), b"".join(record.values)
            content += bytes(self._header.size) + kind + values
            self._write_children(record, content)
            sizes = len(content), len(record.values), len(values), len(kind)
            self._header.pack_into(content, start, *sizes)
        if parent.children or parent.is_block:
            content += bytes(self._header.size)


def _values(content: bytes, at: int, count: int) -> Iterator[bytes]:
    for _ in range(count):
        code = chr(content[at])
        if code in _NUMBERS:
            size = struct.calcsize(_NUMBERS[code])
        elif code in _ARRAYS:
            size = 12 + struct.unpack_from("<I", content, at + 9)[0]
        else:
            size = 4 + struct.unpack_from("<I", content, at + 1)[0]
        yield content[at : at + 1 + size]
        at += 1 + size


def label(name: str, kind: str) -> str:
    """An object's name, as it is stored."""
    return name + _SEPARATOR + kind
