"""What the ELF and PE readers return."""

from typing import NamedTuple

from ...model.platform import Arch
from ...model.symbols import Symbols


class Header(NamedTuple):
    soname: str | None  # a DLL has none
    arch: Arch
    needed: tuple[str, ...]  # the system's own libraries aside
    exports: Symbols | None = None  # None where they were not asked for
