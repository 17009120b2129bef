"""Read an arch list as people have it: in PyTorch's, CMake's or nvcc's spelling."""

import re
from collections.abc import Iterable, Iterator

from ..errors import Error
from . import flags
from .entry import KEYWORDS, Entry, Style, for_keyword
from .gpus import PRODUCTS
from .targets import Code, Target
from .toolkits import Toolkit, Toolkits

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
_WORD = re.compile(r"""[^\s;,=:"'`^()\[\]{}\\\ufeff\u2018\u2019\u201c\u201d]+""")
# What precedes the list in a shell script, a Dockerfile, a workflow or CMake's own files.
_ASSIGNMENT = re.compile(
    r"\A\W*(?:(?:export|set|env|arg)\W+)?D?(?:TORCH_CUDA_ARCH_LIST|CMAKE_CUDA_ARCHITECTURES|CUDAARCHS)\b(?::STRING)?",
    re.IGNORECASE,
)
_DETACHED_PTX = re.compile(r" ?\+ ?(?=ptx)", re.IGNORECASE)
_NUMBER = re.compile(r"(sm_?|compute_)?([1-9][0-9]?\.?[0-9][af]?)(\+ptx|-real|-virtual)?")


def parse(text: str, toolkit: Toolkit, toolkits: Toolkits) -> list[Entry]:
    """The entries of *text*. The release matters only for ``all`` and ``all-major``."""
    if len(text) > MAX_CHARACTERS:
        raise Error(f"The arch list is longer than the limit of {MAX_CHARACTERS:,} characters.")
    words = _WORD.findall(_DETACHED_PTX.sub("+", _ASSIGNMENT.sub("", text)))
    if not words:
        raise Error("The arch list is empty. Write it like '8.0;8.6;9.0+PTX'.")
    entries = list((flags.entries if any(map(flags.is_flag, words)) else _entries)(words, toolkit))
    for entry in entries:
        if not all(map(toolkits.exists, entry.targets)):
            raise Error(
                f"{entry.text!r} is not a GPU architecture. `ctk-catalog arch list` shows the real ones."
            )
    return entries


def parse_gpus(texts: Iterable[str], toolkits: Toolkits) -> list[int]:
    """Compute capabilities, which may lie beyond every GPU made so far."""
    return [_gpu(word, toolkits) for text in texts for word in _WORD.findall(text) or [text]]


def _gpu(word: str, toolkits: Toolkits) -> int:
    if (match := _NUMBER.fullmatch(word.lower())) and not match[3]:
        target = Target.parse(match[2])
        # Without its dot, a number past the known ones is more likely a product, like 980.
        is_future = "." in word and target.gpu > max(PRODUCTS)
        if not target.suffix and (is_future or toolkits.exists(target)):
            return target.gpu
    raise Error(
        f"{word!r} is not a GPU's compute capability, like 8.6.",
        "`nvidia-smi --query-gpu=name,compute_cap --format=csv` prints a machine's.",
    )


def _entries(words: Iterable[str], toolkit: Toolkit) -> Iterator[Entry]:
    for typed in words:
        word = typed.lower()
        if word in _NAMED:
            yield from _entries(_NAMED[word].split(), toolkit)
        elif word in KEYWORDS:
            yield for_keyword(word, Style.CMAKE, toolkit)
        elif match := _NUMBER.fullmatch(word):
            yield _number(typed, *match.groups(""))
        else:
            forms = "8.6, 9.0a, 12.0+PTX, Ampere, 86-real or -gencode=arch=compute_86,code=sm_86"
            raise Error(f"{typed!r} is not a GPU architecture. Write entries like {forms}.")


def _number(text: str, prefix: str, number: str, ending: str) -> Entry:
    style = (
        Style.CMAKE
        if ending.startswith("-") or not (prefix or ending or "." in number)
        else Style.TORCH
    )
    cubin, ptx = Code(Target.parse(number)), Code(Target.parse(number), is_ptx=True)
    if prefix == "compute_" or ending == "-virtual":
        return Entry(text, style, (ptx,))
    # To CMake a bare 86 means both, while to PyTorch 8.6 is the cubin alone.
    both = ending == "+ptx" or (style is Style.CMAKE and not ending)
    return Entry(text, style, (cubin, ptx) if both else (cubin,))
