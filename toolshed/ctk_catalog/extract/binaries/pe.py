"""Read a DLL's architecture and imports."""

import mmap
import re
from typing import IO

import pefile

from ...model.platform import Arch
from .. import decoys
from ..faults import Skip, Unreadable
from .header import Header

_ARCHES = {0x8664: Arch.X86_64, 0xAA64: Arch.AARCH64}
_IMPORTS = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]
_SYSTEM_LIBRARY = re.compile(
    r"(api-ms-.*|[a-z]+(2_)?32|ntdll|version|psapi|shlwapi|dbghelp|bcrypt|setupapi|iphlpapi"
    r"|mswsock|msvc.*|vcruntime.*|ucrtbase)\.dll",
    re.IGNORECASE,
)


def read(file: IO[bytes]) -> Header:
    # On Windows mmap moves the file's position, and a read-ahead buffer then fails to close.
    file.flush()
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        dll = _parse(image)
    if dll.FILE_HEADER.Machine not in _ARCHES:
        is_32_bit = dll.PE_TYPE == pefile.OPTIONAL_HEADER_MAGIC_PE
        raise Skip(decoys.THIRTY_TWO_BIT if is_32_bit else decoys.OTHER_ARCH)
    needed = []
    for entry in getattr(dll, "DIRECTORY_ENTRY_IMPORT", ()):
        name = entry.dll.decode(errors="replace")
        if not _SYSTEM_LIBRARY.fullmatch(name):
            needed.append(name)
    return Header(None, _ARCHES[dll.FILE_HEADER.Machine], tuple(needed))


def _parse(image: mmap.mmap) -> pefile.PE:
    try:
        dll = pefile.PE(data=image, fast_load=True)  # a full load of a 600 MB DLL does not end
        dll.parse_data_directories([_IMPORTS], import_dllnames_only=True)
    except Exception as error:  # damage surfaces as nearly any exception
        raise Unreadable(f"its PE headers do not parse ({error})") from error
    ends = [section.PointerToRawData + section.SizeOfRawData for section in dll.sections]
    if max(ends, default=0) > len(image) or len(ends) < dll.FILE_HEADER.NumberOfSections:
        raise Unreadable(f"it ends after {len(image):,} bytes, before its last section does")
    return dll
