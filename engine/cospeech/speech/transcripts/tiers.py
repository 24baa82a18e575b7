"""Find the words among the tiers of a TextGrid or a table."""

import re
from collections.abc import Sequence


def choose_tier(names: Sequence[str], wanted: str | None) -> int:
    """The index of `wanted`, or else of "words", of a name like "Ann - words", or of the only one.

    Raises ValueError if that leaves none or several.
    """

    def matching(pattern: str) -> list[int]:
        return [at for at, name in enumerate(names) if re.search(pattern, name.strip(), re.I)]

    if wanted is not None:
        found = matching(f"^{re.escape(wanted.strip())}$")
        if not found:
            raise ValueError(f"it has no tier {wanted!r}; give --tier one of {list(names)}")
    else:
        found = matching("^words?$") or matching(r"(?<![a-z])words?(?![a-z])") or matching("")
    if len(found) == 1:
        return found[0]
    choices = [names[at] for at in found]
    if len({name.casefold() for name in choices}) == 1:
        raise ValueError(f"{len(found)} of its tiers are named {choices[0]!r}; rename all but one")
    raise ValueError(
        f"the words could be in any of the tiers {choices}; "
        f'choose one with --tier "{choices[0]}", or rename it "words"'
    )
