"""A .run installer. Its script is searched for two numbers, and never run."""

import re
from collections.abc import Iterator
from functools import partial

from ...model.scan import Skipped
from ..faults import DOWNLOAD_AGAIN, Unreadable
from . import tar
from .input_file import InputFile
from .member import CHUNK, Bundle, Member

# The length of the script in lines, as makeself writes it from 2.4.1 on, and before that.
_SCRIPT_LINES = re.compile(rb'^skip="([0-9]{1,6})"|offset=`head -n ([0-9]{1,6}) ', re.MULTILINE)
_PAYLOAD_SIZES = re.compile(rb'^filesizes="((?: ?[0-9]{1,15})+)"', re.MULTILINE)
_DRIVER_DIALECT = re.compile(rb"^skip=[0-9]+$", re.MULTILINE)


def bundles(file: InputFile) -> Iterator[Bundle]:
    start, sizes = _payloads(file.read(0, CHUNK))
    end = start + sum(sizes)
    if file.size < end:
        cause = f"is cut short: it has {file.size:,} bytes, and its header says {end:,}."
        raise Unreadable(cause, DOWNLOAD_AGAIN)
    skipped = []
    if file.size > end:  # a signature, for example
        skipped.append(Skipped(file.name, f"{file.size - end:,} bytes after its payload"))
    yield Bundle(file.name, _members(file, start, sizes), skipped=tuple(skipped))


def _members(file: InputFile, start: int, sizes: list[int]) -> Iterator[Member]:
    for size in sizes:
        yield from tar.members(partial(file.window, start, size))
        start += size


def _payloads(head: bytes) -> tuple[int, list[int]]:
    """Return where the first payload starts, and the size of each."""
    script_lines = _SCRIPT_LINES.search(head)
    sizes = _PAYLOAD_SIZES.search(head)
    if not sizes and _DRIVER_DIALECT.search(head):
        cause = "is the display driver's installer, which holds no toolkit library."
        raise Unreadable(cause, "Pass cuda_*.run.")
    if not (script_lines and sizes):
        raise Unreadable(
            "is a script but not a makeself installer, or is cut short within its header."
        )
    line_count = int(script_lines[1] or script_lines[2])
    after_script = head.split(b"\n", line_count)[-1]
    return len(head) - len(after_script), [int(size) for size in sizes[1].split()]
