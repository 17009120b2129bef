"""One entry of an arch list, whichever spelling it came in."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from ..errors import Error
from .targets import Code, Target
from .toolkits import Toolkit

KEYWORDS = ("all", "all-major", "native")  # CMake and nvcc share them


class Style(Enum):
    """The tool whose spelling an entry is in."""

    TORCH = "PyTorch"
    CMAKE = "CMake"
    NVCC = "nvcc"


class Entry(NamedTuple):
    text: str
    style: Style
    codes: tuple[Code, ...]
    # A -gencode flag compiles for this target first, so the release needs it too.
    virtual: Target | None = None

    @property
    def targets(self) -> set[Target]:
        """The targets that a release must have to build this entry."""
        targets = {code.target for code in self.codes}
        if self.virtual:
            targets.add(self.virtual)
        return targets


def for_keyword(word: str, style: Style, toolkit: Toolkit) -> Entry:
    """Return what one of the `KEYWORDS` stands for in *toolkit*."""
    if word == "native":
        raise Error(
            "'native' stands for the GPUs of the machine that builds. "
            "Name their architectures instead."
        )
    majors = [gpu for gpu in toolkit.gpus if gpu % 10 == 0 or gpu == toolkit.gpus[0]]
    gpus = toolkit.gpus if word == "all" else majors
    cubins = [Code(Target(gpu)) for gpu in gpus]
    ptx = Code(Target(majors[-1]), is_ptx=True)
    return Entry(word, style, (*cubins, ptx))


def spell(codes: Iterable[Code], style: Style) -> str:
    """Write *codes* as an arch list. PyTorch's spelling has no PTX without its cubin."""
    codes = sorted(set(codes))
    if style is Style.NVCC:
        return " ".join(f"-gencode=arch=compute_{code.target},code={code}" for code in codes)
    words = []
    for target in sorted({code.target for code in codes}):
        has_ptx = Code(target, is_ptx=True) in codes
        if style is Style.TORCH:
            words.append(f"{target.dotted}+PTX" if has_ptx else target.dotted)
        elif Code(target) in codes:
            words.append(str(target) if has_ptx else f"{target}-real")
        else:
            words.append(f"{target}-virtual")
    return ";".join(words)
