"""Read nvcc's -gencode, -arch and -code flags as nvcc does."""

import re
from collections.abc import Iterator, Sequence

from ..errors import Error
from .entry import KEYWORDS, Entry, Style, for_keyword
from .targets import Code, Target, assembles
from .toolkits import Toolkit

_GENCODE = ("-gencode", "--generate-code")
_OPTIONS = {"-arch": "arch", "--gpu-architecture": "arch", "-code": "code", "--gpu-code": "code"}
_IMAGE = re.compile(r"(sm|compute)_([1-9][0-9]{1,2}[af]?)")

Clause = dict[str, list[str]]  # the values of "arch" and of "code"


def is_flag(word: str) -> bool:
    return word.lower() in (*_GENCODE, *_OPTIONS, "arch", "code")


def entries(words: Sequence[str], toolkit: Toolkit) -> Iterator[Entry]:
    clauses, options = _clauses(words)
    yield from map(_gencode, clauses)
    if set(options) == {"arch"} and len(options["arch"]) == 1:
        yield _shorthand(options["arch"][0], toolkit)
    elif options:
        yield _gencode(options)


def _clauses(words: Sequence[str]) -> tuple[list[Clause], Clause]:
    """Each -gencode, and the one clause that -arch and -code make together."""
    clauses: list[Clause] = []
    options: Clause = {}
    values: list[str] | None = None
    for typed in words:
        word = typed.lower()
        if word in _GENCODE:
            clauses.append({})
            values = None
        elif word in ("arch", "code"):
            if not clauses or word in clauses[-1]:
                clauses.append({})
            values = clauses[-1][word] = []
        elif _OPTIONS.get(word) == "arch":
            values = options["arch"] = []  # nvcc keeps only the last
        elif word in _OPTIONS:
            values = options.setdefault("code", [])
        elif values is None or word.startswith("-"):
            raise Error(f"{typed!r} is not part of a -gencode, -arch or -code flag. Leave it out.")
        else:
            values.append(word)
    return clauses, options


def _gencode(clause: Clause) -> Entry:
    text = ",".join(f"{key}={','.join(values)}" for key, values in clause.items()) or _GENCODE[0]
    virtuals, codes = (
        [_image(name, text) for name in clause.get(key, ())] for key in ("arch", "code")
    )
    if len(virtuals) != 1 or not codes:
        raise Error(
            f"{text!r} needs one arch and its code, like -gencode=arch=compute_86,code=sm_86."
        )
    source = virtuals[0].target
    fitting = (
        code.target == source if code.is_ptx else assembles(source, code.target) for code in codes
    )
    if not virtuals[0].is_ptx or not all(fitting):
        raise Error(f"nvcc refuses {text!r}: that code cannot be made from {virtuals[0]}.")
    # Whatever it is called, machine code made from a family's PTX is that family's.
    built = (
        Code(Target(code.target.gpu, code.target.suffix or source.suffix), code.is_ptx)
        for code in codes
    )
    return Entry(text, Style.NVCC, tuple(built), source)


def _shorthand(value: str, toolkit: Toolkit) -> Entry:
    """-arch without -code also embeds the target's PTX, with its suffix and without."""
    if value in KEYWORDS:
        return for_keyword(value, Style.NVCC, toolkit)
    code = _image(value, text := f"-arch={value}")
    return Entry(
        text,
        Style.NVCC,
        (code, Code(code.target, is_ptx=True), Code(Target(code.target.gpu), is_ptx=True)),
    )


def _image(name: str, flag: str) -> Code:
    if not (match := _IMAGE.fullmatch(name)):
        raise Error(f"{name!r} in {flag!r} is not code that a GPU runs, like sm_86 or compute_86.")
    return Code(Target.parse(match[2]), is_ptx=match[1] == "compute")
