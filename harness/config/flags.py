"""A runtime's flags, written as on a command line and kept as words."""

import shlex
from typing import Annotated

from pydantic import AfterValidator


def _splittable(entry: str) -> str:
    if "\N{NO-BREAK SPACE}" in entry:
        raise ValueError("it has a no-break space, as pasted text may; use a plain one")
    shlex.split(entry)  # raises ValueError on an open quote
    return entry


Entry = Annotated[str, AfterValidator(_splittable)]
Entries = tuple[Entry, ...]


def words(entries: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for entry in entries for word in shlex.split(entry))


def without(flags: tuple[str, ...], entry: str) -> tuple[str, ...]:
    """`flags`, less every run of words that spells `entry`."""
    unwanted = tuple(shlex.split(entry))
    kept, index = [], 0
    while index < len(flags):
        if unwanted and flags[index : index + len(unwanted)] == unwanted:
            index += len(unwanted)
        else:
            kept.append(flags[index])
            index += 1
    return tuple(kept)
