"""Split typed or pasted text into words, and take apart a word that is a number."""

import re
from typing import NamedTuple

from .targets import Target

# Anything but separators, and the quotes, brackets and line continuations of shells and Python.
_WORD = re.compile(r"""[^\s;,=:"'`^()\[\]{}\\\ufeff\u2018\u2019\u201c\u201d]+""")
_DETACHED_PTX = re.compile(r" ?\+ ?(?=ptx)", re.IGNORECASE)
_NUMBER = re.compile(r"(sm_?|compute_)?([1-9][0-9]?\.?[0-9][af]?)(\+ptx|-real|-virtual)?")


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
