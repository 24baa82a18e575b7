"""Check settings against their type annotations with msgspec, and say how to mend a wrong one."""

import difflib
import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta, inspect

from cospeech.errors import UserError

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]

_WANTED: dict[type, str] = {
    inspect.BoolType: "true or false",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number",
    inspect.StrType: "text in quotes",
    inspect.DictType: "a table",
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}); check the path") from error
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8 ({error}); mend that place") from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the name of the file before any refusal in the block."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def check_fields(settings: Any) -> None:
    """Check each field of a dataclass."""
    for field in fields(settings):
        checked(field.name, getattr(settings, field.name), field.type)


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UserError(f"there is no setting {name!r}; did you mean {nearest(name, known)!r}?")


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as the type `kind`. The message of a refusal opens with `name`."""
    # msgspec has no unions such as `str | Path`, so it is given one member at a time.
    members = get_args(kind) if isinstance(kind, UnionType) else (kind,)
    for member in members:
        try:
            # It also refuses subclasses of float, such as NumPy's.
            return msgspec.convert(float(value) if isinstance(value, float) else value, member)
        except msgspec.ValidationError as error:
            reason = str(error)
    raise UserError(f"{name} cannot be {value!r}; {_cure(value, members[0]) or reason}")


def nearest(wrong: str, choices: Iterable[str], cutoff: float = 0) -> str | None:
    """The choice that is most like `wrong`, if the likeness (0 to 1) reaches `cutoff`."""
    return next(iter(difflib.get_close_matches(wrong.lower(), list(choices), 1, cutoff)), None)


def _cure(value: Any, kind: Any) -> str | None:
    """None for a nested type, where msgspec's own message says which item is wrong."""
    match wanted := inspect.type_info(kind):
        case inspect.LiteralType(values=choices):
            return f"did you mean {nearest(str(value), map(str, choices))!r}?"
        case inspect.IntType(ge=low, le=high) | inspect.FloatType(ge=low, le=high):
            is_whole = isinstance(wanted, inspect.IntType)
            if isinstance(value, int if is_whole else int | float) and not isinstance(value, bool):
                limit = high if high is not None and value > high else low
                return None if limit is None else f"the nearest valid value is {limit}"
        case inspect.CustomType(cls=cls) if cls is Path:
            return "give a path"
    return f"give {_WANTED[type(wanted)]}" if type(wanted) in _WANTED else None
