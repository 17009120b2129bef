"""One entry of an arch list, whichever spelling it came in."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from ..errors import Error
from .targets import Code, Target
from .toolkits import Toolkit

KEYWORDS = ("all", "all-major", "native")  # CMake and nvcc share them


class Style(Enum):
    TORCH = auto()
    CMAKE = auto()
    NVCC = auto()


class Entry(NamedTuple):
    text: str
    style: Style
    codes: tuple[Code, ...]
    virtual: Target | None = (
        None  # a -gencode flag compiles for this first, so the release needs it too
    )

    @property
    def targets(self) -> set[Target]:
        return {code.target for code in self.codes} | ({self.virtual} if self.virtual else set())


def for_keyword(word: str, style: Style, toolkit: Toolkit) -> Entry:
    if word == "native":
        raise Error(
            "'native' stands for the GPUs of the machine that builds. Name their architectures instead."
        )
    majors = [gpu for gpu in toolkit.gpus if gpu % 10 == 0 or gpu == toolkit.gpus[0]]
    cubins = (Code(Target(gpu)) for gpu in (toolkit.gpus if word == "all" else majors))
    return Entry(word, style, (*cubins, Code(Target(majors[-1]), is_ptx=True)))


def spell(codes: Iterable[Code], style: Style) -> str:
    """*codes* as a list. PyTorch's spelling has no PTX without its cubin."""
    codes = sorted(set(codes))
    if style is Style.NVCC:
        return " ".join(f"-gencode=arch=compute_{code.target},code={code}" for code in codes)
    if style is Style.CMAKE:
        return ";".join(f"{code.target}-{'virtual' if code.is_ptx else 'real'}" for code in codes)
    return ";".join(
        {code.target: code.target.dotted + "+PTX" * code.is_ptx for code in codes}.values()
    )
