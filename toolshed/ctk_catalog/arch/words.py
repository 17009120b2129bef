"""The words of an arch list: how text splits into them, and what a number or a name means."""

import re
from typing import NamedTuple

from .targets import Target

# Anything but separators, and the quotes, brackets and line continuations of shells and Python.
_WORD = re.compile(r"""[^\s;,=:"'`^()\[\]{}\\\ufeff\u2018\u2019\u201c\u201d]+""")
_DETACHED_PTX = re.compile(r" ?\+ ?(?=ptx)", re.IGNORECASE)
_NUMBER = re.compile(r"(sm_?|compute_)?([1-9][0-9]?\.?[0-9][af]?)(\+ptx|-real|-virtual)?")

# The names of GPU generations, as torch.utils.cpp_extension expands them.
NAMED = {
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


def split(text: str) -> list[str]:
    """Return the words of *text*. `9.0 + PTX` is one."""
    return _WORD.findall(_DETACHED_PTX.sub("+", text))


class Number(NamedTuple):
    """A word like `8.6`, `sm_86`, `86-real` or `9.0a+PTX`, in lower case."""

    prefix: str
    target: Target
    has_dot: bool
    ending: str

    @classmethod
    def parse(cls, word: str) -> "Number | None":
        match = _NUMBER.fullmatch(word.lower())
        if match is None:
            return None
        prefix, digits, ending = match.groups("")
        return cls(prefix, Target.parse(digits), "." in digits, ending)

    @property
    def is_bare(self) -> bool:
        """Whether it is only digits and perhaps a suffix, like `86`: tools differ on those."""
        return not (self.prefix or self.has_dot or self.ending)
