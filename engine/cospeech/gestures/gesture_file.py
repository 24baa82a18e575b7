"""The TOML file that describes one gesture. The file's name, less `.toml`, is the gesture's.

Places and directions are `[out, up, forward]`. "Out" is away from the body's midline on the hand's
own side, so one file serves either hand. Places are centimetres on the humanoid, whose shoulder
joint is at [21, 11, 0] from the chest and whose arm is 56 long. A direction may also be words,
which are added up: "up", or "forward forward in".
"""

import tomllib
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from cospeech.errors import UserError
from cospeech.files import check_format
from cospeech.gestures.hand_shapes import SHAPE_NAMES

FORMAT = 1
_WORDS = {
    "out": (1, 0, 0),
    "in": (-1, 0, 0),
    "up": (0, 1, 0),
    "down": (0, -1, 0),
    "forward": (0, 0, 1),
    "back": (0, 0, -1),
}
_Length = Annotated[float, Meta(ge=-100, le=100)]
_Degrees = Annotated[float, Meta(ge=-60, le=60)]
_Vector = tuple[_Length, _Length, _Length]
_Turn = tuple[_Degrees, _Degrees, _Degrees]
_Form = TypeVar("_Form", bound="Heading")
_Seconds = Annotated[float, Meta(ge=0.2, le=2)]


def direction(value: str | tuple[float, float, float]) -> tuple[float, ...]:
    """A vector of length 1."""
    parts: list[tuple[float, float, float]] = []
    for part in value.split() if isinstance(value, str) else [value]:
        if isinstance(part, str) and part not in _WORDS:
            raise ValueError(f"{part!r} is no direction; choose from {', '.join(_WORDS)}")
        parts.append(_WORDS[part] if isinstance(part, str) else part)
    total = [sum(axis) for axis in zip(*parts, strict=True)]
    if not (length := sum(axis * axis for axis in total) ** 0.5):
        raise ValueError(f"the direction {value!r} points nowhere")
    return tuple(axis / length for axis in total)


class HandPose(Struct, forbid_unknown_fields=True, kw_only=True):
    """Each value moves smoothly between the keys that give it, and stays put outside them."""

    wrist: _Vector | None = None  # from the gesture's anchor
    fingers: str | _Vector | None = None  # where they would point if they were straight
    palm: str | _Vector | None = None  # where it faces
    elbow: str | _Vector | None = None  # where it sticks out; down and a little out by default
    shape: str | None = None  # one of `SHAPE_NAMES`; "relaxed" by default
    shoulder: Annotated[float, Meta(ge=-15, le=30)] | None = None  # degrees raised
    touch: bool = False  # this `wrist` meets the body or the other hand, so it is never varied

    def __post_init__(self) -> None:
        for value in (self.fingers, self.palm, self.elbow):
            if value is not None:
                direction(value)
        if self.fingers and self.palm:
            pairs = zip(direction(self.fingers), direction(self.palm), strict=True)
            if abs(sum(a * b for a, b in pairs)) > 0.95:
                raise ValueError("`fingers` and `palm` should be at about right angles")
        if self.shape is not None and self.shape not in SHAPE_NAMES:
            raise ValueError(f"{self.shape!r} is no shape; choose from {', '.join(SHAPE_NAMES)}")


class Key(HandPose):
    time: Annotated[float, Meta(ge=-0.8, le=10)]  # seconds after the stroke
    # Degrees added to the model's motion: bend forward, turn to the leading hand, tilt to it.
    head: _Turn | None = None
    trunk: _Turn | None = None
    other: HandPose | None = None  # the second hand, where it does not mirror the leading one


class Heading(Struct, kw_only=True):
    format: int
    description: str
    triggers: tuple[Annotated[str, Meta(pattern=r"\S")], ...] = ()
    face: str | None = None  # the name of an expression; the face's layer checks it

    def __post_init__(self) -> None:
        if len(self.description.strip().splitlines()) != 1:
            raise ValueError("`description` must be one line that says when to use it")


class GestureFile(Heading, forbid_unknown_fields=True):
    key: Annotated[list[Key], Meta(min_length=1, max_length=200)]
    hand: Literal["either", "left", "right", "both"] = "either"  # the character's own
    # Where the leading wrist is measured from. "target" and "listener" measure from the shoulder
    # joint, with forward running to the cue's target or to the listener.
    anchor: Literal["chest", "head", "target", "listener"] = "chest"
    prepare: _Seconds = 0.5  # to reach the first key, when there is time
    hold: Annotated[float, Meta(ge=0, le=10)] = 0.4  # after the last key
    retract: _Seconds = 0.75

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(later.time <= key.time for key, later in pairwise(self.key)):
            raise ValueError("each key's `time` must be later than the one before")
        if self.hand == "both" and self.others:
            raise ValueError('`hand = "both"` mirrors the leading hand; remove it, or `other`')
        if self.hand == "both" and self.anchor != "chest":
            raise ValueError('`hand = "both"` needs the chest as its anchor; remove one of the two')
        for poses in (self.key, self.others):
            fields = [f for f in HandPose.__struct_fields__ if any(getattr(p, f) for p in poses)]
            if fields and not {"wrist", "fingers", "palm"} <= set(fields):
                raise ValueError("a hand needs `wrist`, `fingers` and `palm`, each in some key")

    @property
    def others(self) -> list[HandPose]:
        return [key.other for key in self.key if key.other]


def read_heading(path: Path) -> Heading:
    """Of one of our own files. Parsing the keys of all 50 would take most of the time."""
    return msgspec.toml.decode(path.read_bytes().partition(b"[[key]]")[0], type=Heading)


def read_gesture_file(path: Path) -> GestureFile:
    return converted(path, read_table(path), GestureFile)


def read_table(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); check the path") from error
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8 ({error}); mend that place") from error
    if not isinstance(table.get("format"), int):
        raise UserError(
            f"{path} states no format number; begin it with the line: format = {FORMAT}"
        )
    check_format(path, "gesture", table["format"], FORMAT)
    return table


def converted(path: Path, table: dict[str, Any], form: type[_Form]) -> _Form:
    try:
        return msgspec.convert(table, form)
    except msgspec.ValidationError as error:
        raise UserError(f"{path} is not a valid gesture: {error}") from error
