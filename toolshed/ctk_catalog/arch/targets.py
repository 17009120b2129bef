"""Compiler targets, and the rules for which GPU runs the code built for one."""

import re
from typing import NamedTuple

from ..errors import Error
from ..model.release import Release
from .gpus import TEGRA, dotted

_TARGET = re.compile(r"([1-9][0-9]?)\.?([0-9])([af]?)")
_TEGRA_JOINS_ITS_MAJOR = (13, 2)  # the first release whose nvlink takes sm_80 code for sm_87


class Target(NamedTuple):
    gpu: int
    suffix: str = ""  # "a": for this GPU alone; "f": for its family

    @classmethod
    def parse(cls, text: str) -> "Target":
        """From ``90a`` or ``9.0a``."""
        if not (match := _TARGET.fullmatch(text)):
            raise Error(f"{text!r} is not a GPU target; write it like 8.6 or 9.0a.")
        return cls(int(match[1] + match[2]), match[3])

    def __str__(self) -> str:
        return f"{self.gpu}{self.suffix}"

    @property
    def dotted(self) -> str:
        return dotted(self.gpu) + self.suffix


class Code(NamedTuple):
    """One image in a fat binary: machine code (a cubin), or PTX that the driver compiles on first use."""

    target: Target
    is_ptx: bool = False

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.target}"

    def runs_on(self, gpu: int, release: Release) -> bool:
        if self.is_ptx:
            return assembles(self.target, Target(gpu, "a"))
        if self.target.suffix == "a":
            return gpu == self.target.gpu
        fits = _in_major if release.numbers >= _TEGRA_JOINS_ITS_MAJOR else _in_family
        return fits(gpu, self.target.gpu)


def assembles(ptx: Target, cubin: Target) -> bool:
    """Whether PTX for one target can become machine code for another."""
    if ptx.suffix == "a":
        return cubin == ptx
    return _in_family(cubin.gpu, ptx.gpu) if ptx.suffix == "f" else cubin.gpu >= ptx.gpu


def _in_family(gpu: int, first: int) -> bool:
    """Each Tegra part is a family of its own."""
    return gpu == first or (_in_major(gpu, first) and TEGRA.isdisjoint((gpu, first)))


def _in_major(gpu: int, first: int) -> bool:
    return gpu >= first and gpu // 10 == first // 10
