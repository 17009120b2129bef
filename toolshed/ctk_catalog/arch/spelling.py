"""Say which spelling a list was read in, and whether the tool that it is for would take it."""

import re

from .entry import Style, spell
from .lists import TypedList
from .words import NAMED, Number, split

_TORCH_ENTRY = re.compile(r"[0-9]+\.[0-9][af]?(\+PTX)?")
_CMAKE_ENTRY = re.compile(r"[0-9]+[af]?(-real|-virtual)?")


def styles(typed: TypedList) -> list[Style]:
    """Return the spellings of the list's entries, in the order in which they first come."""
    return list(dict.fromkeys(entry.style for entry in typed.entries))


def notes(typed: TypedList) -> list[str]:
    """Return sentences that tell how the list was understood."""
    subject = typed.variable or "the list"
    tools = " and ".join(f"{style.value}'s" for style in styles(typed))
    lines = [f"Read {subject} in {tools} spelling."]
    numbers = filter(None, map(Number.parse, split(typed.value)))
    bare = next((number.target for number in numbers if number.is_bare), None)
    if bare and typed.tool is None:
        lines.append(
            f"To CMake a bare {bare} means machine code and PTX, but many setup.py files give no "
            f"PTX for it. To check such a build, write {bare.dotted}."
        )
    return lines


def mistakes(typed: TypedList) -> list[str]:
    """Return why the tool that reads the list's variable would refuse its spelling, with the fix.

    We read a list however it is spelt, but neither PyTorch nor CMake does.
    """
    if typed.tool is None:
        return []
    refused_by = _refused_by_torch if typed.tool is Style.TORCH else _refused_by_cmake
    refused = list(dict.fromkeys(refused_by(typed.value)))
    if not refused:
        return []
    named = ", ".join(repr(word) if word else "a spare separator" for word in refused)
    right = spell(typed.codes, typed.tool)
    return [f'{typed.tool.value} refuses {named} in {typed.variable}. Write "{right}".']


def _refused_by_torch(value: str) -> list[str]:
    names = {name.title() for name in NAMED}
    words = re.split("[ ;]", value)
    return [word for word in words if word not in names and not _TORCH_ENTRY.fullmatch(word)]


def _refused_by_cmake(value: str) -> list[str]:
    if value in ("all", "all-major"):
        return []
    words = re.split(";+", value.rstrip(";"))  # CMake minds an empty entry only at the start
    return [word for word in words if not _CMAKE_ENTRY.fullmatch(word)]
