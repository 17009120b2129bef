"""Why a file that has the right name is of no use on this machine."""

from __future__ import annotations

import os
import re
import sys

from ._artifact import PROGRAM, STATIC_LIB
from ._headers import MACHINE, read_header
from ._search import FOREIGN

_X86_64, _ARM64 = "x86-64", "Arm64"
# By the number in an ELF or a PE header.
_MACHINES: dict[int | None, str] = {62: _X86_64, 0x8664: _X86_64, 183: _ARM64, 0xAA64: _ARM64}
# By a word in a folder's name, as in lib/x64 or targets/sbsa-linux.
_WORDS = {
    **dict.fromkeys(("x64", "x86_64"), _X86_64),
    **dict.fromkeys(("arm64", "aarch64", "sbsa", "armv8", "a64"), _ARM64),
}


def fault(kind: str, path: str, relative_folder: str) -> str | None:
    """Return why the file cannot be used, if it cannot. Its folder may name an architecture."""
    architecture = _named_in(relative_folder)
    if kind == PROGRAM:
        architecture = _MACHINES.get(read_header(path).machine, architecture)
    if not _suits(kind, architecture):
        return FOREIGN
    if kind == PROGRAM and not os.access(path, os.X_OK):
        return "is not executable. `chmod +x` makes it so"
    return None


def _named_in(folder: str) -> str | None:
    for word in re.findall(r"\w+", folder.lower()):
        if word in _WORDS:
            return _WORDS[word]
    return None


if sys.platform == "win32":
    import sysconfig

    from ._file_errors import UnsupportedArchError
    from ._windows_machine import is_arm64

    def _suits(kind: str, architecture: str | None) -> bool:
        if kind == PROGRAM:  # which runs in a process of its own, and Arm64 emulates x64
            return architecture != _ARM64 or is_arm64()
        if kind != STATIC_LIB:
            return True
        if MACHINE not in _MACHINES:
            raise UnsupportedArchError(sysconfig.get_platform())
        # A folder that names no architecture dates from when there was only one.
        return (architecture or _X86_64) == _MACHINES[MACHINE]

else:

    def _suits(kind: str, architecture: str | None) -> bool:
        return architecture in (None, _MACHINES.get(MACHINE))
