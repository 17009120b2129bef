"""Read an arch list as people have it: in PyTorch's, CMake's or nvcc's spelling."""

from collections.abc import Iterable
from typing import NamedTuple

from ..errors import Error
from . import assignment, flags
from .entry import KEYWORDS, Entry, Style, for_keyword
from .targets import Code
from .toolkits import Toolkit, Toolkits
from .words import NAMED, Number, split

MAX_CHARACTERS = 10_000

_TOOL_THAT_READS = {
    "TORCH_CUDA_ARCH_LIST": Style.TORCH,
    "CMAKE_CUDA_ARCHITECTURES": Style.CMAKE,
    "CUDA_ARCHITECTURES": Style.CMAKE,
    "CUDAARCHS": Style.CMAKE,
}


class TypedList(NamedTuple):
    """An arch list as it was typed, and what it means."""

    variable: str | None
    value: str
    tool: Style | None  # the one that reads the variable, if that is known
    entries: list[Entry]

    @property
    def style(self) -> Style:
        """The spelling in which to write additions to the list."""
        return self.tool or self.entries[0].style

    @property
    def codes(self) -> set[Code]:
        codes: set[Code] = set()
        for entry in self.entries:
            codes.update(entry.codes)
        return codes


def parse(text: str, toolkit: Toolkit, toolkits: Toolkits) -> TypedList:
    """Read a list, or an assignment of one. The toolkit matters only for `all` and `all-major`."""
    if len(text) > MAX_CHARACTERS:
        raise Error(f"The arch list is longer than the limit of {MAX_CHARACTERS:,} characters.")
    variable, value = assignment.parse(text)
    tool = _TOOL_THAT_READS.get(variable.upper()) if variable else None
    words = split(value)
    if not words:
        raise Error("The arch list is empty. Write it like '8.0;8.6;9.0+PTX'.")
    if any(map(flags.is_flag, words)):
        entries = flags.entries(words, toolkit)
    else:
        entries = _entries(words, toolkit, style_if_bare=tool or Style.CMAKE)
    for entry in entries:
        if not all(map(toolkits.exists, entry.targets)):
            fix = "`ctk-catalog arch list` shows the real ones."
            raise Error(f"{entry.text!r} is not a GPU architecture. {fix}")
    return TypedList(variable, value, tool, entries)


def _entries(words: Iterable[str], toolkit: Toolkit, style_if_bare: Style) -> list[Entry]:
    entries = []
    for typed in words:
        word = typed.lower()
        number = Number.parse(word)
        if number:
            entries.append(_for_number(typed, number, style_if_bare))
        elif word in NAMED:
            entries += _entries(NAMED[word].split(), toolkit, style_if_bare)
        elif word in KEYWORDS:
            entries.append(for_keyword(word, Style.CMAKE, toolkit))
        else:
            forms = "8.6, 9.0a, 12.0+PTX, Ampere, 86-real or -gencode=arch=compute_86,code=sm_86"
            raise Error(f"{typed!r} is not a GPU architecture. Write entries like {forms}.")
    return entries


def _for_number(text: str, number: Number, style_if_bare: Style) -> Entry:
    cubin = Code(number.target)
    ptx = Code(number.target, is_ptx=True)
    if number.is_bare and style_if_bare is Style.CMAKE:
        # To CMake a bare 86 means both, while to PyTorch 8.6 is the cubin alone.
        return Entry(text, Style.CMAKE, (cubin, ptx))
    style = Style.CMAKE if number.ending.startswith("-") else Style.TORCH
    if number.prefix == "compute_" or number.ending == "-virtual":
        return Entry(text, style, (ptx,))
    if number.ending == "+ptx":
        return Entry(text, style, (cubin, ptx))
    return Entry(text, style, (cubin,))
