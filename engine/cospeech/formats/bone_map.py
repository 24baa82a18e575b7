"""The file that names a rig's bone for each humanoid joint, in JSON or TOML."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from cospeech.errors import UserError
from cospeech.formats.inputs import opened_input
from cospeech.pose.bone_names import UNITY_THUMB
from cospeech.pose.humanoid import HUMANOID, SIDES

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class BoneMap:
    """`bones` holds, by humanoid joint, a bone's name, its number in its file, or None for none."""

    path: Path
    bones: Mapping[str, str | int | None]

    def numbers(self, names: Sequence[str]) -> dict[str, int | None]:
        """Each bone as an index into `names`, which are those of the rig's file."""
        numbers = {joint: self._number(joint, names) for joint in self.bones}
        users: dict[int, str] = {}
        for joint, number in numbers.items():
            if number is not None and users.setdefault(number, joint) != joint:
                raise UserError(
                    f"{self.path} gives {self.bones[joint]!r} to both {users[number]} and {joint}; "
                    "give each its own bone"
                )
        return numbers

    def _number(self, joint: str, names: Sequence[str]) -> int | None:
        bone = self.bones[joint]
        if bone is None or (isinstance(bone, int) and 0 <= bone < len(names)):
            return bone
        matches = [number for number, name in enumerate(names) if name == bone]
        if len(matches) == 1:
            return matches[0]
        fault = f"{self.path} gives {joint} the bone {bone!r}"
        if matches:
            raise UserError(f"{fault}, but several have that name; give a number from {matches}")
        choices = _nearest(str(bone), [name for name in names if name])
        raise UserError(f"{fault}, which the rig lacks; its nearest names are {choices}")


def read_bone_map(path: Path) -> BoneMap:
    with opened_input(path, MAX_BYTES) as file:
        content = file.read()
    try:
        # Windows PowerShell saves a command's output as UTF-16.
        text = content.decode(json.detect_encoding(content))
        is_json = text.lstrip().startswith("{")  # whatever the file is called
        table = json.loads(text) if is_json else tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise UserError(
            f'{path} is not JSON or TOML ({error}); write {{"leftHand": "its bone"}}, '
            'or lines such as leftHand = "its bone"'
        ) from error
    if isinstance(table, dict) and len(table) == 1 and isinstance(table.get("bones"), dict):
        table = table["bones"]
    if not isinstance(table, dict):
        raise UserError(f'{path} is not a table of names; write {{"leftHand": "its bone"}}')
    joints = _joints_by_key({_key(name) for name in table})
    bones: dict[str, str | int | None] = {}
    for name, bone in table.items():
        if not (joint := joints.get(_key(name))):
            cure = f"the nearest are {_nearest(name, HUMANOID.joints)}"
            if _key(str(bone)) in joints:
                cure = "put the humanoid's name first, and the rig's after it"
            raise UserError(f"{path}: the humanoid has no {name!r}; {cure}")
        if joint in bones:
            raise UserError(f"{path} names {joint} twice; remove one")
        if bone is True or not isinstance(bone, str | int | None):
            raise UserError(f'{path}: {name} is {bone!r}; give a bone\'s name, or "" for none')
        bones[joint] = None if bone is False or bone == "" else bone
    return BoneMap(path, bones)


def bone_map_text(numbers: Mapping[str, int], names: Sequence[str]) -> str:
    """JSON for every humanoid joint. A bone whose name would not single it out is a number."""
    uses = Counter(names)
    bones = {j: names[n] if names[n] and uses[names[n]] == 1 else n for j, n in numbers.items()}
    table = {joint: bones.get(joint) for joint in HUMANOID.joints}
    return json.dumps(table, indent=2, ensure_ascii=False)


def _key(name: str) -> str:
    """`leftHand`, `LeftHand` and `left_hand` are one joint."""
    return re.sub(r"[\s_]", "", name.lower())


def _joints_by_key(keys: set[str]) -> dict[str, str]:
    joints = {_key(joint): joint for joint in HUMANOID.joints}
    if any(key.endswith("thumbintermediate") for key in keys):
        joints |= {_key(s + name): s + ours for s in SIDES for ours, name in UNITY_THUMB.items()}
    return joints


def _nearest(name: str, names: Sequence[str]) -> str:
    by_lower = {each.lower(): each for each in names}
    return ", ".join(by_lower[each] for each in get_close_matches(name.lower(), by_lower, 6, 0))
