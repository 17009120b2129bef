"""Members of a .run installer. Its script is searched for two numbers, and never run."""

import re
from collections.abc import Iterator
from typing import IO

from . import tar
from .member import CHUNK, Member, Unreadable
from .window import OnRead, window

# From makeself 2.4.1 on, and before it.
_SCRIPT_LINES = re.compile(rb'^skip="([0-9]{1,6})"|offset=`head -n ([0-9]{1,6}) ', re.MULTILINE)
_PAYLOAD_SIZES = re.compile(rb'^filesizes="((?: ?[0-9]{1,15})+)"', re.MULTILINE)
_DRIVER_DIALECT = re.compile(rb"^skip=[0-9]+$", re.MULTILINE)


def members(file: IO[bytes], size: int, on_read: OnRead) -> Iterator[Member]:
    head = file.read(CHUNK)
    script_lines, payload_sizes = _SCRIPT_LINES.search(head), _PAYLOAD_SIZES.search(head)
    if not payload_sizes and _DRIVER_DIALECT.search(head):
        raise Unreadable(
            "is the display driver's installer, which holds no toolkit library.", "Pass cuda_*.run."
        )
    if not (script_lines and payload_sizes):
        raise Unreadable(
            "is a script but not a makeself installer, or is cut short within its header."
        )
    start = len(head) - len(head.split(b"\n", int(script_lines[1] or script_lines[2]))[-1])
    sizes = [int(part) for part in payload_sizes[1].split()]
    if (end := start + sum(sizes)) != size:
        fault = "is cut short" if size < end else "is damaged"
        raise Unreadable(
            f"{fault}: it has {size:,} bytes, and its header says {end:,}.", "Download it again."
        )
    for payload_size in sizes:
        yield from tar.members(window(file, start, payload_size, on_read))
        start += payload_size
