"""The CUDA majors that a toolkit library's name can belong to."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..model import names
from ..text import natural

_OLDEST, _NEWEST = 0, 999
# The 12 of libcublas.so.12 and of nvrtc64_120_0.dll. Before CUDA 10, a DLL had 92 for 9.2.
_LEADING_NUMBER = re.compile(r"(?:\.so\.|_)([12][0-9]|[3-9])")
# The evidence begins with 12.0, so it cannot tell that CUDA 11.8 had cufft 10 and cusparse 11.
_NEW_IN_CUDA_12 = re.compile(r"(lib)?(cufftw?(\.so\.|64_)11|cusparse(\.so\.|64_)12)(\.dll)?")


class Majors(NamedTuple):
    first: int = _OLDEST
    last: int = _NEWEST

    def has(self, major: int) -> bool:
        return self.first <= major <= self.last

    @property
    def is_empty(self) -> bool:
        return self.first > self.last

    def __and__(self, other: "Majors") -> "Majors":
        return Majors(max(self.first, other.first), min(self.last, other.last))

    def __str__(self) -> str:
        if self.first == self.last:
            return f"CUDA {self.first}"
        if self.first == _OLDEST:
            return f"CUDA {self.last} or older"
        if self.last == _NEWEST:
            return f"CUDA {self.first} or newer"
        return f"CUDA {self.first} to {self.last}"


def of_name(name: str, recorded: Mapping[str, set[int]]) -> Majors:
    """Return the majors that cannot be ruled out, given those of each recorded name of a library.

    The evidence has ends, and a name that reaches one may go beyond it, as libcusolver.so.11 does.
    """
    number = _leading_number(name)
    if number is None or not recorded:
        return Majors()
    every_major = set().union(*recorded.values())
    oldest, newest = min(every_major), max(every_major)
    is_named_for_its_major = all({_leading_number(each)} == recorded[each] for each in recorded)
    if is_named_for_its_major and oldest < newest:
        return Majors(number, number)
    if name in recorded:
        first, last = min(recorded[name]), max(recorded[name])
        if first == oldest:
            first = 12 if _NEW_IN_CUDA_12.fullmatch(name) else _OLDEST
        return Majors(first, _NEWEST if last == newest else last)
    if natural(name) < min(map(natural, recorded)):
        return Majors(last=oldest - 1)
    return Majors()


def _leading_number(name: str) -> int | None:
    match = _LEADING_NUMBER.search(names.canonical(name))
    return int(match[1]) if match else None
