"""Pick the words that may name something out of any pasted text, whichever program wrote it."""

from collections.abc import Iterator
from typing import NamedTuple

from ..patterns import lazy_compile

# A terminal's colours, and the line ends of a log that was saved as JSON.
_NOISE = lazy_compile(r"\x1b\[[0-9;]*[A-Za-z]|\\n(?=lib)")
_WORD = lazy_compile(r"(?P<word>[A-Za-z0-9_.+-]+)(?P<separator>[/\\]?)")
_LONGEST_WORD = 4096
# How tools respell a name, each with the way back.
_RESPELLINGS = (
    (lazy_compile(r"-l([\w+-]+)"), r"lib\1.so"),  # a link editor's flag
    (lazy_compile(r"__imp_(\w+)"), r"\1"),  # an import on Windows
    (lazy_compile(r"(lib[\w+-]+)-[0-9a-f]{8}(\.so.*)"), r"\1\2"),  # auditwheel's private copy
    (lazy_compile(r"([\w-]+64_[0-9_]+)"), r"\1.dll"),  # LoadLibrary adds the suffix itself
)


class Word(NamedTuple):
    text: str
    is_folder: bool  # a path goes on after it, as after the cuda of /usr/local/cuda/lib64


def words_in(text: str) -> list[Word]:
    """Return each word of *text* once, in order, spelt as the thing that it stands for."""
    return list(dict.fromkeys(_words(text)))


def _words(text: str) -> Iterator[Word]:
    for match in _WORD.finditer(_NOISE.sub(" ", text)):
        word = match["word"].strip(".")
        if len(word) > _LONGEST_WORD:
            continue
        for pattern, original in _RESPELLINGS:
            if respelt := pattern.fullmatch(word):
                word = respelt.expand(original)
                break
        if word:
            yield Word(word, is_folder=bool(match["separator"]))
