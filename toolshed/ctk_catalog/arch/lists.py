"""Read an arch list as people have it: in PyTorch's, CMake's or nvcc's spelling."""

import re
from collections.abc import Iterable

from ..errors import Error
from . import flags
from .entry import KEYWORDS, Entry, Style, for_keyword
from .targets import Code
from .toolkits import Toolkit, Toolkits
from .words import Number, split

MAX_CHARACTERS = 10_000

# As torch.utils.cpp_extension expands them.
_NAMED = {
    "kepler+tesla": "3.7",
    "kepler": "3.5+ptx",
    "maxwell+tegra": "5.3",
    "maxwell": "5.0 5.2+ptx",
    "pascal": "6.0 6.1+ptx",
    "volta+tegra": "7.2",
    "volta": "7.0+ptx",
    "turing": "7.5+ptx",
    "ampere+tegra": "8.7",
    "ampere": "8.0 8.6+ptx",
    "ada": "8.9+ptx",
    "hopper": "9.0+ptx",
    "blackwell+tegra": "11.0",
    "blackwell": "10.0 10.3 12.0 12.1+ptx",
    "rubin": "10.7+ptx",
}
# What precedes the list in a shell script, a Dockerfile, a workflow or CMake's own files.
_ASSIGNMENT = re.compile(
    r"\A\W*(?:(?:export|set|env|arg)\W+)?"
    r"D?(?:TORCH_CUDA_ARCH_LIST|CMAKE_CUDA_ARCHITECTURES|CUDAARCHS)\b(?::STRING)?",
    re.IGNORECASE,
)


def parse(text: str, toolkit: Toolkit, toolkits: Toolkits) -> list[Entry]:
    """Return the entries of *text*. The toolkit matters only for `all` and `all-major`."""
    if len(text) > MAX_CHARACTERS:
        raise Error(f"The arch list is longer than the limit of {MAX_CHARACTERS:,} characters.")
    words = split(_ASSIGNMENT.sub("", text))
    if not words:
        raise Error("The arch list is empty. Write it like '8.0;8.6;9.0+PTX'.")
    read = flags.entries if any(map(flags.is_flag, words)) else _entries
    entries = read(words, toolkit)
    for entry in entries:
        if not all(map(toolkits.exists, entry.targets)):
            fix = "`ctk-catalog arch list` shows the real ones."
            raise Error(f"{entry.text!r} is not a GPU architecture. {fix}")
    return entries


def _entries(words: Iterable[str], toolkit: Toolkit) -> list[Entry]:
    entries = []
    for typed in words:
        word = typed.lower()
        number = Number.parse(word)
        if number:
            entries.append(_for_number(typed, number))
        elif word in _NAMED:
            entries += _entries(_NAMED[word].split(), toolkit)
        elif word in KEYWORDS:
            entries.append(for_keyword(word, Style.CMAKE, toolkit))
        else:
            forms = "8.6, 9.0a, 12.0+PTX, Ampere, 86-real or -gencode=arch=compute_86,code=sm_86"
            raise Error(f"{typed!r} is not a GPU architecture. Write entries like {forms}.")
    return entries


def _for_number(text: str, number: Number) -> Entry:
    cubin = Code(number.target)
    ptx = Code(number.target, is_ptx=True)
    is_bare = not (number.prefix or number.has_dot or number.ending)
    style = Style.CMAKE if is_bare or number.ending.startswith("-") else Style.TORCH
    if number.prefix == "compute_" or number.ending == "-virtual":
        return Entry(text, style, (ptx,))
    # To CMake a bare 86 means both, while to PyTorch 8.6 is the cubin alone.
    if is_bare or number.ending == "+ptx":
        return Entry(text, style, (cubin, ptx))
    return Entry(text, style, (cubin,))
